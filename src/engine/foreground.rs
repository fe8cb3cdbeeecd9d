//! The one piece of work in the foreground: starting it, pausing it, cancelling it, and its end.

use tokio::time::Instant;

use super::checkpoints::Checkpoint;
use super::finish_line::FinishLine;
use super::messages::PendingMessage;
use super::runs::{RunHandle, RunOwner};
use super::{Engine, Presence};
use crate::agent::{Run, RunContext, RunRole, RunSetup};
use crate::protocol::{Activity, Call, CheckReport, Event, Mode, Outcome, Spending, StopKey, ToolStatus, TurnReport};
use crate::session::conversation::{Change, ToolResult};
use crate::session::log::{LogEvent, TurnTerms};

/// Also read after `/continue`, which adds no message of its own.
const INTERRUPTED_NOTE: &str = "The user interrupted you here, and your work was stopped. If a message from them \
    follows, do what it says. If none does, they want you to carry on.";

/// The work that runs in the foreground. There is at most one at a time.
pub struct Foreground {
    pub handle: RunHandle,
    pub work: WorkKind,
    pub phase: ForegroundPhase,
    /// The calls of the last reply.
    pub calls: Vec<Call>,
    /// Which of them have begun and not ended.
    pub running: Vec<usize>,
    /// Where a pause holds the run.
    pub held: Option<Checkpoint>,
    /// Where the run waits for the model's sub-agents, in a session without a terminal.
    pub awaits_tasks: Option<Checkpoint>,
    pub questions_asked: usize,
    /// Set for a turn that only plans, to what the user has asked for.
    pub planning: Option<String>,
    since: Instant,
}

/// The kind of work in the foreground.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WorkKind {
    Turn,
    /// `!COMMAND` or `/compact`.
    UserCommand,
    /// SessionStart or SessionEnd hooks. The user did not ask for them, so their end is not reported.
    Hooks,
}

/// Whether the foreground work still takes steers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ForegroundPhase {
    Open,
    /// The run has been told that no steer is left, and is about to end.
    Closing,
    Cancelled(Option<StopKey>),
}

impl Foreground {
    pub fn takes_steers(&self) -> bool {
        self.work == WorkKind::Turn && self.phase == ForegroundPhase::Open
    }

    /// Makes the turn read-only, and its answer a plan for `request`.
    pub fn only_plan(&mut self, request: String) {
        self.handle.workspace.guard.restrict(Mode::ReadOnly);
        self.planning = Some(request);
    }

    pub fn activity(&self) -> Activity {
        match self.phase {
            ForegroundPhase::Cancelled(_) => Activity::Stopping,
            _ if self.held.is_some() => Activity::Paused,
            _ => Activity::Working,
        }
    }

    fn check_report(&self) -> Option<CheckReport> {
        self.handle.finish_line.as_ref().map(|line| line.report(&self.handle.workspace.paths.cwd))
    }

    pub fn report(&self, outcome: Outcome, engine: &Engine) -> Event {
        let RunHandle { answer, usage, cost, .. } = &self.handle;
        let context_tokens = engine.session.state.foreground.tokens();
        let spending = Spending { context_tokens, window: engine.services.model.window_so_far(), cost: *cost };
        Event::TurnEnded(TurnReport {
            outcome,
            answer: answer.clone(),
            usage: *usage,
            spending,
            check: self.check_report(),
            elapsed: self.since.elapsed(),
            changes: self.handle.workspace.undo.summary(),
        })
    }
}

impl Engine {
    pub(super) fn start_waiting_work(&mut self) {
        if self.leaving.is_some() {
            return;
        }
        self.start_waiting_tasks();
        self.recheck_waiting_turn();
        if self.session.foreground.is_some() || self.questions.is_about_a_plan() {
            return;
        }
        if let Some(keep) = self.session.compaction.take() {
            let conversation = self.session.state.foreground.conversation.clone();
            let compact = |engine: &Self, context| engine.foreground_run(context).compact_for_user(conversation, keep);
            self.start(WorkKind::UserCommand, compact);
        } else if let Some(pending) = self.session.follow_ups.pop_front() {
            self.start_turn(Some(pending));
        } else {
            self.end_pause();
            if self.presence != Presence::Present {
                self.wake();
            }
        }
    }

    pub(super) fn start_turn(&mut self, opening: Option<PendingMessage>) {
        if opening.is_some() {
            self.session.wakes.clear();
        }
        self.log_settings();
        self.outbox.push(Event::TurnStarted);
        self.start(WorkKind::Turn, |engine, context| engine.foreground_run(context).work())
            .handle
            .inbox
            .extend(opening);
    }

    fn foreground_run(&self, context: RunContext) -> Run {
        let instructions = RunRole::Foreground.instructions(&self.services.plugins.instructions);
        Run::new(RunSetup {
            model: self.services.model.clone(),
            instructions,
            toolbox: self.services.turn_tools(),
            context,
        })
    }

    pub(super) fn start<F>(&mut self, work: WorkKind, how: impl FnOnce(&Self, RunContext) -> F) -> &mut Foreground
    where
        F: Future<Output = Outcome> + Send + 'static,
    {
        let (handle, context) = self.new_run();
        self.launch(handle.id, how(self, context));
        self.session.foreground.insert(Foreground {
            handle,
            work,
            phase: ForegroundPhase::Open,
            calls: Vec::new(),
            running: Vec::new(),
            held: None,
            awaits_tasks: None,
            questions_asked: 0,
            planning: None,
            since: Instant::now(),
        })
    }

