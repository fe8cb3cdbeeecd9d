//! The engine's side of the `task` tool.

use tokio::sync::oneshot;

use super::Tasks;
use super::batch::MAX_PROMPTS;
use crate::conversation::{UserKind, UserMessage};
use crate::engine::Engine;
use crate::engine::runs::Home;
use crate::protocol::{TaskId, TaskStatus};
use crate::tools::ToolError;
use crate::tools::task::{TaskRequest, not_from_a_task};

type Reply = oneshot::Sender<Result<String, ToolError>>;

/// A call that returns when all of its tasks have ended.
pub struct Waiter {
    ids: Vec<TaskId>,
    reply: Reply,
}

enum Served {
    Now(String),
    After(Vec<TaskId>),
}

impl Engine {
    pub(in crate::engine) fn serve_task_tool(&mut self, home: Home, request: TaskRequest, reply: Reply) {
        if home != Home::Foreground {
            return drop(reply.send(Err(not_from_a_task())));
        }
        let gives_way = matches!(request, TaskRequest::Wait { .. }) && self.session.steers().next().is_some();
        match self.serve(request) {
            Ok(Served::After(ids)) => {
                self.session.tasks.waiters.push(Waiter { ids, reply });
                self.answer_waiters();
                if gives_way {
                    self.session.tasks.wake_waiters();
                }
            }
            Ok(Served::Now(text)) => drop(reply.send(Ok(text))),
            Err(reason) => drop(reply.send(Err(ToolError::Failed(reason)))),
        }
    }

    fn serve(&mut self, request: TaskRequest) -> Result<Served, String> {
        let tasks = &self.session.tasks;
        Ok(match request {
            TaskRequest::Start { prompt, .. } if prompt.trim().is_empty() => return Err("`prompt` is empty.".into()),
            TaskRequest::Start { .. } if tasks.in_line.len() >= MAX_PROMPTS => {
                return Err(format!("{MAX_PROMPTS} tasks are already waiting to start."));
            }
            TaskRequest::Start { prompt, agent } => {
                let id = self.start_agent(UserMessage::new(UserKind::Prompt, prompt), agent.as_deref(), false)?;
                Served::Now(format!("Started {id}."))
            }
            TaskRequest::List => Served::Now(tasks.table()),
            TaskRequest::Output { id } => Served::Now(self.take_results(&[tasks.find(&id)?.0])),
            TaskRequest::Wait { id: Some(id) } if !["", "all"].contains(&id.as_str()) => {
                Served::After(vec![tasks.find(&id)?.0])
            }
            TaskRequest::Wait { .. } => {
                let mut ids: Vec<_> = tasks.running_agents().chain(tasks.unreported.iter().copied()).collect();
                ids.sort_unstable();
                if ids.is_empty() { Served::Now("No sub-agent is running.".into()) } else { Served::After(ids) }
            }
            TaskRequest::Stop { id } => {
                let id = tasks.find(&id)?.0;
                self.stop_task(id);
                Served::After(vec![id])
            }
        })
    }

    pub(super) fn answer_waiters(&mut self) {
        let Tasks { all, waiters, .. } = &mut self.session.tasks;
        let is_due = |waiter: &mut Waiter| waiter.ids.iter().all(|id| all[id].status() != TaskStatus::Running);
        for Waiter { ids, reply } in waiters.extract_if(.., is_due).collect::<Vec<_>>() {
            let _ = reply.send(Ok(self.take_results(&ids)));
        }
    }
}

impl Tasks {
    /// A steer should not have to wait for a task.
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
