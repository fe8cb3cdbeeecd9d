//! Rebuilds a conversation from its log.

use std::collections::{BTreeMap, VecDeque};

use super::Kit;
use super::ledger::Ledger;
use super::outputs::{Outputs, numbers_taken};
use super::session::{Session, Thread};
use super::tasks::{Tasks, cut_off};
use crate::agent::Gauge;
use crate::conversation::{Change, UserKind};
use crate::protocol::{Event, TaskId};
use crate::store::sessions::{Fact, Log, Record, Replay, SessionError, Sessions, Which};
use crate::text::{count, cut_middle};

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
    /// Tasks with no end in the log so far, each with the last text that it wrote.
    unended: BTreeMap<TaskId, String>,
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
        let State { thread, tasks, unended, outputs, ledger, .. } = self.state;
        let mut session = Session { thread, tasks, outputs, ledger, ..Session::new(kit, self.log) };
        if !unended.is_empty() {
            let tasks = count(unended.len(), "task");
            events.push(Event::info(format!("Cut off when steerline ended: {tasks}. /tasks shows which.")));
        }
        for (id, said) in unended {
            let ending = cut_off(&said);
            session.journal.note(Some(id), ending.clone());
            session.tasks.restore(id, ending);
        }
        (session, events)
    }
}

impl State {
    fn take(&mut self, record: Record) {
        if let Fact::Usage { usage, cost } = record.fact {
            self.ledger.add(record.task.is_some(), usage, cost);
        }
        if let Some(id) = record.task {
            return self.take_of_task(id, record.fact);
        }
        match (&record.fact, self.last.back().map(|last| &last.fact)) {
            (Fact::Change(change), _) => {
                self.outputs.observe(change);
                self.thread.apply(change.clone());
            }
            // Any other count is of a summary's request.
            (Fact::Usage { usage, .. }, Some(Fact::Change(Change::Reply(_)))) => {
                self.thread.gauge = Gauge::new(*usage, &self.thread.conversation);
            }
            _ => {}
        }
        if self.last.len() == REPLAYED_RECORDS {
            self.last.pop_front();
        }
        self.last.push_back(record);
    }

    fn take_of_task(&mut self, id: TaskId, fact: Fact) {
        match &fact {
            Fact::TaskStarted { .. } => drop(self.unended.insert(id, String::new())),
            Fact::Change(Change::Reply(reply)) if !reply.text().trim().is_empty() => {
                self.unended.entry(id).and_modify(|said| *said = reply.text());
            }
            Fact::TaskEnded { .. } => drop(self.unended.remove(&id)),
            _ => {}
        }
        self.tasks.restore(id, fact);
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
