//! Detects text that tree-sitter's grammar and a real shell would read differently. The grammar is made for editors,
//! and it tolerates or misreads some text that a shell would run, so each node is checked against its source.

use tree_sitter::Node;

use super::words::{self, Quoting};

pub const UNUSUAL_SYNTAX: &str = "its syntax is unusual";
const HIDDEN_COMMAND: &str = "it may hide a command in text";

/// Returns the reason why a shell might run something that `node` doesn't show, if there is one.
pub fn why_unsafe_to_judge(node: Node, children: &[Node], source: &str) -> Option<&'static str> {
    let text = &source[node.byte_range()];
    let before = &source[..node.start_byte()];
    let misread = match node.kind() {
        _ if node.is_error() || node.is_missing() => true,
        "program" => {
            node.has_error() || joins_lines_inside_a_word(source) || !gaps(node, children, source).all(is_blank)
        }
        "comment" => !(before.is_empty() || before.ends_with([' ', '\t', '\n', ';'])) || before.ends_with("\\ "),
        "heredoc_redirect" => return heredoc(children, source),
        "heredoc_body" | "heredoc_content" | "heredoc_start" | "heredoc_end" => false,
        "raw_string" | "ansi_c_string" => return has_command_in_index(text).then_some(HIDDEN_COMMAND),
        "string" => {
            return (gaps(node, children, source).any(substitutes) || has_command_in_index(text))
                .then_some(HIDDEN_COMMAND);
        }
        "string_content" => return substitutes(text).then_some(HIDDEN_COMMAND),
        // Quotes work differently inside `${...}`, and `@P` expands a value as a prompt.
        "expansion" => {
            return (["`", "$(", "<(", ">(", "@P"].iter().any(|sign| text.contains(sign))).then_some(HIDDEN_COMMAND);
        }
        "command_substitution" if text.trim_start().starts_with('`') => {
            let inner = text.trim_start().strip_prefix('`').and_then(|rest| rest.strip_suffix('`'));
            inner.is_none_or(|inner| inner.contains(['`', '\\']))
        }
        // To a shell `[` is a plain command, so `>` and `||` keep their meaning inside it.
        "test_command" if !text.starts_with("[[") => text.contains('\n') || !is_only_words(text),
        "word" if node.parent().is_some_and(|parent| parent.kind() == "expansion") => false,
        "word" => {
            let is_one =
                words::split(text).is_some_and(|words| words.len() == 1) && !text.starts_with([' ', '\t', '\n']);
            !is_one || !is_only_words(text) || substitutes(text)
        }
        "``" => true,
        "command"
        | "file_redirect"
        | "herestring_redirect"
        | "redirected_statement"
        | "declaration_command"
        | "unset_command" => {
            gaps(node, children, source).any(|gap| !is_blank(gap) || gap.replace("\\\n", "").contains('\n'))
        }
        "concatenation" | "simple_expansion" | "variable_assignment" => {
            gaps(node, children, source).any(|gap| !gap.is_empty())
        }
        _ if children.is_empty() => node.is_named() && substitutes(text),
        _ => !gaps(node, children, source).all(is_blank),
    };
    misread.then_some(UNUSUAL_SYNTAX)
}

/// Whether a shell would split these words differently. Two words that touch are one word, and `0>` or `{name}>` is
/// part of a redirection.
pub fn words_are_ambiguous(words: &[Node], source: &str) -> bool {
    let names_a_stream = |word: &Node| {
        let text = &source[word.byte_range()];
        source[word.end_byte()..].starts_with(['<', '>']) && (text.starts_with('{') || text.parse::<u32>().is_ok())
    };
    words.windows(2).any(|pair| pair[0].end_byte() == pair[1].start_byte()) || words.iter().any(names_a_stream)
}

