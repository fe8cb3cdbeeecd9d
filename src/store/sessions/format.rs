//! The log's lines, as `docs/sessions.md` promises them: flat objects, each with a `type`.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Fact, Record};
use crate::conversation::{Block, Body, CallId, Change, Epoch, Json, Reply, ToolResult, UserMessage};
use crate::protocol::{Outcome, SessionId, StopKey, TaskId, TaskStatus, Usage};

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
}

/// All that this release may assume about a later one's first line.
#[derive(Deserialize)]
pub struct Versioned {
    pub version: u64,
}

#[derive(Serialize, Deserialize)]
struct Line {
    #[serde(flatten)]
    kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    task: Option<TaskId>,
    time: Timestamp,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Kind {
    Epoch(Epoch),
    User(UserMessage),
    Reply {
        blocks: Vec<FlatBlock>,
    },
    Result(Answer),
    Provisional(Answer),
    Closed(ToolResult),
    Compacted {
        summary: String,
        keep: usize,
    },
    MediaDropped,
    Withdrawn,
    Usage {
        #[serde(flatten)]
        usage: Usage,
        cost: Option<f64>,
    },
    TurnEnded(Ending),
    Dropped {
        texts: Vec<String>,
    },
    TaskStarted {
        description: String,
    },
    TaskEnded {
        status: TaskStatus,
        output: String,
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
struct Answer {
    index: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    call_id: Option<CallId>,
    #[serde(flatten)]
    result: ToolResult,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
enum Ending {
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
        let Record { task, fact } = record.clone();
        let answer = |index, result| Answer { index, call_id: self.call(task, index).cloned(), result };
        let time = match fact {
            Fact::TaskStarted { at, .. } | Fact::TaskEnded { at, .. } => Timestamp::from_second(at).unwrap_or_default(),
            _ => now(),
        };
        let kind = match fact {
            Fact::Change(Change::Epoch(epoch)) => Kind::Epoch(epoch),
            Fact::Change(Change::User(message)) => Kind::User(message),
            Fact::Change(Change::Reply(Reply { blocks })) => Kind::Reply {
                blocks: blocks.into_iter().map(|Block { body, opaque }| FlatBlock { body, opaque }).collect(),
            },
            Fact::Change(Change::Result { index, result }) => Kind::Result(answer(index, result)),
            Fact::Change(Change::Provisional { index, result }) => Kind::Provisional(answer(index, result)),
            Fact::Change(Change::Closed(result)) => Kind::Closed(result),
            Fact::Change(Change::Compacted { summary, keep }) => Kind::Compacted { summary, keep },
            Fact::Change(Change::MediaDropped) => Kind::MediaDropped,
            Fact::Change(Change::Withdrawn) => Kind::Withdrawn,
            Fact::Usage { usage, cost } => Kind::Usage { usage, cost },
            Fact::TurnEnded(outcome) => Kind::TurnEnded(outcome.into()),
            Fact::Dropped(texts) => Kind::Dropped { texts },
            Fact::TaskStarted { description, .. } => Kind::TaskStarted { description },
            Fact::TaskEnded { status, output, .. } => Kind::TaskEnded { status, output },
            Fact::TaskReported => Kind::TaskReported,
        };
        write_line(&Line { kind, task, time }, out)
    }

    /// `None` for a line that is damaged, or that answers a call that was lost.
    pub fn decode(&mut self, line: &[u8]) -> Option<Record> {
        let Line { kind, task, time } = serde_json::from_slice(line).ok()?;
        if let Kind::Result(Answer { index, call_id: Some(id), .. })
        | Kind::Provisional(Answer { index, call_id: Some(id), .. }) = &kind
            && self.call(task, *index) != Some(id)
        {
            return None;
        }
        let at = time.as_second();
        let fact = match kind {
            Kind::Epoch(epoch) => Fact::Change(Change::Epoch(epoch)),
            Kind::User(message) => Fact::Change(Change::User(message)),
            Kind::Reply { blocks } => Fact::Change(Change::Reply(Reply {
                blocks: blocks.into_iter().map(|FlatBlock { body, opaque }| Block { body, opaque }).collect(),
            })),
            Kind::Result(Answer { index, result, .. }) => Fact::Change(Change::Result { index, result }),
            Kind::Provisional(Answer { index, result, .. }) => Fact::Change(Change::Provisional { index, result }),
            Kind::Closed(result) => Fact::Change(Change::Closed(result)),
            Kind::Compacted { summary, keep } => Fact::Change(Change::Compacted { summary, keep }),
            Kind::MediaDropped => Fact::Change(Change::MediaDropped),
            Kind::Withdrawn => Fact::Change(Change::Withdrawn),
            Kind::Usage { usage, cost } => Fact::Usage { usage, cost },
            Kind::TurnEnded(ending) => Fact::TurnEnded(ending.into()),
            Kind::Dropped { texts } => Fact::Dropped(texts),
            Kind::TaskStarted { description } => Fact::TaskStarted { description, at },
            Kind::TaskEnded { status, output } => Fact::TaskEnded { status, output, at },
            Kind::TaskReported => Fact::TaskReported,
        };
        Some(Record { task, fact }).inspect(|record| self.follow(record))
    }

    fn follow(&mut self, record: &Record) {
        match &record.fact {
            Fact::Change(Change::Reply(reply)) => {
                self.last_calls.insert(record.task, reply.calls().map(|call| call.id.clone()).collect());
            }
            Fact::TaskEnded { .. } => drop(self.last_calls.remove(&record.task)),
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

impl From<Outcome> for Ending {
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

impl From<Ending> for Outcome {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Done => Self::Done,
            Ending::Interrupted { key } => Self::Interrupted(key),
            Ending::Failed { reason } => Self::Failed(reason),
            Ending::Limited { reason } => Self::Limited(reason),
            Ending::Moved { to } => Self::Moved(to),
        }
    }
}
