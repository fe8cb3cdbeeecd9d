//! Numbers the foreground's calls, and keeps the latest outputs for `/output`.

use std::collections::VecDeque;

use super::Engine;
use crate::protocol::slash::Number;
use crate::protocol::{CallNumber, Event, ToolView};
use crate::session::conversation::{Change, UserKind};

const KEPT: usize = 100;

/// The count of the foreground's calls, and the whole output of the latest ones.
#[derive(Default)]
pub struct CallOutputs {
    count: usize,
    /// The number of the last reply's first call.
    first_of_reply: usize,
    latest: VecDeque<(CallNumber, Event)>,
}

impl CallOutputs {
    pub fn next_number(&self) -> CallNumber {
        CallNumber(self.count + 1)
    }

    pub fn observe(&mut self, change: &Change) {
        let first = self.next_number();
        self.count += numbers_taken(change);
        match change {
            Change::Reply(_) => self.first_of_reply = first.0,
            Change::User(message) if message.kind == UserKind::Shell => {
                self.keep(first, Event::Listing(message.text.clone()))
            }
            Change::Result { index, result } => {
                let whole = match &result.view {
                    Some(ToolView::Diff(diff)) => Event::Diff(diff.clone()),
                    _ => Event::Listing(result.text.clone()),
                };
                self.keep(CallNumber(self.first_of_reply.saturating_add(*index)), whole);
            }
            _ => {}
        }
    }

    fn show(&self, wanted: Option<CallNumber>) -> Event {
        let found = self.latest.iter().rfind(|(number, _)| wanted.is_none_or(|wanted| wanted == *number));
        match (found, wanted, self.latest.front()) {
            (Some((_, output)), ..) => output.clone(),
            (None, Some(CallNumber(wanted)), Some((CallNumber(oldest), _))) => {
                Event::warning(format!("There is no output {wanted}. Those kept are {oldest} to {}.", self.count))
            }
            _ => Event::info("No tool has run yet."),
        }
    }

    fn keep(&mut self, number: CallNumber, output: Event) {
        if self.latest.len() == KEPT {
            self.latest.pop_front();
        }
        self.latest.push_back((number, output));
    }
}

impl Engine {
    pub(super) fn show_output(&mut self, number: Option<Number>) {
        self.outbox.push(self.session.state.outputs.show(number.map(|Number(number)| CallNumber(number))));
    }
}

pub fn numbers_taken(change: &Change) -> usize {
    match change {
        Change::Reply(reply) => reply.calls().count(),
        Change::User(message) => usize::from(message.kind == UserKind::Shell),
        _ => 0,
    }
}