/// The text of a node that none of its children accounts for.
fn gaps<'s>(node: Node, children: &[Node], source: &'s str) -> impl Iterator<Item = &'s str> {
    let whole = if node.kind() == "program" { 0..source.len() } else { node.byte_range() };
    let starts = [whole.start].into_iter().chain(children.iter().map(Node::end_byte));
    let ends = children.iter().map(Node::start_byte).chain([whole.end]);
    starts.zip(ends).map(|(start, end)| source.get(start..end).unwrap_or("?"))
}

fn is_blank(gap: &str) -> bool {
    gap.replace("\\\n", "").chars().all(|char| " \t\n".contains(char))
}

fn is_only_words(text: &str) -> bool {
    words::split(text).is_some_and(|words| !words.iter().flatten().any(|quoted| quoted.is_operator()))
}

/// A shell removes each backslash-newline pair before parsing, even from the middle of `$(`.
fn joins_lines_inside_a_word(source: &str) -> bool {
    let blank = [' ', '\t'];
    source.match_indices("\\\n").any(|(at, _)| !source[..at].ends_with(blank) && !source[at + 2..].starts_with(blank))
}

/// Whether text that the tree takes as plain holds a substitution.
fn substitutes(text: &str) -> bool {
    let mut chars = text.chars().peekable();
    while let Some(char) = chars.next() {
        match char {
            '\\' => drop(chars.next()),
            '`' => return true,
            '$' if chars.peek().is_some_and(|next| "([".contains(*next)) => return true,
            _ => {}
        }
    }
    false
}

/// Whether `text` has the form `name[$(command)]`. Even when it is quoted, builtins that treat it as an array element
/// run the command.
fn has_command_in_index(text: &str) -> bool {
    let indexes = text
        .match_indices('[')
        .filter(|(at, _)| text[..*at].ends_with(|char: char| char.is_alphanumeric() || char == '_'));
    indexes
        .filter_map(|(at, _)| text[at + 1..].split(['[', ']', '\n']).next())
        .any(|index| index.contains("$(") || index.contains('`'))
}

/// Checks that a here-document starts and ends where a shell would have it, and hides no substitution.
fn heredoc(children: &[Node], source: &str) -> Option<&'static str> {
    let part = |kind| children.iter().copied().find(|child| child.kind() == kind);
    let (Some(start), Some(body), Some(end)) = (part("heredoc_start"), part("heredoc_body"), part("heredoc_end"))
    else {
        return Some(UNUSUAL_SYNTAX);
    };
    let marker = &source[start.byte_range()];
    let Some([quoted_chars]) = words::split(marker).and_then(|words| <[_; 1]>::try_from(words).ok()) else {
        return Some(UNUSUAL_SYNTAX);
    };
    let delimiter = words::text_of(&quoted_chars);

    let (opening, lines) = source[start.end_byte()..].split_once('\n').unwrap_or_default();
    let body_start = start.end_byte() + opening.len() + 1;
    let indent: &[char] = if part("<<-").is_some() { &['\t'] } else { &[] };
    let body_lines = lines.split('\n').take_while(|line| line.trim_start_matches(indent) != delimiter);
    let closing = body_start + body_lines.map(|line| line.len() + 1).sum::<usize>();
    let agrees = source.get(closing..end.end_byte()).is_some_and(|line| line.trim_start_matches(indent) == delimiter)
        && source.get(body_start..body.start_byte()).is_some_and(|skipped| skipped.trim().is_empty())
        && children.iter().all(|child| [body, end].contains(child) || child.end_byte() < body_start)
        && !opening.ends_with('\\')
        && !marker.contains(['$', '`'])
        && is_only_words(marker);
    if !agrees {
        return Some(UNUSUAL_SYNTAX);
    }
    let expands = quoted_chars.iter().all(|quoted| quoted.quoting == Quoting::Bare);
    let seen: Vec<Node> = body.children(&mut body.walk()).filter(|child| child.kind() != "heredoc_content").collect();
    (expands && gaps(body, &seen, source).any(|text| substitutes(text) || text.contains("\\\n") || text.contains("${")))
        .then_some(HIDDEN_COMMAND)
}
