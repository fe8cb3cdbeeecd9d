//! The log's lines, as `docs/sessions.md` promises them: flat objects, each with a `type`.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{KeptSettings, LogEvent, Record, TaskOrigin, TurnTerms};
use crate::protocol::{ApprovalRequest, CheckReport, Outcome, SessionId, StopKey, TaskId, TaskStatus, Usage};
use crate::session::conversation::{Block, Body, CallId, Change, Epoch, Json, Reply, ToolResult, UserMessage};

/// Raised only by a change that an older release would misread.
pub const VERSION: u64 = 1;

/// The first line. It holds all that a listing shows, so that a listing reads nothing else.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(tag = "type", rename = "session")]
pub struct Header {
    pub version: u64,
    pub id: String,
    pub time: Timestamp,
    pub folder: String,
    pub title: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forked_from: Option<SessionId>,
    /// The key of the provider's prompt cache, where it is not the id. A rewind keeps that of the session before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_key: Option<String>,
}

/// All that this release may assume about a later one's first line.
#[derive(Deserialize)]
pub struct Versioned {
    pub version: u64,
}

#[derive(Serialize, Deserialize)]
struct LogLine {
    #[serde(flatten)]
    kind: LineKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    task: Option<TaskId>,
    time: Timestamp,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum LineKind {
    Epoch(Epoch),
    User(UserMessage),
    Reply {
        blocks: Vec<FlatBlock>,
    },
    Result(ResultLine),
    Provisional(ResultLine),
    Closed(ToolResult),
    Compacted {
        summary: String,
        keep: usize,
    },
    MediaDropped,
    MediaRemoved {
        positions: Vec<usize>,
    },
    Withdrawn,
    Refused,
    Rejected {
        keep: usize,
    },
    Usage {
        #[serde(flatten)]
        usage: Usage,
        cost: Option<f64>,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_estimate: bool,
    },
    Checked(CheckReport),
    TurnEnded(TurnEnding),
    TurnTerms(TurnTerms),
    Dropped {
        texts: Vec<String>,
    },
    Settings(KeptSettings),
    Queued {
        id: u64,
        text: String,
    },
    Dequeued {
        id: u64,
    },
    TaskStarted {
        description: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        origin: Option<TaskOrigin>,
    },
    TaskResumed,
    TaskBlocked {
        request: ApprovalRequest,
    },
    TaskReviewed {
        calls: usize,
    },
    TaskEnded {
        status: TaskStatus,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        summary: Option<String>,
        output: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        files: Vec<String>,
    },
    TaskReported,
}

#[derive(Serialize, Deserialize)]
struct FlatBlock {
    #[serde(flatten)]
    body: Body,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    opaque: Option<Json>,
}

#[derive(Serialize, Deserialize)]
struct ResultLine {
    index: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    call_id: Option<CallId>,
    #[serde(flatten)]
    result: ToolResult,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
enum TurnEnding {
    Done,
    Interrupted { key: Option<StopKey> },
    Failed { reason: String },
    Limited { reason: String },
    Moved { to: TaskId },
}

/// Turns records into lines and back. It follows each run's last reply, so that a result can name
/// its call, and is never given to another call when the lines between them are damaged.
#[derive(Default)]
pub struct Codec {
    last_calls: HashMap<Option<TaskId>, Vec<CallId>>,
}

impl Codec {
    pub fn encode(&mut self, record: &Record, out: &mut Vec<u8>) -> serde_json::Result<()> {
        self.follow(record);
        let Record { task, event } = record.clone();
        let answer = |index, result| ResultLine { index, call_id: self.call(task, index).cloned(), result };
        let time = match event {
            LogEvent::TaskStarted { at, .. } | LogEvent::TaskEnded { at, .. } => {
                Timestamp::from_second(at).unwrap_or_default()
            }
            _ => now(),
        };
        let kind = match event {
            LogEvent::Change(Change::Epoch(epoch)) => LineKind::Epoch(epoch),
            LogEvent::Change(Change::User(message)) => LineKind::User(message),
            LogEvent::Change(Change::Reply(Reply { blocks })) => LineKind::Reply {
                blocks: blocks.into_iter().map(|Block { body, opaque }| FlatBlock { body, opaque }).collect(),
            },
            LogEvent::Change(Change::Result { index, result }) => LineKind::Result(answer(index, result)),
            LogEvent::Change(Change::Provisional { index, result }) => LineKind::Provisional(answer(index, result)),
            LogEvent::Change(Change::Closed(result)) => LineKind::Closed(result),
            LogEvent::Change(Change::Compacted { summary, keep }) => LineKind::Compacted { summary, keep },
            LogEvent::Change(Change::MediaDropped) => LineKind::MediaDropped,
            LogEvent::Change(Change::MediaRemoved(positions)) => LineKind::MediaRemoved { positions },
            LogEvent::Change(Change::Withdrawn) => LineKind::Withdrawn,
            LogEvent::Change(Change::Refused) => LineKind::Refused,
            LogEvent::Change(Change::Rejected { keep }) => LineKind::Rejected { keep },
            LogEvent::Usage { usage, cost, is_estimate } => LineKind::Usage { usage, cost, is_estimate },
            LogEvent::Checked(report) => LineKind::Checked(report),
            LogEvent::TurnEnded(outcome) => LineKind::TurnEnded(outcome.into()),
            LogEvent::TurnTerms(terms) => LineKind::TurnTerms(terms),
            LogEvent::Dropped(texts) => LineKind::Dropped { texts },
            LogEvent::Queued { id, text } => LineKind::Queued { id, text },
            LogEvent::Settings(settings) => LineKind::Settings(settings),
            LogEvent::Dequeued { id } => LineKind::Dequeued { id },
            LogEvent::TaskStarted { description, origin, .. } => LineKind::TaskStarted { description, origin },
            LogEvent::TaskResumed { .. } => LineKind::TaskResumed,
            LogEvent::TaskBlocked(request) => LineKind::TaskBlocked { request },
            LogEvent::TaskReviewed { calls } => LineKind::TaskReviewed { calls },
            LogEvent::TaskEnded { status, summary, output, files, .. } => {
                LineKind::TaskEnded { status, summary, output, files }
            }
            LogEvent::TaskReported => LineKind::TaskReported,
        };
        write_line(&LogLine { kind, task, time }, out)
    }

