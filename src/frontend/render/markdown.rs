//! Light styling for Markdown as it streams. Every character is kept, so copied text is what the model wrote.

use super::page::{Page, Tone};

/// Adds colour to an answer's Markdown as it streams.
#[derive(Default)]
pub struct MarkdownStyler {
    /// A run of one marker character, kept back until its length is known.
    run: String,
    /// The run that opened the code block.
    fence: Option<String>,
    /// A line of code is written whole, so that nothing printed meanwhile can land inside it.
    code_line: String,
    line: MarkdownLine,
}

/// Styles end with their line, so that a stray marker does little harm.
#[derive(Default)]
struct MarkdownLine {
    /// Something other than spaces has been written.
    begun: bool,
    whole: Option<Tone>,
    strong: bool,
    /// How many backticks opened the code span.
    code: Option<usize>,
}

impl MarkdownStyler {
    pub fn write(&mut self, text: &str, page: &mut Page) {
        for piece in text.split_inclusive('\n') {
            if self.fence.is_none() {
                self.style(piece, page);
                continue;
            }
            self.code_line.push_str(piece);
            if piece.ends_with('\n') {
                self.release_code(page);
            }
        }
    }

    pub fn finish(&mut self, page: &mut Page) {
        self.release_code(page);
        self.end_run(None, page);
    }

    fn release_code(&mut self, page: &mut Page) {
        let line = std::mem::take(&mut self.code_line);
        self.style(&line, page);
    }

    fn style(&mut self, mut text: &str, page: &mut Page) {
        while let Some(first) = text.chars().next() {
            if !self.run.starts_with(first) {
                self.end_run(Some(first), page);
            }
            let length = if self.is_marker(first) {
                self.run.push(first);
                1
            } else if first == '\n' {
                page.write(Tone::Normal, "\n");
                self.line = MarkdownLine::default();
                1
            } else {
                let length = text.find(|c| c == '\n' || self.is_marker(c)).unwrap_or(text.len());
                page.write(self.tone(), &text[..length]);
                self.line.begun |= !text[..length].trim().is_empty();
                length
            };
            text = &text[length..];
        }
    }

    fn is_marker(&self, c: char) -> bool {
        matches!(c, '`' | '*') || (!self.line.begun && matches!(c, '#' | '~'))
    }

    fn tone(&self) -> Tone {
        match self.line {
            MarkdownLine { whole: Some(tone), .. } => tone,
            MarkdownLine { code: Some(_), .. } => Tone::Code,
            MarkdownLine { strong: true, .. } => Tone::Strong,
            _ => Tone::Normal,
        }
    }

    fn end_run(&mut self, next: Option<char>, page: &mut Page) {
        let run = std::mem::take(&mut self.run);
        let Some(marker) = run.chars().next() else { return };
        let before = self.tone();
        let starts_line = !std::mem::replace(&mut self.line.begun, true);
        match (&self.fence, marker) {
            (Some(fence), _) if starts_line && run.starts_with(fence) => {
                (self.fence, self.line.whole) = (None, Some(Tone::Muted));
            }
            (Some(_), _) => {}
            (None, '`' | '~') if starts_line && run.len() >= 3 => {
                (self.fence, self.line.whole) = (Some(run.clone()), Some(Tone::Muted));
            }
            (None, '#') if starts_line && next == Some(' ') => self.line.whole = Some(Tone::Strong),
            (None, '`') if self.line.code.is_none() => self.line.code = Some(run.len()),
            (None, '`') if self.line.code == Some(run.len()) => self.line.code = None,
            (None, '*') if run.len() >= 2 && self.line.code.is_none() => {
                self.line.strong = !self.line.strong && next.is_some_and(|c| !c.is_whitespace() && c != '/');
            }
            _ => {}
        }
        // Markers take the style of what they enclose.
        page.write(if before == Tone::Normal { self.tone() } else { before }, &run);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::{OutputStyle, safe};
    use super::*;

    fn styled<'a>(pieces: impl IntoIterator<Item = &'a str>) -> String {
        let (mut markdown, mut page) = (MarkdownStyler::default(), Page::new(OutputStyle::Screen { colour: true }));
        pieces.into_iter().for_each(|piece| markdown.write(piece, &mut page));
        markdown.finish(&mut page);
        page.take()
    }

    #[test]
    fn prose_and_code_blocks_gain_no_bytes() {
        assert_eq!(styled(["2 * 3 is #1", " of ~6\n"]), "2 * 3 is #1 of ~6\n");
        assert!(styled(["``", "`sh\n# a **b** `c`\n```"]).contains("\n# a **b** `c`\n"));
    }

    #[test]
    fn spans_are_styled_across_pieces() {
        assert_eq!(styled(["a *", "*b*", "* c"]), "a \x1b[1m**\x1b[0m\x1b[1mb\x1b[0m\x1b[1m**\x1b[0m c");
    }

    proptest! {
        #[test]
        fn styling_never_alters_the_text(pieces in prop::collection::vec("[`*#~ \né]{0,6}", 0..12)) {
            prop_assert_eq!(safe(&styled(pieces.iter().map(String::as_str))), pieces.concat());
        }
    }
}
