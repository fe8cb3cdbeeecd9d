//! Approvals: a tool call waits until the user decides.

use tokio::sync::oneshot;

use super::RunQuestion;
use crate::engine::Engine;
use crate::engine::runs::RunOwner;
use crate::protocol::{ApprovalRequest, CallNumber, Decision};
use crate::tools::Unanswered;

type ApprovalSender = oneshot::Sender<Result<Decision, Unanswered>>;

/// An approval that has not been answered yet.
pub struct OpenApproval {
    pub(super) call: CallNumber,
    pub(super) request: ApprovalRequest,
    reply: ApprovalSender,
}

impl Engine {
    pub(in crate::engine) fn ask_approval(
        &mut self,
        owner: RunOwner,
        index: usize,
        request: ApprovalRequest,
        reply: ApprovalSender,
    ) {
        match self.foreground_call(owner, index).filter(|_| self.services.attended).map(|call| call.number) {
            Some(call) => self.questions.of_run.push_back(RunQuestion::Approval(OpenApproval { call, request, reply })),
            None => drop(reply.send(Err(Unanswered::NobodyToAsk))),
        }
    }
}

impl OpenApproval {
    /// Whether its asker has stopped waiting, as when a command ends during a question about a host.
    pub(super) fn is_abandoned(&self) -> bool {
        self.reply.is_closed()
    }

    pub(super) fn end(self, decision: Result<Decision, Unanswered>) {
        let _ = self.reply.send(decision);
    }
}
