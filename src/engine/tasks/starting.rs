//! The three ways that a task begins: a new sub-agent, a moved turn, and an adopted process.

use std::sync::Arc;

use super::{ActiveTask, AgentTask, TaskIsolation, TaskWork, now};
use crate::agent::plugin::NamedAgent;
use crate::agent::{Run, RunContext, RunId, RunRole, RunSetup};
use crate::engine::Engine;
use crate::engine::finish_line::FinishLine;
use crate::engine::messages::MessageRoute;
use crate::engine::runs::RunOwner;
use crate::engine::slow_command::OnCancel;
use crate::protocol::slash::{Assignment, TaskOptions};
use crate::protocol::{Event, Mode, Outcome, TaskId, ToolView};
use crate::session::conversation::{ToolResult, UserKind, UserMessage};
use crate::session::log::{LogEvent, TaskKind, TaskOrigin};
use crate::tools::BackgroundJob;
use crate::util::text::one_line;

const DESCRIPTION_CHARS: usize = 70;
const NO_TURN_TO_MOVE: &str = "No turn is running, so there is none to move. /bg PROMPT starts a new task.";

/// What a sub-agent's run is made from.
pub struct AgentSetup {
    pub agent: Option<NamedAgent>,
    /// The widest mode that it may run in, if that is not simply the current one.
    pub mode: Option<Mode>,
    /// The command of its finish line.
    pub until: Option<String>,
    /// The name of its copy of the workspace, if it is isolated.
    pub copy: Option<String>,
}

impl Engine {
    /// `/background`.
    pub(in crate::engine) fn background(&mut self, assignment: Option<Assignment>) {
        let Some(Assignment { options, prompt }) = assignment else { return self.move_to_background() };
        let typed = format!("/bg {options}{prompt}");
        self.compose(prompt, typed.clone(), move |engine, composed| {
            match composed.and_then(|message| engine.start_agent(message, &options, true)) {
                Ok(_) => engine.after_starting_tasks(),
                Err(reason) => engine.refuse(typed, reason),
            }
        });
    }

    /// Follows the start of the user's tasks. Later commands wait until their copies have been made, so that what those
    /// commands change doesn't show there.
    pub(in crate::engine) fn after_starting_tasks(&mut self) {
        match self.session.state.tasks.copies_made() {
            Some(copies) => self.after(copies, OnCancel::Abandon, |engine, ()| engine.warn_if_much_is_blocked()),
            None => self.warn_if_much_is_blocked(),
        }
    }

    fn warn_if_much_is_blocked(&mut self) {
        let guard = self.session.workspace.guard.clone();
        self.after_blocking(
            move || guard.much_would_ask().then(|| guard.mode()),
            OnCancel::Finish,
            |engine, mode| {
                if let Some(mode) = mode {
                    engine.tell(format!(
                        "A task can't ask, so in {mode} mode its commands or edits will be blocked. \
                         /allow ID asks you about them."
                    ));
                }
            },
        );
    }

    pub(in crate::engine) fn start_agent(
        &mut self,
        message: UserMessage,
        options: &TaskOptions,
        by_user: bool,
    ) -> Result<TaskId, String> {
        let agent = options
            .agent
            .as_deref()
            .filter(|name| !name.trim().is_empty())
            .map(|name| self.named_agent(name))
            .transpose()?;
        // A task that the model starts gets no more freedom than the turn that starts it.
        let turn = self.session.foreground.as_ref().filter(|_| !by_user);
        let mode = turn.map_or(&self.session.workspace, |turn| &turn.handle.workspace).guard.mode();
        let is_isolated = options.isolated
            || self.services.config.tasks.isolated
            || agent.as_ref().is_some_and(|agent| agent.is_isolated);
        let copy = is_isolated.then(|| format!("{}-{}", self.session.log.id, self.session.state.tasks.next_id()));
        let origin = TaskOrigin {
            copy: copy.clone(),
            kind: TaskKind::Agent,
            agent: agent.as_ref().map(|agent| agent.name.clone()),
            mode,
            until: options.until.clone(),
        };
        let mut task = self.new_agent(AgentSetup { agent, mode: Some(mode), until: options.until.clone(), copy });
        let description = message.as_typed().to_owned();
        task.handle.inbox.push_back(self.pending_message(message, MessageRoute::Task { by_user }));
        task.handle.workspace.undo.become_task(self.session.state.tasks.next_id(), by_user);
        let id = self.add_task(&description, origin, task.into());
        if by_user {
            self.outbox
                .push(Event::TaskStarted { id, description: self.session.state.tasks.all[&id].description.clone() });
        } else {
            self.session.wakes.await_agent(id);
        }
        Ok(id)
    }

