//! Walks tree-sitter's syntax tree and notes what each node does.

use std::path::Path;

use tree_sitter::{Node, Parser};

use super::{Script, Word, doubts};

/// Longer than Linux lets an argument be.
const LONGEST_COMMAND: usize = 128 * 1024;
/// Of the tree, with wrappers and `sh -c` inside one another.
const DEEPEST: usize = 200;

/// Harmless in front of any program.
const PLAIN_VARIABLES: [&str; 8] = ["CI", "LANG", "LC_ALL", "NODE_ENV", "NO_COLOR", "RUST_BACKTRACE", "RUST_LOG", "TZ"];
/// A shell runs what these hold or name.
const CODE_VARIABLES: [&str; 6] = ["BASH_ALIASES", "BASH_CMDS", "BASH_ENV", "BASH_FUNC_", "PROMPT_COMMAND", "PS4"];

pub struct Reader<'a> {
    pub script: Script,
    pub home: &'a Path,
    pub depth: usize,
}

impl Reader<'_> {
    pub fn read(&mut self, source: &str) {
        let mut parser = Parser::new();
        let ready = source.len() <= LONGEST_COMMAND && parser.set_language(&tree_sitter_bash::LANGUAGE.into()).is_ok();
        // The grammar loses the dash of `python - <<END`. It gets a stand-in, and words are read from the source.
        let parsed = source.replace(" - <<", " _ <<").replace(" - 2>", " _ 2>");
        match ready.then(|| parser.parse(parsed, None)).flatten() {
            Some(tree) => self.visit(tree.root_node(), source, &[]),
            None => self.doubt("it is too long"),
        }
    }

    pub fn doubt(&mut self, reason: &'static str) {
        self.script.unclear.get_or_insert(reason);
    }

    /// Runs `work` one level down, unless that is too deep.
    pub fn descend(&mut self, work: impl FnOnce(&mut Self)) {
        if self.depth == DEEPEST {
            return self.doubt("it is nested too deeply");
        }
        self.depth += 1;
        work(self);
        self.depth -= 1;
    }

    /// `exported` says that programs get the variable, as with `NAME=value program`.
    pub fn assign(&mut self, name: &str, exported: bool) {
        if CODE_VARIABLES.iter().any(|code| name.starts_with(code)) {
            self.doubt("it sets a variable that shells run");
        }
        let local =
            !exported && name.chars().all(|char| char.is_ascii_lowercase() || char.is_ascii_digit() || char == '_');
        self.script.beyond_rules |= !local && !PLAIN_VARIABLES.contains(&name);
    }

    /// `strays` are arguments that stood after a redirection, which the tree hangs on the redirection.
    fn visit<'t>(&mut self, node: Node<'t>, source: &str, strays: &[Node<'t>]) {
        self.descend(|this| {
            let children: Vec<Node> = node.children(&mut node.walk()).collect();
            if let Some(reason) = doubts::about(node, &children, source) {
                this.doubt(reason);
            }
            let text = &source[node.byte_range()];
            match node.kind() {
                "command" => this.command(node, source, strays),
                "redirected_statement" | "pipeline" | "list" | "negated_command" => {
                    return this.pass_strays_on(node, &children, source, strays);
                }
                _ if !strays.is_empty() => this.doubt(doubts::SYNTAX),
                // Inside backquotes the shell reads afresh, and so do we.
                "command_substitution" if text.trim_start().starts_with('`') => {
                    return this.read(text.trim_start().trim_matches('`'));
                }
                _ => this.note(node, &children, source),
            }
            children.into_iter().for_each(|child| this.visit(child, source, &[]));
        });
    }

    fn pass_strays_on<'t>(&mut self, node: Node<'t>, children: &[Node<'t>], source: &str, strays: &[Node<'t>]) {
        let redirected = node.kind() == "redirected_statement";
        let last_command = if redirected { node.child_by_field_name("body") } else { children.last().copied() };
        let mut all = if redirected { strays_of(node) } else { Vec::new() };
        all.extend(strays);
        if last_command.is_none() && !all.is_empty() {
            self.doubt(doubts::SYNTAX);
        }
        for &child in children {
            self.visit(child, source, if Some(child) == last_command { &all } else { &[] });
        }
    }

    fn command<'t>(&mut self, node: Node<'t>, source: &str, strays: &[Node<'t>]) {
        let mut words = [fields(node, "name"), fields(node, "argument"), strays_of(node), strays.to_vec()].concat();
        words.sort_by_key(Node::start_byte);
        if doubts::about_words(&words, source) {
            self.doubt(doubts::SYNTAX);
        }
        let words: Vec<Word> = words.into_iter().map(|word| self.word(word, source)).collect();
        self.call(&words);
    }

    fn note(&mut self, node: Node, children: &[Node], source: &str) {
        let text = |node: Node| &source[node.byte_range()];
        match node.kind() {
            "file_redirect" => self.redirect(node, children, source),
            "variable_assignment" => {
                let exported = node.parent().is_some_and(|parent| parent.kind().ends_with("command"));
                self.assign(node.child_by_field_name("name").map_or("?", text), exported);
            }
            "for_statement" => self.assign(node.child_by_field_name("variable").map_or("?", text), false),
            "declaration_command" | "unset_command" => {
                let words: Vec<Word> = children.iter().map(|word| self.word(*word, source)).collect();
                self.call(&words);
            }
            // Arithmetic evaluates the variables that it meets, and an array index in them can hold a command.
            "arithmetic_expansion" | "c_style_for_statement" | "subscript" | "test_command" | "((" => {
                self.script.beyond_rules = true;
            }
            "expansion" => self.script.beyond_rules |= text(node).replace(":-", "").contains([':', '=', '!']),
            _ => {}
        }
    }

    fn redirect(&mut self, node: Node, children: &[Node], source: &str) {
        let operator = children.iter().find(|child| !child.is_named()).map_or("", |operator| operator.kind());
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

    fn word(&self, node: Node, source: &str) -> Word {
        Word::parse(&source[node.byte_range()], self.home)
    }
}

fn strays_of(node: Node) -> Vec<Node> {
    let of_redirect = |redirect| {
        // `>&-` closes a stream and takes no target.
        let closes = |child: Node| child.kind().ends_with("&-");
        let targets = usize::from(!Node::children(&redirect, &mut redirect.walk()).any(closes));
        let after_target = fields(redirect, "destination").into_iter().skip(targets);
        after_target.chain(fields(redirect, "argument")).chain(strays_of(redirect))
    };
    fields(node, "redirect").into_iter().flat_map(of_redirect).collect()
}

fn fields<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}
