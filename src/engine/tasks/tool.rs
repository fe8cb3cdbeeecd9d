//! The engine's side of the `task` tool.

use tokio::sync::oneshot;

use super::batch::MAX_PROMPTS;
use super::{TaskWork, Tasks};
use crate::engine::Engine;
use crate::engine::messages::MessageRoute;
use crate::engine::runs::RunOwner;
use crate::protocol::{TaskId, TaskStatus};
use crate::session::conversation::{UserKind, UserMessage};
use crate::session::log::TaskKind;
use crate::tools::ToolError;
use crate::tools::task::{TaskRequest, not_from_a_task};

type TaskSender = oneshot::Sender<Result<String, ToolError>>;

/// A `task` call that returns when all of its tasks have ended.
pub struct TaskWaiter {
    ids: Vec<TaskId>,
    reply: TaskSender,
}

enum Served {
    Now(String),
    /// The answer waits for the task's copy, so that the model's next edit doesn't show there.
    Started(TaskId),
    After(Vec<TaskId>),
}

impl Engine {
    pub(in crate::engine) fn serve_task_tool(&mut self, owner: RunOwner, request: TaskRequest, reply: TaskSender) {
        if owner != RunOwner::Foreground {
            return drop(reply.send(Err(not_from_a_task())));
        }
        let gives_way = matches!(request, TaskRequest::Wait { .. }) && self.session.steers().next().is_some();
        match self.serve(request) {
            Ok(Served::After(ids)) => {
                self.session.state.tasks.waiters.push(TaskWaiter { ids, reply });
                self.answer_waiters();
                if gives_way {
                    self.session.state.tasks.wake_waiters();
                }
            }
            Ok(Served::Started(id)) => {
                let answer = move || drop(reply.send(Ok(format!("Started {id}."))));
                match self.session.state.tasks.copies_made() {
                    Some(copies) => drop(tokio::spawn(futures_util::FutureExt::map(copies, |()| answer()))),
                    None => answer(),
                }
            }
            Ok(Served::Now(text)) => drop(reply.send(Ok(text))),
            Err(reason) => drop(reply.send(Err(ToolError::Failed(reason)))),
        }
    }

    fn serve(&mut self, request: TaskRequest) -> Result<Served, String> {
        let tasks = &self.session.state.tasks;
        Ok(match request {
            TaskRequest::Start { prompt, .. } if prompt.trim().is_empty() => return Err("`prompt` is empty.".into()),
            TaskRequest::Start { .. } if tasks.unstarted().count() >= MAX_PROMPTS => {
                return Err(format!("{MAX_PROMPTS} tasks are already waiting to start."));
            }
            TaskRequest::Start { prompt, agent, isolated } => {
                let id = self.start_agent(
                    UserMessage::new(UserKind::Prompt, prompt),
                    &crate::protocol::slash::TaskOptions { agent, isolated, until: None },
                    false,
                )?;
                Served::Started(id)
            }
            TaskRequest::List => Served::Now(tasks.table()),
            TaskRequest::Output { id } => Served::Now(self.take_results(&[tasks.find(&id)?])),
            TaskRequest::Wait { id: Some(id), .. } if !["", "all"].contains(&id.as_str()) => {
                Served::After(vec![tasks.find(&id)?])
            }
            TaskRequest::Wait { .. } => {
                let mut ids: Vec<_> =
                    tasks.agents().map(|(id, _)| id).chain(tasks.unreported.iter().copied()).collect();
                ids.sort_unstable();
                if ids.is_empty() { Served::Now("No sub-agent is running.".into()) } else { Served::After(ids) }
            }
            // For a command that runs, the answer is empty, and the tool does the typing itself.
            TaskRequest::Send { id, input, .. } => {
                let id = tasks.find(&id)?;
                let origin = tasks.all[&id].origin.as_ref();
                let turn = self.session.foreground.as_ref().map(|turn| turn.handle.workspace.guard.mode());
                match tasks.active.get(&id).map(|task| &task.work) {
                    Some(TaskWork::Process(_)) => return Ok(Served::Now(String::new())),
                    None if origin.is_some_and(|origin| origin.kind == TaskKind::Command) => {
                        return Err(format!("{id} has ended, and takes no input. `output` has its result."));
                    }
                    _ if turn < origin.map(|origin| origin.mode.min(self.services.guard.mode())) => {
                        return Err(format!("{id} may do more than this turn may, so it takes no message from it."));
                    }
                    _ => {}
                }
                let route = MessageRoute::Task { by_user: false };
                let is_resumed = self.tell_task(id, UserMessage::new(UserKind::Prompt, input), route)?;
                self.session.wakes.await_agent(id);
                Served::Now(if is_resumed { format!("{id} is running again.") } else { format!("Sent to {id}.") })
            }
            TaskRequest::Stop { id } => {
                let id = tasks.find(&id)?;
                self.stop_task(id);
                Served::After(vec![id])
            }
        })
    }

    pub(super) fn answer_waiters(&mut self) {
        let Tasks { all, waiters, .. } = &mut self.session.state.tasks;
        // A wait that has timed out must not take a result, which nobody would then see.
        waiters.retain(|waiter| !waiter.reply.is_closed());
        let is_due = |waiter: &mut TaskWaiter| waiter.ids.iter().all(|id| all[id].status != TaskStatus::Running);
        for TaskWaiter { ids, reply } in waiters.extract_if(.., is_due).collect::<Vec<_>>() {
            let _ = reply.send(Ok(self.take_results(&ids)));
        }
    }
}

impl Tasks {
    /// Ends every wait early, so that a steer is not held up by a task.
    pub fn wake_waiters(&mut self) {
        for waiter in self.waiters.drain(..) {
            let _ = waiter.reply.send(Ok("Still running. The wait ended early, as the user sent a message.".into()));
        }
    }

    pub(super) fn block_waiters(&mut self) {
        for waiter in self.waiters.drain(..) {
            let _ = waiter.reply.send(Err(not_from_a_task()));
        }
    }
}
