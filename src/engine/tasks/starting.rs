//! The three ways that a task begins: a new sub-agent, a moved turn, and an adopted process.

use std::sync::Arc;

use super::{State, Task, now};
use crate::agent::plugin::NamedAgent;
use crate::agent::{Role, Run, RunId, Surroundings};
use crate::conversation::{ToolResult, UserKind, UserMessage};
use crate::disk::blocking;
use crate::engine::Engine;
use crate::engine::messages::Route;
use crate::engine::runs::Home;
use crate::protocol::{Event, Outcome, TaskId, ToolView};
use crate::slash::Assignment;
use crate::store::sessions::Fact;
use crate::text::one_line;
use crate::tools::Job;

const DESCRIPTION_CHARS: usize = 70;
const USAGE: &str = "Usage: /background [--agent NAME] PROMPT. During a turn, /background alone moves that turn.";

impl Engine {
    /// `/background`.
    pub(in crate::engine) async fn background(&mut self, assignment: Option<Assignment>) {
        let Some(Assignment { agent, prompt }) = assignment else { return self.move_to_background() };
        match self.compose(&prompt).await.and_then(|message| self.start_agent(message, agent.as_deref(), true)) {
            Ok(_) => self.warn_if_much_is_blocked().await,
            Err(reason) => {
                let option = agent.map(|name| format!("--agent {name} ")).unwrap_or_default();
                self.refuse(format!("/bg {option}{prompt}"), reason);
            }
        }
    }

    pub(super) async fn warn_if_much_is_blocked(&mut self) {
        let guard = self.kit.guard.clone();
        if blocking(move || guard.much_would_ask()).await {
            let mode = self.kit.guard.mode();
            self.tell(format!(
                "A task can't ask, so in {mode} mode its commands or edits will be blocked. /tasks ID shows which."
            ));
        }
    }

    pub(super) fn start_agent(
        &mut self,
        message: UserMessage,
        agent: Option<&str>,
        by_user: bool,
    ) -> Result<TaskId, String> {
        let agent = agent.filter(|name| !name.trim().is_empty()).map(|name| self.named_agent(name)).transpose()?;
        let agent = agent.as_ref();
        let model = match agent.and_then(|agent| agent.model.as_deref()).map(|name| self.kit.resolve(name)) {
            Some(Ok(model)) => model,
            Some(Err(reason)) => {
                self.warn(format!(
                    "The agent's own model can't be used, so it runs on {}. {reason}",
                    self.kit.model.name()
                ));
                self.kit.model.clone()
            }
            None => self.kit.model.clone(),
        };
        let (mut live, around) = self.new_run();
        let around = Surroundings {
            guard: Arc::new(self.kit.guard.fork()),
            seen: Arc::default(),
            agent: agent.map(|agent| agent.name.clone()),
            attended: false,
            ..around
        };
        let run = Run::new(
            model,
            Role::Task(agent).system(&self.kit.plugins.instructions),
            self.kit.task_tools(agent),
            around,
        );
        let (run_id, description) = (live.id, message.as_typed().to_owned());
        live.inbox.push_back(self.letter(message, Route::Task { by_user }));
        let state = State::Agent { live, thread: Box::default(), unstarted: Some(Box::new(run)) };
        let max_rounds = agent.and_then(|agent| agent.max_rounds).unwrap_or(self.kit.config.tasks.max_rounds.get());
        let (id, task) = self.add_task(run_id, &description, state);
        task.max_rounds = Some(max_rounds);
        let description = task.description.clone();
        self.session.tasks.in_line.push_back(id);
        if by_user {
            self.outbox.push(Event::TaskStarted { id, description });
        }
        Ok(id)
    }

    fn named_agent(&self, name: &str) -> Result<NamedAgent, String> {
        let agents = &self.kit.plugins.agents;
        agents.iter().find(|agent| agent.name.eq_ignore_ascii_case(name.trim())).cloned().ok_or_else(|| {
            match agents.iter().map(|agent| agent.name.as_str()).collect::<Vec<_>>().join(", ") {
                names if names.is_empty() => format!("There is no agent `{name}`: no named agents are set up."),
                names => format!("There is no agent `{name}`. The agents are: {names}."),
            }
        })
    }

