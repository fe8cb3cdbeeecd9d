//! Carries what one tool call asks for to the engine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use tokio::sync::oneshot;

use super::plugin::Moment;
use super::{Report, Surroundings};
use crate::conversation::ToolResult;
use crate::disk::blocking;
use crate::protocol::{Event, TaskId};
use crate::tools::ask_user::Survey;
use crate::tools::task::TaskRequest;
use crate::tools::{Approval, Approved, Host, Job, Target, ToolError};

pub(super) struct CallHost {
    pub index: usize,
    pub around: Arc<Surroundings>,
    pub changed_files: Arc<AtomicBool>,
}

impl CallHost {
    /// Waits for the user, with the Notification hooks running meanwhile.
    async fn ask<T>(&self, notice: &str, report: impl FnOnce(oneshot::Sender<T>) -> Report) -> Option<T> {
        let answered = self.around.cancel.child_token();
        let answer = async {
            let answer = self.around.link.request(report).await;
            answered.cancel();
            answer
        };
        let notify = async {
            if self.around.attended {
                self.around.fire(Moment::Notification(notice), &answered).await;
            }
        };
        tokio::join!(answer, notify).0
    }
}

#[async_trait]
impl Host for CallHost {
    async fn approve(&self, request: Approval) -> Approved {
        let notice = format!("steerline needs your approval: {}", request.text);
        self.ask(&notice, |answer| Report::Approve(request, answer)).await.unwrap_or(Approved::Cancelled)
    }

    async fn survey(&self, survey: Survey) -> Result<ToolResult, ToolError> {
        let asked = self.ask("steerline has a question for you", |answer| Report::Survey(self.index, survey, answer));
        asked.await.unwrap_or(Err(ToolError::Cancelled))
    }

    async fn tasks(&self, request: TaskRequest) -> Result<String, ToolError> {
        self.around.link.request(|answer| Report::Tasks(request, answer)).await.unwrap_or(Err(ToolError::Cancelled))
    }

    fn show(&self, output: &str) {
        // The result holds the output anyway, so a front end that is behind can do without this.
        if *self.around.link.room.borrow() {
            self.around.link.report(Report::CallOutput(self.index, output.into()));
        }
    }

    fn warn(&self, text: &str) {
        self.around.link.emit(Event::warning(text));
    }

    async fn will_change(&self, target: Target) {
        self.changed_files.store(true, Ordering::Relaxed);
        let around = self.around.clone();
        let file = match target {
            Target::File(path) => Some(path),
            Target::Anything => None,
        };
        self.around.warn_all(blocking(move || around.undo.will_change(file.as_deref(), &around.cancel)).await);
    }

    async fn adopt(&self, job: Job) -> Option<TaskId> {
        self.around.link.request(|id| Report::Adopt(job, id)).await
    }
}
