//! Walks tree-sitter's syntax tree, and records what each node does in a [`ShellScript`].

use std::path::Path;

use tree_sitter::{Node, Parser};

use super::{ShellScript, ShellWord, ambiguity, words};

/// Linux does not allow a longer argument, so a longer command could not run.
const MAX_COMMAND_BYTES: usize = 128 * 1024;
/// The limit on nesting, which counts levels of the syntax tree, wrappers and `sh -c` together.
const MAX_DEPTH: usize = 200;

/// These variables are harmless to set for any program.
const HARMLESS_VARIABLES: [&str; 8] =
    ["CI", "LANG", "LC_ALL", "NODE_ENV", "NO_COLOR", "RUST_BACKTRACE", "RUST_LOG", "TZ"];
/// A shell runs the code that these variables contain or name.
const CODE_VARIABLES: [&str; 6] = ["BASH_ALIASES", "BASH_CMDS", "BASH_ENV", "BASH_FUNC_", "PROMPT_COMMAND", "PS4"];

/// A visitor that builds a [`ShellScript`] from shell source.
pub struct ScriptWalker<'a> {
    pub script: ShellScript,
    pub home: &'a Path,
    pub depth: usize,
    /// Whether the node being visited comes after a `|`.
    pub is_piped: bool,
}

