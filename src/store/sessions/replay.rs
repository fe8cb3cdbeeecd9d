//! Turns records back into the events that showed them.

use std::time::Duration;

use super::{Fact, Record};
use crate::conversation::{Body, Change, Reply, ToolResult, UserKind, UserMessage};
use crate::protocol::{Call, CallNumber, Delivery, Event, Origin, ToolStatus, TurnReport, Usage, Waiting};
use crate::text::one_line;

const TASK_SUMMARY_CHARS: usize = 100;

pub struct Replay {
    calls: usize,
    /// The calls of the last reply; `None` once shown.
    open: Vec<Option<OpenCall>>,
}

struct OpenCall {
    call: Call,
    provisional: Option<ToolResult>,
}

impl Replay {
    /// Numbers the foreground's calls from `calls + 1`.
    pub fn after_calls(calls: usize) -> Self {
        Self { calls, open: Vec::new() }
    }

    /// Of a task, only the start and the end are shown.
    pub fn events(&mut self, record: &Record) -> Vec<Event> {
        match (record.task, &record.fact) {
            (None, Fact::Change(change)) => self.change(change),
            (None, Fact::TurnEnded(outcome)) => {
                let (answer, usage, elapsed) = (String::new(), Usage::default(), Duration::ZERO);
                let report = TurnReport { outcome: outcome.clone(), answer, usage, elapsed };
                [self.finish(), vec![Event::TurnEnded(report)]].concat()
            }
            (None, Fact::Dropped(texts)) => vec![Event::Dropped(texts.clone())],
            (Some(id), Fact::TaskStarted { description, .. }) => {
                vec![Event::TaskStarted { id, description: description.clone() }]
            }
            (Some(id), Fact::TaskEnded { status, output, .. }) => {
                vec![Event::TaskEnded { id, status: *status, summary: one_line(output, TASK_SUMMARY_CHARS) }]
            }
            _ => Vec::new(),
        }
    }

    /// The calls that a crash left without a result. Call it after the last record.
    pub fn finish(&mut self) -> Vec<Event> {
        self.close(&ToolResult::new(ToolStatus::Interrupted, ""))
    }

    fn change(&mut self, change: &Change) -> Vec<Event> {
        match change {
            Change::Result { index, result } => {
                let open = self.open.get_mut(*index).and_then(Option::take);
                open.into_iter().flat_map(|open| shown(open.call, result)).collect()
            }
            Change::Provisional { index, result } => {
                if let Some(Some(open)) = self.open.get_mut(*index) {
                    open.provisional = Some(result.clone());
                }
                Vec::new()
            }
            Change::Closed(result) => self.close(result),
            Change::User(message) => [self.finish(), self.said(message)].concat(),
            Change::Reply(reply) => [self.finish(), self.reply(reply)].concat(),
            Change::Compacted { .. } => {
                [self.finish(), vec![Event::info("Earlier messages were summarised.")]].concat()
            }
            Change::Epoch(_) | Change::MediaDropped | Change::Withdrawn => self.finish(),
        }
    }

    fn said(&mut self, message: &UserMessage) -> Vec<Event> {
        let text = message.as_typed();
        let accepted = |waits, waiting| Event::Accepted { text: text.to_owned(), origin: Origin::User, waits, waiting };
        match message.kind {
            UserKind::Prompt => vec![accepted(None, Waiting::default()), Event::TurnStarted],
            UserKind::Steer => vec![accepted(Some(Delivery::Steer), Waiting { steered: 1, queued: 0 })],
            UserKind::Shell => {
                self.calls += 1;
                let subject = text.trim_start_matches('!').to_owned();
                let call = Call { number: CallNumber(self.calls), tool: Call::USERS_SHELL.to_owned(), subject };
                let [started, ended] = shown(call, &ToolResult::done(&message.text));
                vec![accepted(None, Waiting::default()), started, ended]
            }
            UserKind::Note | UserKind::TaskResult | UserKind::Summary => Vec::new(),
        }
    }

    fn reply(&mut self, reply: &Reply) -> Vec<Event> {
        let mut events = Vec::new();
        for block in &reply.blocks {
            match &block.body {
                Body::Text(text) => events.push(Event::Text(text.clone())),
                Body::Reasoning(text) => events.push(Event::Reasoning(text.clone())),
                Body::Call(call) => {
                    self.calls += 1;
                    self.open.push(Some(OpenCall { call: call.numbered(CallNumber(self.calls)), provisional: None }));
                }
            }
        }
        events.push(Event::ReplyEnded);
        events
    }

    fn close(&mut self, missing: &ToolResult) -> Vec<Event> {
        let open = self.open.drain(..).flatten();
        open.flat_map(|open| shown(open.call, open.provisional.as_ref().unwrap_or(missing))).collect()
    }
}

fn shown(call: Call, result: &ToolResult) -> [Event; 2] {
    [Event::ToolStarted(call.clone()), Event::ToolEnded { call, status: result.status, view: result.shown() }]
}
