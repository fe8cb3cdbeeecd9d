//! Draws the live rows (the status and the draft) below the conversation. A surface only computes the bytes to write;
//! it does no I/O.

mod ansi;
mod column;
mod plain;
mod row;

pub use ansi::AnsiSurface;
pub use plain::PlainSurface;
pub use row::split_styled;

use super::draft::Draft;
use super::tty::WindowSize;

/// The contents of the live rows, which are temporary and are redrawn below the conversation.
#[derive(Clone, Copy, Debug, Default)]
pub struct LiveRows<'a> {
    /// Rendered text that carries on the conversation from where it stands, and that may still change.
    pub preview: &'a str,
    /// The rendered text of the open question, where that is not the last thing printed.
    pub question: &'a str,
    /// The status, such as `Working… (1 queued)`.
    pub label: &'a str,
    /// The latest line from a running command.
    pub detail: &'a str,
    /// The row that the user types in. It is `None` while the engine has yet to acknowledge an entered line.
    pub input: Option<InputRow<'a>>,
    /// Whether the rows should be shown even while text is streaming.
    pub show_while_streaming: bool,
}

/// The row that the user types in: a prompt followed by a draft.
#[derive(Clone, Copy, Debug)]
pub struct InputRow<'a> {
    pub prompt: &'a str,
    pub draft: &'a Draft,
    /// Whether the row is shown even when the draft is empty.
    pub show_when_empty: bool,
}

impl InputRow<'_> {
    fn is_shown(&self) -> bool {
        self.show_when_empty || !self.draft.is_empty()
    }
}

/// Whether the model's text is streaming, which decides if the live rows are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamState {
    /// More text is expected at any moment.
    Streaming,
    /// A stream has fallen silent, perhaps in the middle of a line.
    Stalled,
    Idle,
}

/// A strategy for drawing the conversation and the live rows on one kind of terminal.
pub trait Surface {
    /// Returns the bytes that append `text` to the conversation and draw `live` below it.
    fn update(&mut self, text: &str, live: LiveRows, stream: StreamState) -> String;

    /// Returns the bytes that remove the live rows and leave the cursor on a fresh line, for another writer.
    fn release(&mut self) -> String;

    /// Like [`Self::release`], for a pipe's reader. That reader will print the entered line, so it may be erased here.
    fn release_for_pipe(&mut self) -> String {
        self.release()
    }

    fn resize(&mut self, size: WindowSize);
}
