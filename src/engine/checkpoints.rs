//! The checkpoints at which a run asks the engine whether to go on. There, a pause holds it, a limit ends it, and
//! waiting messages join it.

use tokio::sync::oneshot;

use super::Engine;
use super::foreground::ForegroundPhase;
use super::messages::{MessageRoute, PendingMessage};
use super::runs::RunOwner;
use crate::agent::{MessageId, NextStep, Round};
use crate::protocol::Event;
use crate::session::conversation::Change;

/// A run that waits for the engine's answer before it goes on.
pub enum Checkpoint {
    BeforeRequest(oneshot::Sender<NextStep>),
    BeforeTool(oneshot::Sender<()>),
}

impl Engine {
    pub(super) fn on_checkpoint(&mut self, owner: RunOwner, checkpoint: Checkpoint) {
        let has_stopped = owner == RunOwner::Foreground
            && matches!(checkpoint, Checkpoint::BeforeRequest(_))
            && !self.has_more_to_do(owner);
        if has_stopped
            && self.waits_for_tasks()
            && let Some(foreground) = &mut self.session.foreground
        {
            foreground.awaits_tasks = Some(checkpoint);
            return;
        }
        let has_check = self.session.run_at(owner).is_some_and(|(handle, _)| handle.finish_line.is_some());
        let goes_on = has_check || matches!(checkpoint, Checkpoint::BeforeTool(_)) || self.has_more_to_do(owner);
        let is_held = owner == RunOwner::Foreground && goes_on && self.holds_turn();
        match &mut self.session.foreground {
            Some(foreground) if is_held => {
                foreground.held = Some(checkpoint);
            }
            _ => self.release_checkpoint(owner, checkpoint),
        }
    }

    /// The turn waits during a pause, and while the user is asked about leaving it.
    fn holds_turn(&self) -> bool {
        self.session.is_paused || self.questions.is_about_leaving()
    }

    /// Lets the turn go on once nothing holds it. A slow command may be about to ask again, as `/resume` does.
    pub(super) fn release_held_turn(&mut self) {
        let is_free = !self.holds_turn() && self.slow_command.is_none();
        if let Some(checkpoint) = self.session.foreground.as_mut().and_then(|work| work.held.take_if(|_| is_free)) {
            self.release_checkpoint(RunOwner::Foreground, checkpoint);
        }
    }

    /// Looks again at a turn that waits for its sub-agents, since anything may have ended the wait.
    pub(super) fn recheck_waiting_turn(&mut self) {
        if let Some(checkpoint) = self.session.foreground.as_mut().and_then(|foreground| foreground.awaits_tasks.take())
        {
            self.on_checkpoint(RunOwner::Foreground, checkpoint);
        }
    }

    pub(super) fn release_checkpoint(&mut self, owner: RunOwner, checkpoint: Checkpoint) {
        // A run that no longer listens has been cancelled, and its end is on the way.
        match checkpoint {
            Checkpoint::BeforeTool(gate) => drop(gate.send(())),
            Checkpoint::BeforeRequest(answer) => drop(answer.send(self.next_for(owner))),
        }
    }

    fn has_more_to_do(&mut self, owner: RunOwner) -> bool {
        self.session
            .run_at(owner)
            .is_some_and(|(handle, tracked)| !handle.inbox.is_empty() || tracked.conversation.awaits_reply())
    }

    /// If a run asks for more work and its queue is empty, the turn is closed in this same step. A later message then
    /// starts the next turn, instead of waiting for a run that will never ask again.
    fn next_for(&mut self, owner: RunOwner) -> NextStep {
        let has_more_to_do = self.has_more_to_do(owner);
        if let Some(step) =
            self.next_for_finish_line(owner, has_more_to_do).or((!has_more_to_do).then_some(NextStep::Done))
        {
            if let (NextStep::Done, RunOwner::Foreground, Some(foreground)) =
                (&step, owner, &mut self.session.foreground)
            {
                foreground.phase = ForegroundPhase::Closing;
            }
            return step;
        }
        if let Some(reason) = self.limit_reached(owner) {
            return NextStep::Limited(reason);
        }
        if let Some(pending) = self.session.run_at(owner).and_then(|(handle, _)| handle.inbox.front()) {
            let is_from_a_person = pending.route != MessageRoute::Task { by_user: false };
            let text = is_from_a_person.then(|| pending.message.text.clone());
            return NextStep::Message { message_id: pending.message_id, text, is_steer: pending.is_steer() };
        }
        self.report_task_results(owner);
        self.announce_finish_line(owner);
        if owner == RunOwner::Foreground {
            self.log_turn_terms();
        }
        let compact = self.session.compaction.take_if(|_| owner == RunOwner::Foreground);
        let Some((handle, tracked)) = self.session.run_at(owner) else { return NextStep::Done };
        handle.has_begun = true;
        NextStep::Round(Round { conversation: tracked.conversation.clone(), tokens: tracked.tokens(), compact })
    }

    fn limit_reached(&mut self, owner: RunOwner) -> Option<String> {
        if let Some(limit) = self.services.limits.max_cost.filter(|limit| self.spent >= *limit) {
            return Some(format!("Stopped by --max-cost: ${:.4} spent, of ${limit}.", self.spent));
        }
        let (limit, setting) = match owner {
            RunOwner::Foreground => (self.services.limits.max_rounds?, "--max-rounds"),
            RunOwner::Task(id) => (self.session.state.tasks.agent(id)?.max_rounds, "the task's round limit"),
        };
        let rounds = self.session.run_at(owner)?.0.rounds;
        (rounds >= limit)
            .then(|| format!("Stopped by {setting} after {}.", crate::util::text::count(rounds as usize, "round")))
    }

    pub(super) fn deliver(&mut self, owner: RunOwner, message_id: MessageId, context: Vec<String>) {
        let Some(PendingMessage { message, route, .. }) = self.take_pending(owner, message_id) else { return };
        if let (RunOwner::Foreground, MessageRoute::Waited(delivery)) = (owner, route) {
            self.outbox.push(Event::Delivered { text: message.as_typed().into(), delivery });
        }
        // Task results go first, so that the user's message is the last thing that the model reads.
        self.report_task_results(owner);
        self.report_running_tasks(owner);
        if let Some((handle, _)) = self.session.run_at(owner) {
            handle.workspace.undo.name_run(message.as_typed());
        }
        self.session.record(owner, Change::User(message));
        context.into_iter().for_each(|text| self.session.note(owner, text));
    }

    /// `None` where the user has dropped the message meanwhile.
    pub(super) fn take_pending(&mut self, owner: RunOwner, message_id: MessageId) -> Option<PendingMessage> {
        let pending = self.session.run_at(owner)?.0.inbox.pop_front_if(|pending| pending.message_id == message_id)?;
        self.log_no_longer_waiting(message_id);
        Some(pending)
    }
}
