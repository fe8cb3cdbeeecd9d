//! Carries what one tool call asks for to the engine.

use std::sync::{Arc, mpsc};

use async_trait::async_trait;
use tokio::sync::oneshot;

use super::plugin::HookEvent;
use super::{RunContext, RunReport};
use crate::protocol::{ApprovalRequest, ApprovalSubject, Decision, Event, TaskId};
use crate::session::conversation::{Remark, ToolResult};
use crate::tools::ask_user::Survey;
use crate::tools::task::TaskRequest;
use crate::tools::{BackgroundJob, Consent, ToolContext, ToolError, ToolHost, Unanswered};

/// The engine as one tool call sees it.
struct CallHost {
    /// The call's place in its reply.
    index: usize,
    context: Arc<RunContext>,
    refusals: mpsc::Sender<Remark>,
    result_bytes: usize,
}

impl RunContext {
    /// Returns what a call runs with, and the receiver of the reasons that the user gives for refusing it. The tool
    /// never sees those, so they can't end up inside its result.
    pub(super) fn for_call(
        self: &Arc<Self>,
        index: usize,
        consent: Consent,
        result_bytes: usize,
    ) -> (ToolContext, mpsc::Receiver<Remark>) {
        let (refusals, reasons) = mpsc::channel();
        let context = ToolContext {
            workspace: self.workspace.clone(),
            read_tracker: self.read_tracker.clone(),
            cancel: self.cancel.child_token(),
            host: Arc::new(CallHost { index, context: self.clone(), refusals, result_bytes }),
            consent,
        };
        (context, reasons)
    }
}

impl CallHost {
    /// Waits for the user, with the Notification hooks running meanwhile.
    async fn ask<T>(&self, notice: &str, report: impl FnOnce(oneshot::Sender<T>) -> RunReport) -> Option<T> {
        let answered = self.context.cancel.child_token();
        let answer = async {
            let answer = self.context.link.request(report).await;
            answered.cancel();
            answer
        };
        let notify = async {
            if self.context.attended {
                self.context.fire(HookEvent::Notification(notice), &answered).await;
            }
        };
        tokio::join!(answer, notify).0
    }
}

#[async_trait]
impl ToolHost for CallHost {
    async fn approve(&self, request: ApprovalRequest) -> Result<Decision, Unanswered> {
        let action = match &request.subject {
            ApprovalSubject::Read { path } => format!("Read {path}"),
            ApprovalSubject::Write { path, .. } => format!("Write {path}"),
            ApprovalSubject::Run { command } => format!("Run this command?\n{command}"),
            ApprovalSubject::Mcp { tool } => format!("Call {tool}"),
            ApprovalSubject::Net { host } => format!("Connect to {host}"),
            ApprovalSubject::Restore { path, .. } => format!("Put back {path}"),
        };
        let notice = format!("steerline needs your approval: {action}");
        let asked = self.ask(&notice, |answer| RunReport::Approve(self.index, request, answer));
        let mut decision = asked.await.unwrap_or(Err(Unanswered::Cancelled))?;
        if let Decision::No { reason } = &mut decision
            && !reason.is_empty()
        {
            // This fails only when the call has ended, and then no result is left to carry the reason.
            let _ = self.refusals.send(Remark::UserRefusal(std::mem::take(reason)));
        }
        Ok(decision)
    }

    async fn survey(&self, survey: Survey) -> Result<ToolResult, ToolError> {
        let asked =
            self.ask("steerline has a question for you", |answer| RunReport::Survey(self.index, survey, answer));
        asked.await.unwrap_or(Err(ToolError::Cancelled))
    }

    async fn tasks(&self, request: TaskRequest) -> Result<String, ToolError> {
        self.context.link.request(|answer| RunReport::Tasks(request, answer)).await.unwrap_or(Err(ToolError::Cancelled))
    }

    fn result_bytes(&self) -> usize {
        self.result_bytes
    }

    fn show(&self, output: &str) {
        // The result holds the output anyway, so a front end that is behind can do without this.
        if *self.context.link.room.borrow() {
            let mut output = output.to_owned();
            self.context.workspace.guard.masks().apply(&mut output);
            self.context.link.report(RunReport::CallOutput(self.index, output));
        }
    }

    fn warn(&self, text: &str) {
        self.context.link.emit(Event::warning(text));
    }

    async fn adopt(&self, mut job: BackgroundJob) -> Option<TaskId> {
        let (guard, unmasked) = (self.context.workspace.guard.clone(), job.output);
        job.output = Arc::new(move || {
            let mut output = unmasked();
            guard.masks().apply(&mut output);
            output
        });
        match self.context.link.request(|id| RunReport::Adopt(job, id)).await? {
            Ok(id) => Some(id),
            Err(job) => {
                job.stop.cancel();
                self.context.warn_all(job.ended.await.err().into_iter().collect());
                None
            }
        }
    }
}
