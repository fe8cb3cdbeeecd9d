//! Calls of a task that need approval. A task can't ask, so they are blocked, and `/allow` asks about them later.

use std::collections::VecDeque;

use crate::engine::Engine;
use crate::engine::messages::MessageRoute;
use crate::engine::questions::CommandQuestion;
use crate::engine::runs::RunOwner;
use crate::protocol::{ApprovalRequest, ApprovalSubject, Decision, Delivery, Event, Origin, TaskId};
use crate::session::conversation::{UserKind, UserMessage};
use crate::session::log::LogEvent;
use crate::tools::Unanswered;

/// How many blocked calls are kept for one task.
const MAX_BLOCKED: usize = 20;

/// The user's way through the blocked calls of one task.
pub struct BlockedReview {
    pub task: TaskId,
    /// The first of these is being asked about.
    pub open: VecDeque<ApprovalRequest>,
    decided: Vec<(ApprovalRequest, Decision)>,
}

impl Engine {
    /// Answers a task's request for approval: with the user's decision if `/allow` has one, and otherwise by blocking it.
    pub(in crate::engine) fn decide_for_task(
        &mut self,
        id: TaskId,
        request: ApprovalRequest,
    ) -> Result<Decision, Unanswered> {
        let task = self.session.state.tasks.all.get_mut(&id).ok_or(Unanswered::NobodyToAsk)?;
        if let Some(index) = task.granted.iter().position(|(granted, _)| *granted == request) {
            return Ok(task.granted.remove(index).1);
        }
        // The path has been set aside already, and calling again would not bring it back.
        let can_be_retried = !matches!(request.subject, ApprovalSubject::Restore { .. });
        if can_be_retried && !task.blocked.contains(&request) && task.blocked.len() < MAX_BLOCKED {
            self.outbox.push(Event::TaskBlocked { id, subject: request.subject.clone() });
            self.session.record(RunOwner::Task(id), LogEvent::TaskBlocked(request));
        }
        Err(Unanswered::NobodyToAsk)
    }

    /// `/allow`.
    pub(in crate::engine) fn review_blocked(&mut self, task: &str) {
        match self.session.state.tasks.find(task).map(|id| (id, self.session.state.tasks.all[&id].blocked.clone())) {
            Ok((id, blocked)) if blocked.is_empty() => self.list(format!("{id} has no call that waits for approval.")),
            Ok((task, blocked)) => {
                self.ask(CommandQuestion::Blocked(BlockedReview { task, open: blocked.into(), decided: Vec::new() }));
            }
            Err(reason) => self.warn(reason),
        }
    }

    pub(in crate::engine) fn decide_blocked(&mut self, mut review: BlockedReview, decision: Decision) {
        if let Some(request) = review.open.pop_front_if(|request| request.offers(&decision)) {
            review.decided.push((request, decision));
        }
        if review.open.is_empty() { self.end_review(review) } else { self.ask(CommandQuestion::Blocked(review)) }
    }

    /// Tells the task what the user has decided. A plain no to everything leaves the task as it is.
    pub(in crate::engine) fn end_review(&mut self, BlockedReview { task: id, decided, .. }: BlockedReview) {
        if decided.is_empty() {
            return;
        }
        self.session.record(RunOwner::Task(id), LogEvent::TaskReviewed { calls: decided.len() });
        let is_plain_no = |decision: &Decision| *decision == Decision::No { reason: String::new() };
        if decided.iter().all(|(_, decision)| is_plain_no(decision)) {
            return self.list(format!("Nothing was allowed for {id}."));
        }
        let lines: String = decided.iter().map(|(request, decision)| decision_line(request, decision)).collect();
        let text = format!("I have looked at your blocked calls. Repeat exactly those that I allow, and go on.{lines}");
        let message = UserMessage { typed: Some(format!("/allow {id}")), ..UserMessage::new(UserKind::Prompt, text) };
        let granted = decided.into_iter().filter(|(_, decision)| !matches!(decision, Decision::No { .. }));
        self.session.state.tasks.all.entry(id).and_modify(|task| task.granted.extend(granted));
        match self.tell_task(id, message, MessageRoute::Waited(Delivery::Steer)) {
            Ok(is_resumed) => {
                let text = "your answers to its blocked calls".into();
                self.outbox.push(Event::TaskTold { id, text, origin: Origin::User, is_resumed });
            }
            Err(reason) => self.warn(reason),
        }
    }
}

fn decision_line(request: &ApprovalRequest, decision: &Decision) -> String {
    let action = &request.subject;
    match decision {
        Decision::Once | Decision::Always | Decision::Edited(_) => format!("\n- Allowed: {action}"),
        Decision::No { reason } if reason.is_empty() => format!("\n- Refused: {action}"),
        Decision::No { reason } => format!("\n- Refused: {action}\n  My reason: {reason}"),
    }
}
