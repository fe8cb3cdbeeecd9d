//! Rebuilds a conversation from its log.

use std::collections::VecDeque;

use super::Kit;
use super::ledger::Ledger;
use super::outputs::{Outputs, numbers_taken};
use super::session::{Session, Thread};
use super::tasks::Tasks;
use crate::conversation::{Change, UserKind};
use crate::protocol::Event;
use crate::store::sessions::{Fact, Log, Record, Replay, SessionError, Sessions, Which};
use crate::text::cut_middle;

/// How much is shown again: the last few turns, within a number of records.
const REPLAYED_TURNS: usize = 3;
const REPLAYED_RECORDS: usize = 60;
const REPLAYED_MESSAGE_BYTES: usize = 4096;

pub struct Restored {
    log: Log,
    /// Shown after the history.
    notices: Vec<Event>,
    state: State,
}

#[derive(Default)]
struct State {
    thread: Thread,
    tasks: Tasks,
    outputs: Outputs,
    ledger: Ledger,
    last: VecDeque<Record>,
}

impl Restored {
    /// Blocks.
    pub fn read(sessions: &Sessions, which: Which, fork: bool) -> Result<Self, SessionError> {
        let mut state = State::default();
        let (log, warnings) = sessions.open(which, fork, &mut |record| state.take(record))?;
        Ok(Self { log, notices: warnings.into_iter().map(Event::warning).collect(), state })
    }

    pub fn remark(&mut self, text: String) {
        self.notices.push(Event::info(text));
    }

    /// The session, and the events that show where it stands.
    pub(super) fn into_session(self, kit: &Kit) -> (Session, Vec<Event>) {
        let mut events = vec![Event::History(self.state.history())];
        events.extend(self.notices);
        let State { thread, tasks, outputs, ledger, .. } = self.state;
        (Session { thread, tasks, outputs, ledger, ..Session::new(kit, self.log) }, events)
    }
}

impl State {
    fn take(&mut self, record: Record) {
        if let Fact::Usage { usage, cost } = record.fact {
            self.ledger.add(record.task.is_some(), usage, cost);
        }
        if let Some(id) = record.task {
            return self.tasks.restore(id, record.fact);
        }
        if let Fact::Change(change) = &record.fact {
            self.outputs.observe(change);
            self.thread.apply(change.clone());
        }
        if self.last.len() == REPLAYED_RECORDS {
            self.last.pop_front();
        }
        self.last.push_back(record);
    }

    fn history(&self) -> Vec<Event> {
        let is_prompt = |record: &Record| matches!(&record.fact, Fact::Change(Change::User(message)) if message.kind == UserKind::Prompt);
        let prompts = (0..self.last.len()).rev().filter(|index| is_prompt(&self.last[*index]));
        let start = prompts.take(REPLAYED_TURNS).last().unwrap_or(0);
        let calls = self.last.range(start..).map(|record| match &record.fact {
            Fact::Change(change) => numbers_taken(change),
            _ => 0,
        });
        let mut replay = Replay::after_calls(self.outputs.next_number().0 - 1 - calls.sum::<usize>());
        let mut events: Vec<_> = self.last.range(start..).flat_map(|record| replay.events(record)).collect();
        events.extend(replay.finish());
        for event in &mut events {
            if let Event::Accepted { text, .. } = event {
                *text = cut_middle(text, REPLAYED_MESSAGE_BYTES);
            }
        }
        events
    }
}
