//! The one piece of work in the foreground: starting it, pausing it, cancelling it, and its end.

use tokio::time::Instant;

use super::Engine;
use super::boundary::Boundary;
use super::messages::Letter;
use super::runs::{Home, Live};
use crate::agent::{Role, Run};
use crate::conversation::{Change, ToolResult};
use crate::protocol::{Activity, Call, Event, Outcome, StopKey, ToolStatus, TurnReport};
use crate::store::sessions::Fact;

/// Also read after `/continue`, which adds no message of its own.
const INTERRUPTED_NOTE: &str = "The user interrupted you here, and your work was stopped. If a message from them \
    follows, do what it says. If none does, they want you to carry on.";

pub struct Foreground {
    pub live: Live,
    pub work: Work,
    pub phase: Phase,
    /// The calls of the last reply.
    pub calls: Vec<Call>,
    /// Which of them have begun and not ended.
    pub running: Vec<usize>,
    /// Where a pause holds the run.
    pub held: Option<Boundary>,
    pub questions_asked: usize,
    since: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    Turn,
    /// `!COMMAND` or `/compact`.
    Errand,
    /// Nobody asked for it, so its end is not worth an event.
    Hooks,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Open,
    /// It has been told that no steer is left.
    Closing,
    Cancelled(Option<StopKey>),
}

impl Foreground {
    pub fn takes_steers(&self) -> bool {
        self.work == Work::Turn && self.phase == Phase::Open
    }

    pub fn activity(&self) -> Activity {
        match self.phase {
            Phase::Cancelled(_) => Activity::Stopping,
            _ if self.held.is_some() => Activity::Paused,
            _ => Activity::Working,
        }
    }

    pub fn report(&self, outcome: Outcome) -> Event {
        let Live { answer, usage, .. } = &self.live;
        Event::TurnEnded(TurnReport { outcome, answer: answer.clone(), usage: *usage, elapsed: self.since.elapsed() })
    }
}

impl Engine {
    pub(super) fn start_waiting_work(&mut self) {
        if self.leaving.is_some() {
            return;
        }
        self.start_waiting_tasks();
        if self.session.foreground.is_some() {
            return;
        }
        if let Some(keep) = self.session.compaction.take() {
            let conversation = self.session.thread.conversation.clone();
            self.start(Work::Errand, |run| run.compact_for_user(conversation, keep));
        } else if let Some(letter) = self.session.follow_ups.pop_front() {
            self.start_turn(Some(letter));
        } else {
            self.end_pause();
        }
    }

    pub(super) fn start_turn(&mut self, opening: Option<Letter>) {
        self.outbox.push(Event::TurnStarted);
        self.start(Work::Turn, Run::work).live.inbox.extend(opening);
    }

    pub(super) fn start<F>(&mut self, work: Work, how: impl FnOnce(Run) -> F) -> &mut Foreground
    where
        F: Future<Output = Outcome> + Send + 'static,
    {
        let (live, around) = self.new_run();
        let system = Role::Foreground.system(&self.kit.plugins.instructions);
        self.launch(live.id, how(Run::new(self.kit.model.clone(), system, self.kit.turn_tools(), around)));
        self.session.foreground.insert(Foreground {
            live,
            work,
            phase: Phase::Open,
            calls: Vec::new(),
            running: Vec::new(),
            held: None,
            questions_asked: 0,
            since: Instant::now(),
        })
    }

    pub(super) fn run_shell(&mut self, command: String) {
        if self.session.foreground.is_some() {
            return self.refuse(format!("!{command}"), "A !command needs an idle conversation. Wait, or press Esc.");
        }
        let call = Call {
            number: self.session.outputs.next_number(),
            tool: Call::USERS_SHELL.into(),
            subject: command.clone(),
        };
        let shell = self.kit.shell.clone();
        self.start(Work::Errand, |run| run.run_for_user(shell, command)).calls = vec![call];
    }

    pub(super) fn compact(&mut self, keep: Option<String>) {
        self.session.compaction = Some(keep.unwrap_or_default());
        if self.session.foreground.is_some() {
            self.tell("The conversation will be compacted before the next request.");
        }
    }

    pub(super) fn pause(&mut self) {
        if self.session.foreground.as_ref().is_some_and(|foreground| foreground.work == Work::Turn) {
            self.session.is_paused = true;
            self.tell("Pausing before the next tool or request. /continue goes on.");
        } else {
            self.tell("No turn is running, so there is nothing to pause.");
        }
    }

    /// `/continue`.
    pub(super) fn go_on(&mut self) {
        let was_paused = self.end_pause();
        match self.session.foreground.as_mut().map(|foreground| foreground.held.take()) {
            Some(Some(boundary)) => self.pass(Home::Foreground, boundary),
            Some(None) if was_paused => self.tell("The pause is called off."),
            Some(None) => self.tell("The turn is not paused."),
            None if self.session.thread.conversation.awaits_reply() => self.start_turn(None),
            None => self.tell("There is nothing to continue."),
        }
    }

    pub(super) fn end_pause(&mut self) -> bool {
        self.session.pause_deadline = None;
        std::mem::take(&mut self.session.is_paused)
    }

    /// Cancels now. `Interrupted` is reported only when the run has ended.
    pub(super) fn interrupt(&mut self, key: Option<StopKey>) {
        self.end_pause();
        let Some(foreground) = &mut self.session.foreground else { return };
        foreground.live.cancel.cancel();
        foreground.held = None;
        if !matches!(foreground.phase, Phase::Cancelled(_)) {
            foreground.phase = Phase::Cancelled(key);
        }
        self.session.compaction = None;
        self.session.tasks.waiters.clear();
        self.cancel_run_questions();
        self.drop_all_waiting();
    }

    pub(super) fn end_foreground(&mut self, outcome: Outcome) {
        let outcome = match self.session.foreground.as_ref().map(|foreground| foreground.phase) {
            // What waits now was sent after the cancel, and is meant for the next turn.
            Some(Phase::Cancelled(key)) => Outcome::Interrupted(key),
            _ if outcome == Outcome::Done => outcome,
            _ => {
                self.session.compaction = None;
                self.cancel_run_questions();
                self.drop_all_waiting();
                outcome
            }
        };
        let unfinished =
            ToolResult::new(ToolStatus::Interrupted, "Interrupted: the turn was stopped, and this call did not run.");
        let Some(foreground) = self.take_foreground(&unfinished) else { return };
        let is_interrupted = matches!(outcome, Outcome::Interrupted(_));
        if foreground.work == Work::Turn {
            self.close_open_calls(unfinished);
            if is_interrupted && foreground.live.has_begun {
                self.session.note(Home::Foreground, INTERRUPTED_NOTE);
            }
            self.session.journal.note(None, Fact::TurnEnded(outcome.clone()));
        }
        if foreground.work != Work::Hooks || outcome != Outcome::Done {
            self.outbox.push(foreground.report(outcome));
        }
        if is_interrupted && self.leaving.is_none() {
            self.name_running_tasks();
        }
    }

    /// Ends the lines of its running calls too, with `result`.
    pub(super) fn take_foreground(&mut self, result: &ToolResult) -> Option<Foreground> {
        let foreground = self.session.foreground.take()?;
        for call in foreground.running.iter().filter_map(|index| foreground.calls.get(*index)) {
            self.outbox.push(Event::ToolEnded { call: call.clone(), status: result.status, view: result.shown() });
        }
        Some(foreground)
    }

    pub(super) fn close_open_calls(&mut self, result: ToolResult) {
        if self.session.thread.conversation.has_open_calls() {
            self.session.record(Home::Foreground, Change::Closed(result));
        }
    }
}
