//! Keeps the live rows below the conversation. A surface only works out what to write.

mod column;
mod full;
mod plain;
mod row;

pub use full::Full;
pub use plain::Plain;

use super::draft::Draft;

/// What stands below the conversation for now.
#[derive(Clone, Copy, Debug, Default)]
pub struct Live<'a> {
    /// Such as `Working… (1 queued)`, or the time left for a question.
    pub label: &'a str,
    /// The latest line from a running command.
    pub detail: &'a str,
    /// `None` while a line is on its way to the engine.
    pub entry: Option<Entry<'a>>,
    /// Worth showing even while text streams.
    pub pressing: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    pub prompt: &'a str,
    pub draft: &'a Draft,
    /// Shown even with nothing typed.
    pub inviting: bool,
}

impl Entry<'_> {
    fn is_shown(&self) -> bool {
        self.inviting || !self.draft.is_empty()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// More text is expected at any moment.
    Streaming,
    /// A stream has fallen silent, perhaps in the middle of a line.
    Stalled,
    Still,
}

pub trait Surface {
    /// The bytes that add `text` to the conversation and leave `live` below it.
    fn update(&mut self, text: &str, live: Live, flow: Flow) -> String;

    /// The bytes that leave the cursor on a fresh line, with nothing live, for somebody else to write.
    fn vacate(&mut self) -> String;

    /// The same for a pipe's reader, who will print the line that was entered, so it need not stay.
    fn make_way(&mut self) -> String {
        self.vacate()
    }

    fn resize(&mut self, columns: usize);
}
