//! Messages to a task: they steer one that is running, and set one that has ended going again.

use super::starting::AgentSetup;
use crate::engine::Engine;
use crate::engine::messages::{MessageRoute, PendingMessage, QUEUE_LIMIT};
use crate::engine::runs::RunOwner;
use crate::protocol::slash::TaskMessage;
use crate::protocol::{Delivery, Event, Origin, TaskId};
use crate::session::conversation::{UserKind, UserMessage};
use crate::session::log::{LogEvent, TaskKind};

impl Engine {
    /// `/tell`.
    pub(in crate::engine) fn tell_command(&mut self, TaskMessage { task, text }: TaskMessage) {
        let typed = format!("/tell {task} {text}");
        self.compose(text, typed.clone(), move |engine, composed| {
            if let Err(reason) = composed.and_then(|message| engine.tell_task_for_user(&task, message, Origin::User)) {
                engine.refuse(typed, reason);
            }
        });
    }

    pub(in crate::engine) fn tell_task_for_user(
        &mut self,
        task: &str,
        message: UserMessage,
        origin: Origin,
    ) -> Result<(), String> {
        let (id, text) = (self.session.state.tasks.find(task)?, message.as_typed().to_owned());
        let is_resumed = self.tell_task(id, message, MessageRoute::Waited(Delivery::Steer))?;
        self.outbox.push(Event::TaskTold { id, text, origin, is_resumed });
        Ok(())
    }

    /// Returns whether the task had ended, and is now running again.
    pub(super) fn tell_task(&mut self, id: TaskId, message: UserMessage, route: MessageRoute) -> Result<bool, String> {
        if message.text.trim().is_empty() {
            return Err("The message is empty.".into());
        }
        let tasks = &mut self.session.state.tasks;
        let is_running = tasks.active.contains_key(&id);
        match tasks.active.get(&id).map(|task| task.cancel.is_cancelled()) {
            Some(true) => return Err(format!("{id} is being stopped.")),
            Some(false) if tasks.agent(id).is_none() => return Err(not_an_agent(id)),
            Some(false) => {}
            None => self.resume_task(id)?,
        }
        if self.session.state.tasks.agent(id).is_some_and(|agent| agent.handle.inbox.len() >= QUEUE_LIMIT) {
            return Err(format!("{id} already has {QUEUE_LIMIT} messages waiting."));
        }
        let mut pending = self.pending_message(message, route);
        if is_running && pending.is_steer() {
            pending.message.kind = UserKind::Steer;
        }
        self.log_waiting(&pending);
        self.give_to_task(id, vec![pending]);
        Ok(!is_running)
    }

    pub(super) fn give_to_task(&mut self, id: TaskId, messages: Vec<PendingMessage>) {
        if let Some(agent) = self.session.state.tasks.agent(id) {
            agent.handle.inbox.extend(messages);
        }
    }

    /// Gives a task that has ended a new run, which goes on from the task's own conversation.
    pub(super) fn resume_task(&mut self, id: TaskId) -> Result<(), String> {
        let task = &self.session.state.tasks.all[&id];
        let first = task.tracked.conversation.entries().first();
        let (agent, mode) = match &task.origin {
            Some(origin) if origin.kind == TaskKind::Command => return Err(not_an_agent(id)),
            Some(origin) => (origin.agent.clone(), Some(origin.mode)),
            // 0.2.0 did not log a task's kind. Only a sub-agent's own records begin with its prompt.
            None if first.is_some_and(|entry| entry.user_message().is_some()) => (None, None),
            None => return Err(format!("{id} can't go on, because its conversation was not saved.")),
        };
        let until = task.origin.as_ref().and_then(|origin| origin.until.clone());
        let agent = agent.map(|name| self.named_agent(&name)).transpose()?;
        let copy = self.session.state.tasks.copy_name(id);
        let has_new_copy = copy.is_some() && !self.session.state.tasks.has_unkept_change(id);
        let work = self.new_agent(AgentSetup { agent, mode, until, copy });
        work.handle.workspace.undo.become_task(id, true);
        self.session.record(RunOwner::Task(id), LogEvent::TaskResumed { at: super::now() });
        if has_new_copy {
            self.session
                .note(RunOwner::Task(id), "Your copy has been made again, from the user's files as they are now.");
        }
        self.session.state.tasks.active.insert(id, work.into());
        Ok(())
    }
}

fn not_an_agent(id: TaskId) -> String {
    format!("{id} is a command, not an agent, so it takes no messages.")
}
