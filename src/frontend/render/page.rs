//! The text being rendered: its styles, and whether its last line is finished.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};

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
        if matches!(self, Self::Screen { .. }) { fancy } else { plain }
    }

    /// Appends `text` in `tone`. No style is left on afterwards.
    pub fn paint(self, out: &mut String, tone: Tone, text: &str) {
        if self == (Self::Screen { colour: true }) && tone != Tone::Normal && !text.is_empty() {
            let style = tone.style();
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
}

impl Tone {
    fn style(self) -> Style {
        match self {
            Self::Normal => Style::new(),
            Self::Muted => Style::new().dimmed(),
            Self::Strong => Style::new().bold(),
            Self::Code => AnsiColor::Cyan.on_default(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Warning => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default(),
        }
    }
}

/// Takes only text that is already safe.
pub struct Page {
    pub style: OutputStyle,
    pub timestamps: bool,
    text: String,
    at: Position,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    InText,
    AfterText,
    AfterGap,
}

impl Page {
    pub fn new(style: OutputStyle) -> Self {
        Self { style, timestamps: false, text: String::new(), at: Position::AfterGap }
    }

    /// Hands over what was written since the last call.
    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.text)
    }

    pub fn write(&mut self, tone: Tone, text: &str) {
        for piece in text.split_inclusive('\n') {
            let words = piece.trim_end_matches('\n');
            if !words.is_empty() {
                self.style.paint(&mut self.text, tone, words);
                self.at = Position::InText;
            }
            if words.len() < piece.len() {
                self.text.push('\n');
                self.at = if self.at == Position::InText { Position::AfterText } else { Position::AfterGap };
            }
        }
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
        self.at = Position::AfterText;
    }
}