    pub(super) fn new_agent(&mut self, AgentSetup { agent, mode, until, copy }: AgentSetup) -> AgentTask {
        let agent = agent.as_ref();
        let model = match agent.and_then(|agent| agent.model.as_deref()).map(|name| self.services.resolve(name)) {
            Some(Ok(model)) => model,
            Some(Err(reason)) => {
                self.warn(format!(
                    "The agent's own model can't be used, so it runs on {}. {reason}",
                    self.services.model.name()
                ));
                self.services.model.clone()
            }
            None => self.services.model.clone(),
        };
        let (mut handle, context) = self.new_run();
        handle.finish_line = until.map(FinishLine::new);
        mode.into_iter().for_each(|mode| handle.workspace.guard.restrict(mode));
        handle.workspace.guard.become_task();
        let context = RunContext {
            read_tracker: Arc::default(),
            agent: agent.map(|agent| agent.name.clone()),
            attended: false,
            ..context
        };
        let instructions = RunRole::Task(agent).instructions(&self.services.plugins.instructions);
        let setup = RunSetup { model, instructions, toolbox: self.services.task_tools(agent), context };
        let max_rounds =
            agent.and_then(|agent| agent.max_rounds).unwrap_or(self.services.config.tasks.max_rounds.get());
        let isolation = copy.map(|name| TaskIsolation::begin(name, &handle));
        AgentTask { handle, max_rounds, unstarted: Some(setup), isolation, files_in_copy: None }
    }

    pub(super) fn named_agent(&self, name: &str) -> Result<NamedAgent, String> {
        let agents = &self.services.plugins.agents;
        agents.iter().find(|agent| agent.name.eq_ignore_ascii_case(name.trim())).cloned().ok_or_else(|| {
            match agents.iter().map(|agent| agent.name.as_str()).collect::<Vec<_>>().join(", ") {
                names if names.is_empty() => format!("There is no agent `{name}`: no named agents are set up."),
                names => format!("There is no agent `{name}`. The agents are: {names}."),
            }
        })
    }

    pub(in crate::engine) fn start_waiting_tasks(&mut self) {
        let tasks = &self.session.state.tasks;
        let at_work = tasks.agents().filter(|(_, agent)| agent.unstarted.is_none()).count();
        let free = self.services.config.tasks.max_running.get().saturating_sub(at_work);
        for id in tasks.unstarted().take(free).collect::<Vec<_>>() {
            self.launch_task(id);
        }
    }

    /// It does nothing unless the task is waiting its turn.
    pub(super) fn launch_task(&mut self, id: TaskId) {
        let Some(agent) = self.session.state.tasks.agent(id) else { return };
        match (agent.handle.id, agent.unstarted.take(), agent.isolation.clone()) {
            (run, Some(setup), Some(isolation)) => self.launch(run, isolation.work(setup)),
            (run, Some(setup), None) => self.launch(run, Run::new(setup).work()),
            (_, None, _) => {}
        }
    }