    pub(in crate::engine) fn start_waiting_tasks(&mut self) {
        while let Some(&id) = self.session.tasks.in_line.front() {
            let tasks = &mut self.session.tasks;
            if tasks.at_work.len() >= self.kit.config.tasks.max_running.get() {
                return;
            }
            tasks.in_line.pop_front();
            tasks.at_work.insert(id);
            if let Some(State::Agent { live, unstarted, .. }) = tasks.get_mut(id).map(|task| &mut task.state)
                && let (id, Some(run)) = (live.id, unstarted.take())
            {
                self.launch(id, run.work());
            }
        }
    }

    /// Ctrl+B. The conversation forks, and the run carries on without noticing.
    pub(in crate::engine) fn move_to_background(&mut self) {
        match &self.session.foreground {
            Some(foreground) if foreground.takes_steers() => {}
            Some(_) => return self.tell("Only a running turn can move to the background."),
            None => return self.list(USAGE),
        }
        let id = self.session.tasks.next_id();
        let moved = ToolResult::done(format!("Moved to {id}, where this call goes on."))
            .shown_as(ToolView::Summary(format!("moved to {id}")));
        let Some(mut foreground) = self.take_foreground(&moved) else { return };
        let thread = Box::new(self.session.thread.clone());
        let entries = thread.conversation.entries().iter().filter_map(|entry| entry.spoken());
        let spoken = entries.chain(foreground.live.inbox.iter().map(|letter| &letter.message));
        let prompt = spoken.rev().find(|message| message.kind == UserKind::Prompt);
        let description = prompt.map_or("the moved turn", UserMessage::as_typed).to_owned();

        self.outbox.push(foreground.report(Outcome::Moved(id)));
        let (held, run) = (foreground.held.take(), foreground.live.id);
        let max_rounds = foreground.live.rounds.saturating_add(self.kit.config.tasks.max_rounds.get());
        let max_rounds = self.kit.limits.max_rounds.unwrap_or(max_rounds);
        let (_, task) =
            self.add_task(run, &description, State::Agent { live: foreground.live, thread, unstarted: None });
        task.max_rounds = Some(max_rounds);
        task.activity.begin_calls(foreground.calls.into_iter());
        self.session.tasks.at_work.insert(id);

        self.session.seen = Arc::new(self.session.seen.fork());
        self.close_open_calls(moved);
        self.session.note(
            Home::Foreground,
            format!(
                "The user moved the work above to background task {id}. Do not redo it: its result will reach you."
            ),
        );
        self.session.journal.note(None, Fact::TurnEnded(Outcome::Moved(id)));
        self.end_pause();
        self.block_run_questions();
        self.session.tasks.block_waiters();
        if let Some(boundary) = held {
            self.pass(Home::Task(id), boundary);
        }
    }

    pub(in crate::engine) fn adopt(&mut self, Job { description, output, stop, ended }: Job) -> TaskId {
        let run = RunId(self.next_id());
        self.launch(run, async { ended.await.map_or_else(Outcome::Failed, |()| Outcome::Done) });
        let (id, _) = self.add_task(run, &description, State::Process { output, stop });
        if self.leaving.is_some() {
            self.stop_task(id);
        }
        id
    }

    fn add_task(&mut self, run: RunId, description: &str, state: State) -> (TaskId, &mut Task) {
        let (id, description, at) = (self.session.tasks.next_id(), one_line(description, DESCRIPTION_CHARS), now());
        self.session.journal.note(Some(id), Fact::TaskStarted { description: description.clone(), at });
        self.session.tasks.by_run.insert(run, id);
        (id, self.session.tasks.all.entry(id).or_insert(Task::new(description, at, state)))
    }
}
