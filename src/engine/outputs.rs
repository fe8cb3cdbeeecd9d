//! Numbers the foreground's calls, and keeps the latest outputs for `/output`.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use super::Engine;
use crate::protocol::slash::{Argument, Misuse, Number};
use crate::protocol::{Call, CallNumber, Event, ToolView};
use crate::session::conversation::{Change, ToolCall};
use crate::tools;

/// This many outputs are always kept, and older ones too while all fit in [`KEPT_BYTES`].
const KEPT: usize = 100;
const KEPT_BYTES: usize = 2 << 20;

/// The argument of `/output`: a call's number, or a range such as `3-7`.
pub struct CallRange(RangeInclusive<usize>);

impl Argument for CallRange {
    fn read(text: &str) -> Result<Self, Misuse> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let range = Number::read(first.trim())?.0..=Number::read(last.trim())?.0;
        if range.is_empty() { Err(Misuse::Usage) } else { Ok(Self(range)) }
    }
}

struct KeptOutput {
    number: CallNumber,
    /// `None` for a command of the user's.
    call: Option<Call>,
    text: String,
    is_diff: bool,
}

impl KeptOutput {
    /// Among several outputs, each is headed by its call.
    fn events(&self, is_one_of_several: bool) -> Vec<Event> {
        let call = self.call.clone().filter(|call| is_one_of_several || call.long_command().is_some());
        if !self.is_diff {
            return vec![Event::Output { call, text: self.text.clone() }];
        }
        let heading = call.is_some().then(|| Event::Output { call, text: String::new() });
        heading.into_iter().chain([Event::Diff(self.text.clone())]).collect()
    }
}

/// The count of the foreground's calls, and the whole output of the latest ones.
#[derive(Default)]
pub struct CallOutputs {
    count: usize,
    /// The number of the last reply's first call.
    first_of_reply: usize,
    last_reply: Vec<ToolCall>,
    latest: VecDeque<KeptOutput>,
    bytes: usize,
}

impl CallOutputs {
    pub fn next_number(&self) -> CallNumber {
        CallNumber(self.count + 1)
    }

    pub fn observe(&mut self, change: &Change) {
        let first = self.next_number();
        self.count += numbers_taken(change);
        match change {
            Change::Reply(reply) => {
                (self.first_of_reply, self.last_reply) = (first.0, reply.calls().cloned().collect())
            }
            Change::User(message) if message.kind.is_command_output() => {
                self.keep(KeptOutput { number: first, call: None, text: message.text.clone(), is_diff: false })
            }
            Change::Result { index, result } => {
                let (text, is_diff) = match &result.view {
                    Some(ToolView::Diff(diff)) => (diff.clone(), true),
                    _ => (result.text.clone(), false),
                };
                let number = CallNumber(self.first_of_reply.saturating_add(*index));
                let call = self.last_reply.get(*index).map(|call| tools::describe(call, number));
                self.keep(KeptOutput { number, call, text, is_diff });
            }
            _ => {}
        }
    }

    fn show(&self, wanted: Option<CallRange>) -> Vec<Event> {
        let (Some(oldest), Some(newest)) = (self.latest.front(), self.latest.back()) else {
            return vec![Event::info("No tool has run yet.")];
        };
        let range = wanted.map_or(newest.number.0..=newest.number.0, |wanted| wanted.0);
        let mut found: Vec<_> = self.latest.iter().filter(|output| range.contains(&output.number.0)).collect();
        found.sort_by_key(|output| output.number.0);
        let mut events: Vec<_> = found.iter().flat_map(|output| output.events(range.start() < range.end())).collect();
        if found.first().is_none_or(|first| first.number.0 != *range.start()) {
            let (missing, oldest, newest) = (range.start(), oldest.number.0, self.count);
            events.push(Event::warning(format!("There is no output {missing}. Those kept are {oldest} to {newest}.")));
        }
        events
    }

    fn keep(&mut self, output: KeptOutput) {
        self.bytes += size_of::<KeptOutput>() + output.text.len();
        self.latest.push_back(output);
        while self.bytes > KEPT_BYTES
            && self.latest.len() > KEPT
            && let Some(oldest) = self.latest.pop_front()
        {
            self.bytes -= size_of::<KeptOutput>() + oldest.text.len();
        }
    }
}

impl Engine {
    pub(super) fn show_output(&mut self, wanted: Option<CallRange>) {
        self.session.state.outputs.show(wanted).into_iter().for_each(|event| self.outbox.push(event));
    }
}

pub fn numbers_taken(change: &Change) -> usize {
    match change {
        Change::Reply(reply) => reply.calls().count(),
        Change::User(message) => usize::from(message.kind.is_command_output()),
        _ => 0,
    }
}