    /// Ctrl+B. The task gets a copy of the conversation, and the run carries on undisturbed.
    pub(in crate::engine) fn move_to_background(&mut self) {
        match &self.session.foreground {
            Some(foreground) if foreground.takes_steers() => {}
            Some(_) => return self.tell("Only a running turn can move to the background."),
            None => return self.list(NO_TURN_TO_MOVE),
        }
        let id = self.session.state.tasks.next_id();
        let moved = ToolResult::done(format!("Moved to {id}, where this call goes on."))
            .shown_as(ToolView::Summary(format!("moved to {id}")));
        let Some(mut foreground) = self.take_foreground(&moved) else { return };
        let entries =
            self.session.state.foreground.conversation.entries().iter().filter_map(|entry| entry.user_message());
        let user_message = entries.chain(foreground.handle.inbox.iter().map(|pending| &pending.message));
        let prompt = user_message.rev().find(|message| message.kind == UserKind::Prompt);
        let description = prompt.map_or("the moved turn", UserMessage::as_typed).to_owned();

        self.outbox.push(foreground.report(Outcome::Moved(id), self));
        let held = foreground.held.take().or(foreground.awaits_tasks.take());
        foreground.handle.workspace.guard.become_task();
        foreground.handle.workspace.undo.become_task(id, true);
        let max_rounds = foreground.handle.rounds.saturating_add(self.services.config.tasks.max_rounds.get());
        let max_rounds = self.services.limits.max_rounds.unwrap_or(max_rounds);
        let origin = TaskOrigin {
            kind: TaskKind::Moved,
            agent: None,
            until: foreground.handle.until(),
            copy: None,
            mode: foreground.handle.workspace.guard.mode(),
        };
        self.add_task(
            &description,
            origin,
            AgentTask { handle: foreground.handle, max_rounds, unstarted: None, isolation: None, files_in_copy: None }
                .into(),
        );
        self.session.wakes.clear();
        if let Some(task) = self.session.state.tasks.all.get_mut(&id) {
            task.activity.begin_calls(foreground.calls.into_iter());
        }

        self.session.read_tracker = Arc::new(self.session.read_tracker.fork());
        self.close_open_calls(moved);
        self.session.note(
            RunOwner::Foreground,
            format!(
                "The user moved the work above to background task {id}. Do not redo it: its result will reach you."
            ),
        );
        self.session.record(RunOwner::Foreground, LogEvent::TurnEnded(Outcome::Moved(id)));
        self.end_pause();
        self.block_run_questions(id);
        self.session.state.tasks.block_waiters();
        if let Some(checkpoint) = held {
            self.release_checkpoint(RunOwner::Task(id), checkpoint);
        }
    }

    pub(in crate::engine) fn adopt(
        &mut self,
        owner: RunOwner,
        BackgroundJob { description, output, notices, stop, ended, is_intended }: BackgroundJob,
    ) -> TaskId {
        let run = RunId(self.next_id());
        if let Some(mut notices) = notices {
            let reports = self.reports.clone();
            tokio::spawn(async move {
                while let Some(text) = notices.recv().await {
                    reports.send((run, crate::agent::RunReport::TaskNotice(text))).ok();
                }
            });
        }
        let isolation = owner.task().and_then(|id| self.session.state.tasks.agent(id)?.isolation.as_ref());
        let ended = match isolation {
            Some(isolation) => isolation.tie(ended, stop.clone()),
            None => ended,
        };
        self.launch(run, async { ended.await.map_or_else(Outcome::Failed, |()| Outcome::Done) });
        let origin = TaskOrigin {
            kind: TaskKind::Command,
            agent: None,
            until: None,
            copy: None,
            mode: self.session.workspace.guard.mode(),
        };
        let id = self.add_task(&description, origin, ActiveTask { run, cancel: stop, work: TaskWork::Process(output) });
        if owner == RunOwner::Foreground && is_intended {
            self.session.wakes.await_command(id);
        }
        id
    }

    fn add_task(&mut self, description: &str, origin: TaskOrigin, task: ActiveTask) -> TaskId {
        let (id, description) = (self.session.state.tasks.next_id(), one_line(description, DESCRIPTION_CHARS));
        self.log_settings();
        self.session.record(RunOwner::Task(id), LogEvent::TaskStarted { description, at: now(), origin: Some(origin) });
        self.session.state.tasks.active.insert(id, task);
        id
    }
}

impl From<AgentTask> for ActiveTask {
    fn from(agent: AgentTask) -> Self {
        Self { run: agent.handle.id, cancel: agent.handle.cancel.clone(), work: TaskWork::Agent(Box::new(agent)) }
    }
}