    /// `None` for a line that is damaged, or that answers a call that was lost.
    pub fn decode(&mut self, line: &[u8]) -> Option<Record> {
        let LogLine { kind, task, time } = serde_json::from_slice(line).ok()?;
        if let LineKind::Result(ResultLine { index, call_id: Some(id), .. })
        | LineKind::Provisional(ResultLine { index, call_id: Some(id), .. }) = &kind
            && self.call(task, *index) != Some(id)
        {
            return None;
        }
        let at = time.as_second();
        let event = match kind {
            LineKind::Epoch(epoch) => LogEvent::Change(Change::Epoch(epoch)),
            LineKind::User(message) => LogEvent::Change(Change::User(message)),
            LineKind::Reply { blocks } => LogEvent::Change(Change::Reply(Reply {
                blocks: blocks.into_iter().map(|FlatBlock { body, opaque }| Block { body, opaque }).collect(),
            })),
            LineKind::Result(ResultLine { index, result, .. }) => LogEvent::Change(Change::Result { index, result }),
            LineKind::Provisional(ResultLine { index, result, .. }) => {
                LogEvent::Change(Change::Provisional { index, result })
            }
            LineKind::Closed(result) => LogEvent::Change(Change::Closed(result)),
            LineKind::Compacted { summary, keep } => LogEvent::Change(Change::Compacted { summary, keep }),
            LineKind::MediaDropped => LogEvent::Change(Change::MediaDropped),
            LineKind::MediaRemoved { positions } => LogEvent::Change(Change::MediaRemoved(positions)),
            LineKind::Withdrawn => LogEvent::Change(Change::Withdrawn),
            LineKind::Refused => LogEvent::Change(Change::Refused),
            LineKind::Rejected { keep } => LogEvent::Change(Change::Rejected { keep }),
            LineKind::Usage { usage, cost, is_estimate } => LogEvent::Usage { usage, cost, is_estimate },
            LineKind::Checked(report) => LogEvent::Checked(report),
            LineKind::TurnEnded(ending) => LogEvent::TurnEnded(ending.into()),
            LineKind::TurnTerms(terms) => LogEvent::TurnTerms(terms),
            LineKind::Dropped { texts } => LogEvent::Dropped(texts),
            LineKind::Queued { id, text } => LogEvent::Queued { id, text },
            LineKind::Settings(settings) => LogEvent::Settings(settings),
            LineKind::Dequeued { id } => LogEvent::Dequeued { id },
            LineKind::TaskStarted { description, origin } => LogEvent::TaskStarted { description, at, origin },
            LineKind::TaskResumed => LogEvent::TaskResumed { at },
            LineKind::TaskBlocked { request } => LogEvent::TaskBlocked(request),
            LineKind::TaskReviewed { calls } => LogEvent::TaskReviewed { calls },
            LineKind::TaskEnded { status, summary, output, files } => {
                LogEvent::TaskEnded { status, summary, output, files, at }
            }
            LineKind::TaskReported => LogEvent::TaskReported,
        };
        Some(Record { task, event }).inspect(|record| self.follow(record))
    }

    fn follow(&mut self, record: &Record) {
        match &record.event {
            LogEvent::Change(Change::Reply(reply)) => {
                self.last_calls.insert(record.task, reply.calls().map(|call| call.id.clone()).collect());
            }
            LogEvent::TaskEnded { .. } => drop(self.last_calls.remove(&record.task)),
            _ => {}
        }
    }

    fn call(&self, task: Option<TaskId>, index: usize) -> Option<&CallId> {
        self.last_calls.get(&task)?.get(index)
    }
}

pub fn write_line(value: &impl Serialize, out: &mut Vec<u8>) -> serde_json::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.push(b'\n');
    Ok(())
}

/// In whole seconds, which is the form that jq's `fromdate` reads.
pub fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}

impl From<Outcome> for TurnEnding {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Done => Self::Done,
            Outcome::Interrupted(key) => Self::Interrupted { key },
            Outcome::Failed(reason) => Self::Failed { reason },
            Outcome::Limited(reason) => Self::Limited { reason },
            Outcome::Moved(to) => Self::Moved { to },
        }
    }
}

impl From<TurnEnding> for Outcome {
    fn from(ending: TurnEnding) -> Self {
        match ending {
            TurnEnding::Done => Self::Done,
            TurnEnding::Interrupted { key } => Self::Interrupted(key),
            TurnEnding::Failed { reason } => Self::Failed(reason),
            TurnEnding::Limited { reason } => Self::Limited(reason),
            TurnEnding::Moved { to } => Self::Moved(to),
        }
    }
}