    pub(super) fn run_shell(&mut self, command: String) {
        if self.session.foreground.is_some() {
            return self.refuse(format!("!{command}"), "A !command needs an idle conversation. Wait, or press Esc.");
        }
        let call = Call::user_command(self.session.state.outputs.next_number(), &command);
        let shell = self.services.shell.clone();
        self.start(WorkKind::UserCommand, |_, context| context.run_user_command(shell, command)).calls = vec![call];
    }

    pub(super) fn compact(&mut self, keep: Option<String>) {
        self.session.compaction = Some(keep.unwrap_or_default());
        if self.session.foreground.is_some() {
            self.tell("The conversation will be compacted before the next request.");
        }
    }

    pub(super) fn pause(&mut self) {
        if self.session.foreground.as_ref().is_some_and(|foreground| foreground.work == WorkKind::Turn) {
            self.session.is_paused = true;
            self.tell("Pausing before the next tool or request. /continue goes on.");
        } else {
            self.tell("No turn is running, so there is nothing to pause.");
        }
    }

    /// `/continue`.
    pub(super) fn continue_turn(&mut self) {
        let was_paused = self.end_pause();
        match self.session.foreground.as_mut().map(|foreground| foreground.held.take()) {
            Some(Some(checkpoint)) => self.release_checkpoint(RunOwner::Foreground, checkpoint),
            Some(None) if was_paused => self.tell("The pause is called off."),
            Some(None) => self.tell("The turn is not paused."),
            None if self.session.state.foreground.conversation.awaits_reply() => self.take_up_turn(),
            None => self.tell("There is nothing to continue."),
        }
    }

    fn take_up_turn(&mut self) {
        let TurnTerms { until, plan } = self.session.state.turn_terms.clone();
        self.start_turn(None);
        if let Some(turn) = &mut self.session.foreground {
            turn.handle.finish_line = until.map(FinishLine::new);
            if let Some(request) = plan {
                turn.only_plan(request);
            }
        }
    }

    /// Logs the running turn's terms, if the log has others.
    pub(super) fn log_turn_terms(&mut self) {
        let Some(turn) = self.session.foreground.as_ref().filter(|turn| turn.work == WorkKind::Turn) else { return };
        let terms = TurnTerms { until: turn.handle.until(), plan: turn.planning.clone() };
        if self.session.state.turn_terms != terms {
            self.session.record(RunOwner::Foreground, LogEvent::TurnTerms(terms));
        }
    }

    pub(super) fn end_pause(&mut self) -> bool {
        self.session.pause_deadline = None;
        std::mem::take(&mut self.session.is_paused)
    }

    /// Cancels now. `Interrupted` is reported only when the run has ended.
    pub(super) fn interrupt(&mut self, key: Option<StopKey>) {
        self.end_pause();
        self.session.log.hurry();
        self.session.wakes.clear();
        let Some(foreground) = &mut self.session.foreground else { return };
        foreground.handle.cancel.cancel();
        (foreground.held, foreground.awaits_tasks) = (None, None);
        if !matches!(foreground.phase, ForegroundPhase::Cancelled(_)) {
            foreground.phase = ForegroundPhase::Cancelled(key);
        }
        self.session.compaction = None;
        self.session.state.tasks.waiters.clear();
        self.cancel_run_questions();
        self.drop_all_waiting();
    }

    pub(super) fn end_foreground(&mut self, outcome: Outcome) {
        let outcome = match self.session.foreground.as_ref().map(|foreground| foreground.phase) {
            // What waits now was sent after the cancel, and is meant for the next turn.
            Some(ForegroundPhase::Cancelled(key)) => Outcome::Interrupted(key),
            _ if outcome == Outcome::Done => outcome,
            _ => {
                self.session.wakes.clear();
                self.session.compaction = None;
                self.cancel_run_questions();
                self.drop_all_waiting();
                outcome
            }
        };
        let unfinished =
            ToolResult::new(ToolStatus::Interrupted, "Interrupted: the turn was stopped, and this call did not run.");
        self.log_turn_terms();
        let Some(foreground) = self.take_foreground(&unfinished) else { return };
        let is_interrupted = matches!(outcome, Outcome::Interrupted(_));
        if is_interrupted {
            self.session.log.hurry();
        }
        if foreground.work == WorkKind::Turn {
            self.close_open_calls(unfinished);
            if is_interrupted && foreground.handle.has_begun {
                self.session.note(RunOwner::Foreground, INTERRUPTED_NOTE);
            }
            if let Some(report) = foreground.check_report() {
                self.session.record(RunOwner::Foreground, LogEvent::Checked(report));
            }
            self.session.record(RunOwner::Foreground, LogEvent::TurnEnded(outcome.clone()));
        }
        let plan = foreground.planning.clone().filter(|_| outcome == Outcome::Done);
        if foreground.work != WorkKind::Hooks || outcome != Outcome::Done {
            self.outbox.push(foreground.report(outcome, self));
        }
        if let Some(request) = plan {
            self.offer_plan(request, foreground.handle.answer);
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

    /// The call at this index of the last reply, if the run is in the foreground.
    pub(super) fn foreground_call(&self, owner: RunOwner, index: usize) -> Option<&Call> {
        self.session.foreground.as_ref().filter(|_| owner == RunOwner::Foreground)?.calls.get(index)
    }

    pub(super) fn close_open_calls(&mut self, result: ToolResult) {
        if self.session.state.foreground.conversation.has_open_calls() {
            self.session.record(RunOwner::Foreground, Change::Closed(result));
        }
    }
}
