//! What a task has been doing, within fixed bounds.

use std::collections::VecDeque;

use crate::protocol::{Call, CallNumber, Event, ToolStatus};
use crate::session::conversation::Change;
use crate::tools;
use crate::util::text::{one_line, tail};

const LINES_KEPT: usize = 20;
const LINE_CHARS: usize = 160;
const STREAMED_BYTES: usize = 4096;

/// The recent steps of a task, its blocked calls and its latest text.
#[derive(Default)]
pub struct TaskActivity {
    pub steps: RecentLines,
    pub blocked: RecentLines,
    /// The calls of the last reply.
    calls: Vec<String>,
    /// The end of the last text that the model wrote.
    latest_text: String,
    is_mid_reply: bool,
}

/// The last few lines, and how many came before them.
#[derive(Default)]
pub struct RecentLines {
    pub lines: VecDeque<String>,
    pub earlier: usize,
}

impl RecentLines {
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

impl TaskActivity {
    pub fn latest_text(&self) -> &str {
        &self.latest_text
    }

    pub fn begin_calls(&mut self, calls: impl Iterator<Item = Call>) {
        self.calls = calls.map(|call| call.to_string()).collect();
        self.calls.iter().for_each(|call| self.steps.push(call));
    }

    pub fn observe(&mut self, change: &Change) {
        match change {
            Change::Reply(reply) => {
                self.is_mid_reply = false;
                self.begin_calls(reply.calls().map(|call| tools::describe(call, CallNumber(0))));
                if !reply.text().trim().is_empty() {
                    self.latest_text = reply.text();
                }
            }
            Change::Result { index, result } if result.status == ToolStatus::Refused => {
                self.blocked.push(self.calls.get(*index).map_or("a call", String::as_str));
            }
            _ => {}
        }
    }

    /// Frees the text of a task that has ended, whose result takes its place.
    pub fn forget_text(&mut self) {
        self.latest_text = String::new();
    }

    pub fn observe_event(&mut self, event: Event) {
        match event {
            Event::Text(text) => {
                if !std::mem::replace(&mut self.is_mid_reply, true) {
                    self.latest_text.clear();
                }
                self.latest_text += &text;
                if self.latest_text.len() > 2 * STREAMED_BYTES {
                    self.latest_text = tail(&self.latest_text, STREAMED_BYTES).into();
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
