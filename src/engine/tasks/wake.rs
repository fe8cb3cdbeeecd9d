//! Sets the model going again when a task that it started has ended.
//!
//! On a terminal, the turn ends first, and a new one begins once the front end says that the user is not typing.
//! Without a terminal, the turn itself waits for the model's sub-agents, so that its answer is the final one.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::time::Instant;

use crate::engine::Engine;
use crate::engine::foreground::WorkKind;
use crate::engine::runs::RunOwner;
use crate::protocol::{Event, TaskId, WakeState};
use crate::util::text::some_of;

/// A command that ends later than this, such as a dev server that crashes, no longer wakes the model.
const COMMAND_WAKES_WITHIN: Duration = Duration::from_secs(30 * 60);
/// The most wakes that follow one message of the user's.
const MAX_WAKES: u32 = 10;

/// The tasks that the model has started since the user's last message.
#[derive(Default)]
pub struct Wakes {
    /// Those that still run. A command has the time until which its end counts.
    awaited: BTreeMap<TaskId, Option<Instant>>,
    /// Those that have ended by themselves.
    ended: Vec<TaskId>,
    /// Commands of which the model has been told that an exit would cut them off.
    pointed_out: BTreeSet<TaskId>,
    count: u32,
}

impl Wakes {
    pub fn await_agent(&mut self, id: TaskId) {
        self.awaited.insert(id, None);
    }

    pub fn await_command(&mut self, id: TaskId) {
        self.awaited.insert(id, Some(Instant::now() + COMMAND_WAKES_WITHIN));
    }

    pub fn task_ended(&mut self, id: TaskId, by_itself: bool) {
        let deadline = self.awaited.remove(&id);
        if by_itself && deadline.is_some_and(|deadline| deadline.is_none_or(|deadline| Instant::now() <= deadline)) {
            self.ended.push(id);
        }
    }

    /// Stops waiting for every task. Their results still reach the model with the user's next message.
    pub fn clear(&mut self) {
        *self = Self::default();
    }
}

impl Engine {
    pub(in crate::engine) fn wake_state(&self) -> WakeState {
        match &self.session.wakes {
            wakes if wakes.count >= MAX_WAKES => WakeState::None,
            _ if self.tasks_that_wake().next().is_some() => WakeState::Due,
            wakes if !wakes.awaited.is_empty() => WakeState::Waiting,
            _ => WakeState::None,
        }
    }

    /// Starts a turn for the results that are due, if nothing else is going on.
    pub(in crate::engine) fn wake(&mut self) {
        let is_idle = self.session.foreground.is_none() && !self.is_busy() && !self.questions.any_open();
        if is_idle && self.wake_state() == WakeState::Due {
            self.give_due_results();
            self.start_turn(None);
        }
    }

    /// Esc at the idle prompt.
    pub(in crate::engine) fn stop_waiting_for_tasks(&mut self) {
        if self.session.foreground.is_none() && self.wake_state() != WakeState::None {
            self.tell("The model will not go on by itself. It gets the tasks' results with your next message.");
        }
        self.session.wakes.clear();
    }

    /// Called when the model has stopped. Without a terminal, it gives the model what it should know before the turn
    /// ends. Returns whether the turn has to wait for a sub-agent first.
    pub(in crate::engine) fn waits_for_tasks(&mut self) -> bool {
        let Some(turn) = self.session.foreground.as_ref().filter(|turn| turn.work == WorkKind::Turn) else {
            return false;
        };
        // A check or a plan would be premature while the model's sub-agents are at work.
        let can_wake = self.has_terminal() && self.services.can_wake;
        let must_be_whole = !can_wake || turn.handle.finish_line.is_some() || turn.planning.is_some();
        if !must_be_whole || !self.session.follow_ups.is_empty() {
            return false;
        }
        match self.wake_state() {
            WakeState::None => false,
            _ if self.session.wakes.awaited.values().any(Option::is_none) => true,
            WakeState::Due => {
                self.give_due_results();
                false
            }
            WakeState::Waiting => {
                if !self.has_terminal() {
                    self.point_out_commands();
                }
                false
            }
        }
    }

    /// The tasks that have ended, and whose results the model has not seen.
    fn tasks_that_wake(&self) -> impl Iterator<Item = TaskId> {
        self.session.wakes.ended.iter().copied().filter(|id| self.session.state.tasks.unreported.contains(id))
    }

    fn give_due_results(&mut self) {
        self.outbox.push(Event::Woken { by: self.tasks_that_wake().collect() });
        self.session.wakes.ended.clear();
        self.session.wakes.count += 1;
        if self.session.wakes.count == MAX_WAKES {
            self.tell(format!(
                "The model has now gone on by itself {MAX_WAKES} times. Later results wait for your next message."
            ));
        }
        self.report_task_results(RunOwner::Foreground);
    }

    fn point_out_commands(&mut self) {
        let Wakes { awaited, pointed_out, .. } = &mut self.session.wakes;
        let new = awaited.keys().filter(|id| pointed_out.insert(**id));
        if let Some(names) = some_of(new.map(ToString::to_string).collect()) {
            let note = format!(
                "Still running in the background: {names}. steerline may exit when you stop, which ends such commands \
                 and loses their results. If you need a result, use `task` to wait for it. Otherwise give your final answer."
            );
            self.session.note(RunOwner::Foreground, note);
        }
    }
}
