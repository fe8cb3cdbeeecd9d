//! Turns records back into the events that showed them.

use std::time::Duration;

use super::{LogEvent, Record};
use crate::protocol::{Call, CallNumber, CheckReport, Delivery, Event, Origin, ToolStatus, TurnReport, Usage, Waiting};
use crate::session::conversation::{Body, Change, Reply, ToolCall, ToolResult, UserKind, UserMessage};
use crate::util::text::one_line;

const TASK_SUMMARY_CHARS: usize = 100;

/// The function by which tools describe their calls. It is passed in, since the log knows nothing of tools.
pub type DescribeCall = fn(&ToolCall, CallNumber) -> Call;

/// Turns a log's records back into events, for showing a resumed or exported session.
pub struct Replay {
    describe: DescribeCall,
    calls: usize,
    /// The calls of the last reply; `None` once shown.
    open: Vec<Option<OpenCall>>,
    /// It waits here for the end of its turn.
    check: Option<CheckReport>,
}

struct OpenCall {
    call: Call,
    provisional: Option<ToolResult>,
}

impl Replay {
    /// Numbers the foreground's calls from `calls + 1`.
    pub fn new(calls: usize, describe: DescribeCall) -> Self {
        Self { describe, calls, open: Vec::new(), check: None }
    }

    /// Of a task, only the start and the end are shown.
    pub fn events(&mut self, record: &Record) -> Vec<Event> {
        match (record.task, &record.event) {
            (None, LogEvent::Change(change)) => self.change(change),
            (None, LogEvent::Checked(report)) => {
                self.check = Some(report.clone());
                Vec::new()
            }
            (None, LogEvent::TurnEnded(outcome)) => {
                let (answer, usage, elapsed) = (String::new(), Usage::default(), Duration::ZERO);
                let report = TurnReport {
                    outcome: outcome.clone(),
                    spending: Default::default(),
                    changes: Default::default(),
                    check: self.check.take(),
                    answer,
                    usage,
                    elapsed,
                };
                [self.finish(), vec![Event::TurnEnded(report)]].concat()
            }
            (None, LogEvent::Dropped(texts)) => vec![Event::Dropped(texts.clone())],
            (Some(id), LogEvent::TaskStarted { description, .. }) => {
                vec![Event::TaskStarted { id, description: description.clone() }]
            }
            (Some(id), LogEvent::TaskEnded { status, summary, output, .. }) => {
                let summary = summary.clone().unwrap_or_else(|| one_line(output, TASK_SUMMARY_CHARS));
                vec![Event::TaskEnded { id, status: *status, summary }]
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
            Change::User(message) => [self.finish(), self.user_message(message)].concat(),
            Change::Reply(reply) => [self.finish(), self.reply(reply)].concat(),
            Change::Compacted { .. } => {
                [self.finish(), vec![Event::info("Earlier messages were summarised.")]].concat()
            }
            Change::Epoch(_)
            | Change::MediaDropped
            | Change::MediaRemoved(_)
            | Change::Withdrawn
            | Change::Refused
            | Change::Rejected { .. } => self.finish(),
        }
    }

    fn user_message(&mut self, message: &UserMessage) -> Vec<Event> {
        let text = message.as_typed();
        let accepted = |waits, waiting| Event::Accepted { text: text.to_owned(), origin: Origin::User, waits, waiting };
        match message.kind {
            UserKind::Prompt => vec![accepted(None, Waiting::default()), Event::TurnStarted],
            UserKind::Steer => vec![accepted(Some(Delivery::Steer), Waiting { steered: 1, queued: 0 })],
            UserKind::Shell => {
                self.calls += 1;
                let call = Call::user_command(CallNumber(self.calls), text.trim_start_matches('!'));
                let [started, ended] = shown(call, &ToolResult::done(&message.text));
                vec![accepted(None, Waiting::default()), started, ended]
            }
            UserKind::Check => {
                self.calls += 1;
                let result = ToolResult::new(ToolStatus::Failed, &message.text);
                shown(Call::check(CallNumber(self.calls), text), &result).into()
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
                    self.open.push(Some(OpenCall {
                        call: (self.describe)(call, CallNumber(self.calls)),
                        provisional: None,
                    }));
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
