//! This module puts a command's arguments in the place of `$ARGUMENTS`, `$ARGUMENTS[0]`, `$1` and declared `$names`.

use super::front_matter::MarkdownFile;

/// A template is the body of a command or a skill, with placeholders for its arguments.
pub struct Template {
    text: String,
    /// From `arguments:` in the front matter, by position.
    names: Vec<String>,
    /// The digit that stands for the first word, or `None` where `$1` is only text.
    first_digit: Option<u8>,
    /// Whether the file has an `argument-hint`. If not, a `$1` in code that finds no argument belongs to that code.
    announces_arguments: bool,
}

/// A placeholder says which arguments a `$` stands for.
enum Placeholder {
    All,
    Word(usize),
}

impl Template {
    pub fn command(document: &MarkdownFile) -> Self {
        // Agents disagree on where counting starts. A `$0` outside code shows which way a file was written.
        let body = document.body;
        let is_argument = |at: usize| lone_digit(&body[at + 1..]).is_some() && !ends_in_code(&body[..at]);
        let from_zero = body.match_indices("$0").any(|(at, _)| is_argument(at));
        Self {
            text: document.body.to_owned(),
            names: document.list("arguments").unwrap_or_default(),
            first_digit: Some(if from_zero { b'0' } else { b'1' }),
            announces_arguments: document.text("argument-hint").is_some(),
        }
    }

    /// In a skill that announces no arguments, `$1` is part of a shell example.
    pub fn skill(document: &MarkdownFile) -> Self {
        let template = Self::command(document);
        Self { first_digit: template.first_digit.filter(|_| template.announces_arguments), ..template }
    }

    /// Whether it has !`COMMAND` in it.
    pub fn wants_command_output(&self) -> bool {
        self.text.split_whitespace().any(|word| word.starts_with("!`"))
    }

    /// One pass, so an argument that holds `$1` stays as typed. Arguments that find no place follow the text.
    pub fn fill(&self, arguments: &str) -> String {
        let words = words(arguments);
        let mut pieces = self.text.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        let (mut placed, mut offset) = (0, text.len());
        for piece in pieces {
            let before = &self.text[..offset];
            offset += 1 + piece.len();
            let belongs_to_code = || !self.announces_arguments && lone_digit(piece).is_some() && ends_in_code(before);
            match self.placeholder(piece) {
                Some(_) if text.ends_with('\\') => {
                    text.pop();
                    text.extend(["$", piece]);
                }
                Some((Placeholder::All, rest)) => {
                    text.extend([arguments, rest]);
                    placed = words.len();
                }
                Some((Placeholder::Word(index), _)) if index >= words.len() && belongs_to_code() => {
                    text.extend(["$", piece])
                }
                Some((Placeholder::Word(index), rest)) => {
                    text.extend([words.get(index).unwrap_or(&""), rest]);
                    placed = placed.max(index.saturating_add(1));
                }
                None => text.extend(["$", piece]),
            }
        }
        match words.get(placed..) {
            None | Some([]) => text,
            Some(_) if placed == 0 => format!("{text}\n\n{arguments}"),
            Some(unplaced) => format!("{text}\n\n{}", unplaced.join(" ")),
        }
    }

    /// What the text after a `$` asks for, and what follows that.
    fn placeholder<'a>(&self, piece: &'a str) -> Option<(Placeholder, &'a str)> {
        if let Some((index, rest)) = piece.strip_prefix("ARGUMENTS[").and_then(|rest| rest.split_once(']'))
            && let Ok(index) = index.parse()
        {
            return Some((Placeholder::Word(index), rest));
        }
        if let Some(rest) = piece.strip_prefix("ARGUMENTS").or_else(|| piece.strip_prefix("{ARGUMENTS}")) {
            return Some((Placeholder::All, rest));
        }
        if let Some(digit) = lone_digit(piece) {
            return Some((Placeholder::Word(digit.checked_sub(self.first_digit?)?.into()), &piece[1..]));
        }
        self.names.iter().enumerate().find_map(|(index, name)| {
            let rest = piece.strip_prefix(name)?;
            (!rest.starts_with(|next: char| next.is_alphanumeric() || next == '_'))
                .then_some((Placeholder::Word(index), rest))
        })
    }
}

