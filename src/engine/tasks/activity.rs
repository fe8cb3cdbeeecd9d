//! What a task has been doing, within fixed bounds.

use std::collections::VecDeque;

use crate::conversation::Change;
use crate::protocol::{Call, CallNumber, Event, ToolStatus};
use crate::text::{one_line, tail};

const LINES_KEPT: usize = 20;
const LINE_CHARS: usize = 160;
const SAID_BYTES: usize = 4096;

#[derive(Default)]
pub struct Activity {
    pub steps: Latest,
    pub blocked: Latest,
    /// The calls of the last reply.
    calls: Vec<String>,
    /// The end of the last text that the model wrote.
    said: String,
    is_mid_reply: bool,
}

/// The last few lines, and how many came before them.
#[derive(Default)]
pub struct Latest {
    pub lines: VecDeque<String>,
    pub earlier: usize,
}

impl Latest {
    fn push(&mut self, line: &str) {
        if self.lines.len() == LINES_KEPT {
            self.lines.pop_front();
            self.earlier += 1;
        }
        self.lines.push_back(one_line(line, LINE_CHARS));
    }

    pub fn total(&self) -> usize {
        self.earlier + self.lines.len()
    }
}

impl Activity {
    pub fn said(&self) -> &str {
        &self.said
    }

    pub fn begin_calls(&mut self, calls: impl Iterator<Item = Call>) {
        self.calls = calls.map(|call| format!("{} {}", call.tool, call.subject)).collect();
        self.calls.iter().for_each(|call| self.steps.push(call));
    }

    pub fn observe(&mut self, change: &Change) {
        match change {
            Change::Reply(reply) => {
                self.is_mid_reply = false;
                self.begin_calls(reply.calls().map(|call| call.numbered(CallNumber(0))));
            }
            Change::Result { index, result } if result.status == ToolStatus::Refused => {
                self.blocked.push(self.calls.get(*index).map_or("a call", String::as_str));
            }
            _ => {}
        }
    }

    pub fn hear(&mut self, event: Event) {
        match event {
            Event::Text(text) => {
                if !std::mem::replace(&mut self.is_mid_reply, true) {
                    self.said.clear();
                }
                self.said += &text;
                if self.said.len() > 2 * SAID_BYTES {
                    self.said = tail(&self.said, SAID_BYTES).into();
                }
            }
            Event::Retrying { reason, .. } => {
                self.is_mid_reply = false;
                self.steps.push(&format!("retrying: {reason}"));
            }
            Event::Notice { text, .. } => self.steps.push(&text),
            _ => {}
        }
    }
}
