//! Reads the markers at the start of a line of Markdown.

/// The start of a line, split into its markers and the text after them.
pub struct LineStart<'a> {
    /// How many quotations the line is in.
    pub quotes: usize,
    pub indent: usize,
    /// The marker of a list item, such as `-` or `1.`, or nothing.
    pub bullet: &'a str,
    pub rest: &'a str,
}

impl<'a> LineStart<'a> {
    /// Whether `c` can be part of the markers. After any other character, the kind of the line is known.
    pub fn is_marker(c: char) -> bool {
        c.is_ascii_digit() || " \t>#-*+_`~.)".contains(c)
    }

    pub fn of(mut line: &'a str) -> Self {
        let mut quotes = 0;
        // `>= 3` and `>>> x` are not quotations.
        while let Some(inner) = line.trim_start().strip_prefix("> ").or((line.trim() == ">").then_some("")) {
            (quotes, line) = (quotes + 1, inner);
        }
        let text = line.trim_start_matches([' ', '\t']);
        let indent = line[..line.len() - text.len()].chars().map(|c| if c == '\t' { 4 } else { 1 }).sum();
        let (bullet, rest) = text.split_once(' ').filter(|(word, _)| is_bullet(word)).unwrap_or(("", text));
        Self { quotes, indent, bullet, rest: rest.trim_start_matches(' ') }
    }

    pub fn is_table_row(&self) -> bool {
        self.rest.starts_with('|') && self.bullet.is_empty() && self.quotes == 0
    }

    /// The level and the text, if this is a heading.
    pub fn heading(&self) -> Option<(usize, &'a str)> {
        let text = self.rest.trim_start_matches('#');
        let level = self.rest.len() - text.len();
        text.strip_prefix(' ').filter(|_| (1..=6).contains(&level)).map(|text| (level, text))
    }
}

fn is_bullet(word: &str) -> bool {
    let is_number = |digits: &str| (1..=9).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit());
    matches!(word, "-" | "*" | "+") || word.strip_suffix(['.', ')']).is_some_and(is_number)
}