impl ScriptWalker<'_> {
    pub fn read(&mut self, source: &str) {
        let mut parser = Parser::new();
        let ready =
            source.len() <= MAX_COMMAND_BYTES && parser.set_language(&tree_sitter_bash::LANGUAGE.into()).is_ok();
        // The grammar drops the dash in `python - <<END`, so parse a placeholder of the same length instead. Words are
        // still read from the original source.
        let parsed = source.replace(" - <<", " _ <<").replace(" - 2>", " _ 2>");
        match ready.then(|| parser.parse(parsed, None)).flatten() {
            Some(tree) => {
                self.script.texts.push(words::tokens(&without_prose(tree.root_node(), source)).unwrap_or_default());
                self.visit(tree.root_node(), source, &[]);
            }
            None => self.mark_unclear("it is too long"),
        }
    }

    pub fn mark_unclear(&mut self, reason: &'static str) {
        self.script.unclear.get_or_insert(reason);
    }

    /// Runs `work` one level down, unless that is too deep.
    pub fn descend(&mut self, work: impl FnOnce(&mut Self)) {
        if self.depth == MAX_DEPTH {
            return self.mark_unclear("it is nested too deeply");
        }
        self.depth += 1;
        work(self);
        self.depth -= 1;
    }

    /// Records an assignment. `exported` says that programs receive the variable, as with `NAME=value program`.
    pub fn assign(&mut self, name: &str, exported: bool) {
        if CODE_VARIABLES.iter().any(|code| name.starts_with(code)) {
            self.mark_unclear("it sets a variable that shells run");
        }
        let local =
            !exported && name.chars().all(|char| char.is_ascii_lowercase() || char.is_ascii_digit() || char == '_');
        self.script.not_covered_by_rules |= !local && !HARMLESS_VARIABLES.contains(&name);
    }

    /// `trailing_args` are arguments that follow a redirection, which the grammar attaches to the redirection instead
    /// of the command.
    fn visit<'t>(&mut self, node: Node<'t>, source: &str, trailing_args: &[Node<'t>]) {
        self.descend(|this| {
            let children: Vec<Node> = node.children(&mut node.walk()).collect();
            if let Some(reason) = ambiguity::why_unsafe_to_judge(node, &children, source) {
                this.mark_unclear(reason);
            }
            let text = &source[node.byte_range()];
            match node.kind() {
                "command" => this.command(node, source, trailing_args),
                "redirected_statement" | "pipeline" | "list" | "negated_command" => {
                    return this.forward_trailing_args(node, &children, source, trailing_args);
                }
                _ if !trailing_args.is_empty() => this.mark_unclear(ambiguity::UNUSUAL_SYNTAX),
                // A shell parses the text inside backquotes as a new script, so we do too.
                "command_substitution" if text.trim_start().starts_with('`') => {
                    return this.read(text.trim_start().trim_matches('`'));
                }
                _ => this.record_node(node, &children, source),
            }
            children.into_iter().for_each(|child| this.visit(child, source, &[]));
        });
    }

    fn forward_trailing_args<'t>(
        &mut self,
        node: Node<'t>,
        children: &[Node<'t>],
        source: &str,
        trailing_args: &[Node<'t>],
    ) {
        let redirected = node.kind() == "redirected_statement";
        let last_command = if redirected { node.child_by_field_name("body") } else { children.last().copied() };
        let mut all = if redirected { trailing_args_of(node) } else { Vec::new() };
        all.extend(trailing_args);
        if last_command.is_none() && !all.is_empty() {
            self.mark_unclear(ambiguity::UNUSUAL_SYNTAX);
        }
        let was_piped = self.is_piped;
        for &child in children {
            self.is_piped |= matches!(child.kind(), "|" | "|&");
            self.visit(child, source, if Some(child) == last_command { &all } else { &[] });
        }
        self.is_piped = was_piped;
    }

    fn command<'t>(&mut self, node: Node<'t>, source: &str, trailing_args: &[Node<'t>]) {
        let mut words =
            [fields(node, "name"), fields(node, "argument"), trailing_args_of(node), trailing_args.to_vec()].concat();
        words.sort_by_key(Node::start_byte);
        if ambiguity::words_are_ambiguous(&words, source) {
            self.mark_unclear(ambiguity::UNUSUAL_SYNTAX);
        }
        let words: Vec<ShellWord> = words.into_iter().map(|word| self.word(word, source)).collect();
        self.call(&words);
    }

    fn record_node(&mut self, node: Node, children: &[Node], source: &str) {
        let text = |node: Node| &source[node.byte_range()];
        match node.kind() {
            "file_redirect" => self.redirect(node, children, source),
            // A function's body is not where it is called, which may be after a `|`.
            "heredoc_redirect" | "herestring_redirect" | "function_definition" | ">(" => {
                self.script.redirects_input = true
            }
            "variable_assignment" => {
                let exported = node.parent().is_some_and(|parent| parent.kind().ends_with("command"));
                self.assign(node.child_by_field_name("name").map_or("?", text), exported);
            }
            "for_statement" => self.assign(node.child_by_field_name("variable").map_or("?", text), false),
            "declaration_command" | "unset_command" => {
                let words: Vec<ShellWord> = children.iter().map(|word| self.word(*word, source)).collect();
                self.call(&words);
            }
            // Arithmetic evaluates the values of variables, and an array index in such a value can contain a command.
            "arithmetic_expansion" | "c_style_for_statement" | "subscript" | "test_command" | "((" => {
                self.script.not_covered_by_rules = true;
            }
            "expansion" => self.script.not_covered_by_rules |= text(node).replace(":-", "").contains([':', '=', '!']),
            _ => {}
        }
    }

    fn redirect(&mut self, node: Node, children: &[Node], source: &str) {
        let operator = children.iter().find(|child| !child.is_named()).map_or("", |operator| operator.kind());
        let is_input = operator.contains('<') || source[node.byte_range()].starts_with('0');
        self.script.redirects_input |= is_input && !source[node.byte_range()].replace(' ', "").ends_with("</dev/null");
        let Some(target) = node.child_by_field_name("destination").filter(|_| !operator.ends_with('-')) else { return };
        if target.kind() == "process_substitution" {
            return;
        }
        let target = self.word(target, source);
        let is_stream = target.known().is_some_and(|name| {
            let is_number = name.trim_end_matches('-').chars().all(|char| char.is_ascii_digit());
            operator.ends_with('&') && is_number
                || ["/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"].contains(&name)
        });
        if !is_stream {
            if operator.contains('>') { &mut self.script.writes } else { &mut self.script.reads }.push(target);
        }
    }

    fn word(&self, node: Node, source: &str) -> ShellWord {
        ShellWord::parse(&source[node.byte_range()], self.home)
    }
}

/// Returns the source without its comments and the bodies of its here-documents.
fn without_prose(root: Node, source: &str) -> String {
    let (mut text, mut copied, mut pending) = (String::new(), 0, vec![root]);
    while let Some(node) = pending.pop() {
        if matches!(node.kind(), "comment" | "heredoc_body") {
            text += source.get(copied..node.start_byte()).unwrap_or_default();
            copied = node.end_byte();
        } else {
            pending.extend(node.children(&mut node.walk()).collect::<Vec<_>>().into_iter().rev());
        }
    }
    text + source.get(copied..).unwrap_or_default()
}

fn trailing_args_of(node: Node) -> Vec<Node> {
    let of_redirect = |redirect| {
        // `>&-` closes a stream and takes no target.
        let closes = |child: Node| child.kind().ends_with("&-");
        let targets = usize::from(!Node::children(&redirect, &mut redirect.walk()).any(closes));
        let after_target = fields(redirect, "destination").into_iter().skip(targets);
        after_target.chain(fields(redirect, "argument")).chain(trailing_args_of(redirect))
    };
    fields(node, "redirect").into_iter().flat_map(of_redirect).collect()
}

fn fields<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}
