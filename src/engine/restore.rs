//! Rebuilds a conversation from its log.

use std::collections::VecDeque;

use super::Services;
use super::outputs::numbers_taken;
use super::runs::RunOwner;
use super::session::Session;
use super::state::SessionState;
use crate::protocol::{Event, SessionId};
use crate::session::conversation::{Change, UserKind};
use crate::session::log::{LogEvent, Record, Replay, SessionError, SessionLog, SessionSelector, Sessions};
use crate::util::text::{count, cut_middle, some_of};
use crate::workspace::undo;

/// How much is shown again: the last few turns, within a number of records. The starts and ends of tasks are counted
/// apart, so that a large batch does not push the conversation out.
const REPLAYED_TURNS: usize = 3;
const REPLAYED_RECORDS: usize = 60;
const REPLAYED_TASK_RECORDS: usize = 20;
const REPLAYED_MESSAGE_BYTES: usize = 4096;

/// A session that has been read from its log, and is ready to be entered.
pub struct RestoredSession {
    log: SessionLog,
    state: SessionState,
    last: LastRecords,
    /// Whether the log is a fork that stops before one of the user's messages.
    is_rewound: bool,
    /// Shown after the history.
    notices: Vec<Event>,
    /// What the model is told on entering.
    pub(super) notes: Vec<String>,
}

/// The last records of the foreground and of tasks' starts and ends, which are shown again.
#[derive(Default)]
struct LastRecords {
    records: VecDeque<Record>,
    of_tasks: usize,
}

impl LastRecords {
    fn push(&mut self, record: Record) {
        let is_of_task = record.task.is_some();
        if is_of_task && !matches!(record.event, LogEvent::TaskStarted { .. } | LogEvent::TaskEnded { .. }) {
            return;
        }
        self.records.push_back(record);
        self.of_tasks += usize::from(is_of_task);
        if self.of_tasks > REPLAYED_TASK_RECORDS {
            let oldest = self.records.iter().position(|record| record.task.is_some());
            self.of_tasks -= oldest.and_then(|place| self.records.remove(place)).iter().count();
        }
        while self.records.len() - self.of_tasks > REPLAYED_RECORDS {
            self.of_tasks -= self.records.pop_front().and_then(|record| record.task).iter().count();
        }
    }
}

impl RestoredSession {
    /// Blocks.
    pub fn read(sessions: &Sessions, selector: SessionSelector, fork: bool) -> Result<Self, SessionError> {
        let source = fork.then(|| sessions.find(&selector)).transpose()?;
        let (mut restored, warnings) = Self::from_records(|each| sessions.open(selector, fork, each))?;
        restored.notices.extend(warnings.into_iter().map(Event::warning));
        restored.state.tasks.find_copies(sessions.data());
        source.iter().for_each(|source| restored.inherit_undo(sessions, &source.id, None));
        Ok(restored)
    }

    /// A fork of the session as it was just before the user's message with this number. Blocks.
    pub(super) fn rewound(sessions: &Sessions, id: &SessionId, message: usize) -> Result<Self, SessionError> {
        let (mut restored, text) = Self::from_records(|each| sessions.fork_before(id, message, each))?;
        restored.is_rewound = true;
        restored.notices.push(Event::Draft(text));
        restored.state.tasks.find_copies(sessions.data());
        restored.inherit_undo(sessions, id, Some(message - 1));
        Ok(restored)
    }

    fn from_records<T>(
        read: impl FnOnce(&mut dyn FnMut(Record)) -> Result<(SessionLog, T), SessionError>,
    ) -> Result<(Self, T), SessionError> {
        let (mut state, mut last) = (SessionState::default(), LastRecords::default());
        let (log, more) = read(&mut |record| {
            state.apply(&record);
            last.push(record);
        })?;
        Ok((Self { log, state, last, is_rewound: false, notices: Vec::new(), notes: Vec::new() }, more))
    }

    fn inherit_undo(&mut self, sessions: &Sessions, source: &SessionId, messages: Option<usize>) {
        if let Err(error) = undo::inherit(sessions.data(), source, self.log.id(), messages) {
            self.notices.push(Event::warning(format!("The undo history could not be copied: {error}.")));
        }
    }

    pub fn remark(&mut self, text: String) {
        self.notices.push(Event::info(text));
    }

    /// The session, and the events that show where it stands.
    pub(super) fn into_session(self, services: &Services) -> (Session, Vec<Event>) {
        let mut events = vec![Event::History(self.history())];
        events.extend(self.notices);
        let mut session = Session::new(services, self.log, self.state);
        self.notes.into_iter().for_each(|note| session.note(RunOwner::Foreground, note));
        let why = if self.is_rewound {
            "Stopped when the conversation was rewound."
        } else {
            "Cut off when steerline ended."
        };
        let endings = session.state.tasks.missing_endings(why);
        if !endings.is_empty() && !self.is_rewound {
            let tasks = count(endings.len(), "task");
            events.push(Event::info(format!("Cut off when steerline ended: {tasks}. /tasks shows which.")));
        }
        endings.into_iter().for_each(|(id, ending)| session.record(RunOwner::Task(id), ending));
        if let Some(ids) = some_of(session.state.tasks.unkept().map(|(id, ..)| id.to_string()).collect()) {
            let ways = "/diff ID shows a task's change, /keep ID merges it, and /drop ID discards it.";
            events.push(Event::info(format!("Not yet kept or dropped: {ids}.\n{ways}")));
        }
        let (ids, unsent): (Vec<_>, Vec<_>) = session.state.waiting.clone().into_iter().unzip();
        if !unsent.is_empty() {
            ids.into_iter().for_each(|id| session.record(RunOwner::Foreground, LogEvent::Dequeued { id }));
            session.record(RunOwner::Foreground, LogEvent::Dropped(unsent.clone()));
            events.push(Event::info("These were waiting when steerline ended, and were never sent."));
            events.push(Event::Dropped(unsent));
        }
        (session, events)
    }

    fn history(&self) -> Vec<Event> {
        let is_prompt = |record: &Record| matches!(&record.event, LogEvent::Change(Change::User(message)) if message.kind == UserKind::Prompt);
        let last = &self.last.records;
        let prompts = (0..last.len()).rev().filter(|index| is_prompt(&last[*index]));
        let start = prompts.take(REPLAYED_TURNS).last().unwrap_or(0);
        let calls = last.range(start..).map(|record| match &record.event {
            LogEvent::Change(change) => numbers_taken(change),
            _ => 0,
        });
        let earlier_calls = self.state.outputs.next_number().0 - 1 - calls.sum::<usize>();
        let mut replay = Replay::new(earlier_calls, crate::tools::describe);
        let mut events: Vec<_> = last.range(start..).flat_map(|record| replay.events(record)).collect();
        events.extend(replay.finish());
        for event in &mut events {
            if let Event::Accepted { text, .. } = event {
                *text = cut_middle(text, REPLAYED_MESSAGE_BYTES);
            }
        }
        events
    }
}
