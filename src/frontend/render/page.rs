//! The text being rendered: its styles, its width, and whether its last line is finished.

use std::fmt::Write;

use anstyle::{AnsiColor, Reset, Style};
use unicode_width::UnicodeWidthStr;

/// Where the rendered text will be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputStyle {
    /// A terminal that can redraw its last row.
    Screen { colour: bool },
    /// A terminal that only appends, or a screen reader: speakers are labelled, and there is no ornament.
    PlainScreen,
    /// A file or a pipe, whose reader took no part in the conversation.
    File,
}

impl OutputStyle {
    /// `fancy` on a full screen, else `plain`.
    pub fn pick(self, fancy: &'static str, plain: &'static str) -> &'static str {
        if self.redraws() { fancy } else { plain }
    }

    /// Whether unfinished text can be shown now and replaced later.
    pub fn redraws(self) -> bool {
        matches!(self, Self::Screen { .. })
    }

    pub fn has_colour(self) -> bool {
        self == Self::Screen { colour: true }
    }

    /// Appends `text` in `tone`. No style is left on afterwards.
    pub fn paint(self, out: &mut String, tone: impl Into<Style>, text: &str) {
        let style = tone.into();
        if self.has_colour() && !style.is_plain() && !text.is_empty() {
            let _ = write!(out, "{style}{text}{style:#}");
        } else {
            out.push_str(text);
        }
    }
}

/// The role of a piece of text, which decides its colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Normal,
    Muted,
    Strong,
    Code,
    Good,
    Warning,
    Bad,
    /// What the user typed.
    User,
}

impl From<Tone> for Style {
    fn from(tone: Tone) -> Self {
        match tone {
            Tone::Normal => Self::new(),
            Tone::Muted => Self::new().dimmed(),
            Tone::Strong => Self::new().bold(),
            Tone::Code => AnsiColor::Cyan.on_default(),
            Tone::Good => AnsiColor::Green.on_default(),
            Tone::Warning => AnsiColor::Yellow.on_default(),
            Tone::Bad => AnsiColor::Red.on_default(),
            Tone::User => AnsiColor::Magenta.on_default().bold(),
        }
    }
}

/// A piece of text in one style.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub style: Style,
    pub text: String,
}

impl Span {
    pub fn new(style: impl Into<Style>, text: impl Into<String>) -> Self {
        Self { style: style.into(), text: text.into() }
    }

    /// The columns that these spans take together.
    pub fn width_of(spans: &[Self]) -> usize {
        spans.iter().map(|span| span.text.width()).sum()
    }
}

/// A page collects rendered text, and knows where its last line stands. It takes only text that is already safe.
#[derive(Clone)]
pub struct Page {
    pub style: OutputStyle,
    pub timestamps: bool,
    /// The columns that a row may take. A file has no limit.
    pub width: usize,
    text: String,
    at: Position,
    column: usize,
    /// The style in which `text` ends.
    last_style: Style,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    InText,
    AfterText,
    AfterGap,
}

impl Page {
    pub fn new(style: OutputStyle) -> Self {
        let (text, at, last_style) = (String::new(), Position::AfterGap, Style::new());
        Self { style, timestamps: false, width: usize::MAX, text, at, column: 0, last_style }
    }

    /// Hands over what was written since the last call.
    pub fn take(&mut self) -> String {
        self.last_style = Style::new();
        std::mem::take(&mut self.text)
    }

    pub fn write(&mut self, tone: impl Into<Style>, text: &str) {
        let style = tone.into();
        for piece in text.split_inclusive('\n') {
            let words = piece.trim_end_matches('\n');
            if !words.is_empty() {
                self.paint(style, words);
                (self.at, self.column) = (Position::InText, self.column + words.width());
            }
            if words.len() < piece.len() {
                self.paint(Style::new(), "\n");
                self.column = 0;
                self.at = if self.at == Position::InText { Position::AfterText } else { Position::AfterGap };
            }
        }
    }

    pub fn write_spans(&mut self, spans: &[Span]) {
        spans.iter().for_each(|span| self.write(span.style, &span.text));
    }

    /// Text in the style of the text before it shares that text's escape codes.
    fn paint(&mut self, style: Style, text: &str) {
        if std::mem::replace(&mut self.last_style, style) == style && self.style.has_colour() && !style.is_plain() {
            self.text.insert_str(self.text.len() - Reset.to_string().len(), text);
        } else {
            self.style.paint(&mut self.text, style, text);
        }
    }

    /// The columns that are left on the last row.
    pub fn room(&self) -> usize {
        self.width.saturating_sub(self.column)
    }

    pub fn is_mid_line(&self) -> bool {
        self.at == Position::InText
    }

    pub fn end_line(&mut self) {
        if self.is_mid_line() {
            self.write(Tone::Normal, "\n");
        }
    }

    /// `text` on lines of its own.
    pub fn line(&mut self, tone: Tone, text: &str) {
        self.end_line();
        self.write(tone, text);
        self.end_line();
    }

    /// Leaves one blank line.
    pub fn gap(&mut self) {
        self.end_line();
        if self.at == Position::AfterText {
            self.write(Tone::Normal, "\n");
        }
    }

    /// Starts a line, with the time if that is wanted.
    pub fn begin(&mut self) {
        self.end_line();
        if self.timestamps {
            self.write(Tone::Muted, &jiff::ZonedDateTime::now().strftime("[%H:%M:%S] ").to_string());
        }
    }

    /// Somebody else has printed a whole line here.
    pub fn skip_line(&mut self) {
        (self.at, self.column) = (Position::AfterText, 0);
    }
}