/// Whether Markdown ends inside a fenced block, in an indented line, between backticks, or between single quotes.
fn ends_in_code(text: &str) -> bool {
    let line = text.rsplit('\n').next().unwrap_or(text);
    let mut open_fence: Option<&str> = None;
    for line in text.lines().map(str::trim_start) {
        let fence = ['`', '~'].map(|mark| &line[..line.len() - line.trim_start_matches(mark).len()]);
        let fence = fence.into_iter().find(|fence| fence.len() >= 3 && !line[fence.len()..].contains('`'));
        open_fence = match (open_fence, fence) {
            (Some(open), Some(fence)) if fence.starts_with(open) => None,
            (open, fence) => open.or(fence),
        };
    }
    let runs_of_backticks = line.split(|letter| letter != '`').filter(|run| !run.is_empty()).count();
    let is_in_quoted_program = line.rsplit_once('\'').is_some_and(|(_, inside)| inside.contains('{'));
    open_fence.is_some()
        || runs_of_backticks % 2 == 1
        || line.starts_with("    ")
        || line.starts_with('\t')
        || is_in_quoted_program
}

/// `$10`, `$1.50` and `$5M` are prices.
fn lone_digit(piece: &str) -> Option<u8> {
    match piece.as_bytes() {
        [_, b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z', ..] | [_, b'.' | b',', b'0'..=b'9', ..] => None,
        [digit @ b'0'..=b'9', ..] => Some(*digit),
        _ => None,
    }
}

/// Splits at spaces. Quotes around words keep them together; an apostrophe is only a letter.
pub fn words(arguments: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut rest = arguments.trim_start();
    while let Some(first) = rest.chars().next() {
        let quoted = rest.strip_prefix(['"', '\'']).and_then(|inside| inside.split_once(first));
        let quoted = quoted.filter(|(_, after)| after.chars().next().is_none_or(char::is_whitespace));
        let (word, after) = quoted.or_else(|| rest.split_once(char::is_whitespace)).unwrap_or((rest, ""));
        words.push(word);
        rest = after.trim_start();
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_placed_once_and_none_is_lost() {
        for (file, arguments, expected) in [
            ("Fix $1 in $2.", "\"the bug\" it's", "Fix the bug in it's."),
            ("$ARGUMENTS|$1|$ARGUMENTS[1]|$3", "$2 $ARGUMENTS", "$2 $ARGUMENTS|$2|$ARGUMENTS|"),
            ("$10, $1.50, $5M, \\$1, \\$HOME, $", "a  \"b\"", "$10, $1.50, $5M, $1, \\$HOME, $\n\na  \"b\""),
            ("Fix $1", "12 but keep the API", "Fix 12\n\nbut keep the API"),
            ("Review ${ARGUMENTS}", "", "Review "),
            ("Run awk '{print $0}' on $1", "a", "Run awk '{print $0}' on a"),
            ("Lint $1\n~~~\necho $0\n~~~", "a", "Lint a\n~~~\necho $0\n~~~"),
            ("Move $0 to $1", "a b", "Move a to b"),
            ("Explain `echo $0` to $1", "a", "Explain `echo $0` to a"),
            ("---\narguments: [from, to]\n---\n$from to $to, $total", "a b", "a to b, $total"),
        ] {
            assert_eq!(Template::command(&MarkdownFile::parse(file).unwrap()).fill(arguments), expected);
        }
    }

    #[test]
    fn a_skill_keeps_its_shell_examples() {
        let fill = |file| Template::skill(&MarkdownFile::parse(file).unwrap()).fill("x");
        assert_eq!(fill("awk '{print $1}'"), "awk '{print $1}'\n\nx");
        assert_eq!(fill("---\nargument-hint: FILE\n---\nLint $1"), "Lint x");
    }
}
