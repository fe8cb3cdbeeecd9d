//! Handles what runs report, according to who owns each run.

use super::Engine;
use super::checkpoints::Checkpoint;
use super::runs::RunOwner;
use crate::agent::{RunId, RunReport};
use crate::model::Charge;
use crate::protocol::{CallNumber, Event};
use crate::session::conversation::{Change, ToolResult, UserKind};
use crate::session::log::LogEvent;
use crate::tools;

impl Engine {
    pub(super) fn handle_report(&mut self, run: RunId, report: RunReport) {
        let Some(owner) = self.owner_of(run) else { return };
        let is_cancelled = self.session.run_at(owner).is_some_and(|(handle, _)| handle.cancel.is_cancelled());
        match report {
            // What really happened counts, also after a cancel.
            RunReport::Record(change) => self.take_change(owner, change),
            RunReport::Used(charge) => self.account(owner, charge),
            RunReport::Event(event) => match owner {
                RunOwner::Foreground => self.outbox.push(event),
                RunOwner::Task(id) => self.session.state.tasks.observe(id, event),
            },
            RunReport::CallStarted(index) => self.start_call(owner, index),
            RunReport::CallOutput(index, text) => {
                if let Some(call) = self.foreground_call(owner, index) {
                    self.outbox.push(Event::ToolOutput { number: call.number, text });
                }
            }
            RunReport::UserCommandEnded(result) => self.end_call(0, &result),
            RunReport::Adopt(job, answer) => {
                drop(answer.send(if is_cancelled { Err(job) } else { Ok(self.adopt(owner, job)) }))
            }
            RunReport::Relocated(workspace) => self.relocate_task(owner, *workspace),
            RunReport::CopySettled { folder, files } => self.settle_copy(owner, folder, files),
            RunReport::Ended(outcome) => match owner {
                RunOwner::Foreground => self.end_foreground(outcome),
                RunOwner::Task(id) => self.end_task(id, outcome),
            },

            // Nothing new begins. Dropping the report tells the run so.
            _ if is_cancelled => {}

            RunReport::TaskNotice(text) => owner.task().into_iter().for_each(|id| self.tell(format!("{id}: {text}"))),
            RunReport::Next(answer) => self.on_checkpoint(owner, Checkpoint::BeforeRequest(answer)),
            RunReport::BeforeTool(gate) => self.on_checkpoint(owner, Checkpoint::BeforeTool(gate)),
            RunReport::MessageAccepted { message_id, context } => self.deliver(owner, message_id, context),
            RunReport::MessageBlocked { message_id, reason } => {
                if let Some(pending) = self.take_pending(owner, message_id) {
                    self.refuse(pending.message.as_typed(), format!("A hook blocked the message: {reason}"));
                }
            }
            RunReport::Checked(check) => {
                if owner == RunOwner::Foreground {
                    self.end_call(0, &check.result);
                }
                self.judge_check(owner, *check);
            }
            RunReport::Stopping(answer) => {
                if self.session.run_at(owner).is_some_and(|(handle, _)| handle.inbox.is_empty()) {
                    let _ = answer.send(owner.task());
                }
            }
            RunReport::Approve(index, request, answer) => match owner {
                RunOwner::Foreground => self.ask_approval(owner, index, request, answer),
                RunOwner::Task(id) => drop(answer.send(self.decide_for_task(id, request))),
            },
            RunReport::Survey(index, survey, answer) => self.ask_survey(owner, index, survey, answer),
            RunReport::RunningTasks(answer) => drop(answer.send(match owner {
                RunOwner::Foreground => self.session.state.tasks.descriptions_of_running(),
                RunOwner::Task(_) => Vec::new(),
            })),
            RunReport::Tasks(request, answer) => self.serve_task_tool(owner, request, answer),
        }
    }

    fn take_change(&mut self, owner: RunOwner, change: Change) {
        let Some((handle, tracked)) = self.session.run_at(owner) else { return };
        match &change {
            Change::Reply(reply) => {
                handle.rounds += 1;
                handle.answer = reply.text();
                if let (RunOwner::Foreground, Some(foreground)) = (owner, &mut self.session.foreground) {
                    let numbers = (self.session.state.outputs.next_number().0..).map(CallNumber);
                    foreground.calls =
                        reply.calls().zip(numbers).map(|(call, number)| tools::describe(call, number)).collect();
                    self.outbox.push(Event::ReplyEnded);
                }
            }
            Change::Result { index, result } if owner == RunOwner::Foreground => self.end_call(*index, result),
            Change::Withdrawn | Change::MediaDropped | Change::Refused => {
                let is_media = change == Change::MediaDropped;
                // The removed messages go back to the user's draft. For a task, only steers typed before Ctrl+B do,
                // and the loss of its own prompt is reported as its failure.
                let unanswered = (tracked.conversation.unanswered())
                    .filter(|message| owner == RunOwner::Foreground || message.kind == UserKind::Steer);
                let at_fault = unanswered.filter(|message| !is_media || message.media().next().is_some());
                let reason = match change {
                    Change::MediaDropped => "The model can't take its attachment.",
                    Change::Refused => "It was refused, so it is not kept in the conversation.",
                    _ => "It is too large for the model.",
                };
                for text in at_fault.map(|message| message.as_typed().to_owned()).collect::<Vec<_>>() {
                    self.refuse(text, reason);
                }
            }
            Change::Rejected { keep } => {
                let earlier = tracked.conversation.first(tracked.conversation.entries().len().saturating_sub(*keep));
                let texts = Vec::from_iter(earlier.unanswered().map(|message| message.as_typed().to_owned()));
                self.warn("The server kept rejecting what was new in an earlier request. Going on without that.");
                if owner == RunOwner::Foreground && !texts.is_empty() {
                    self.outbox.push(Event::Dropped(texts));
                }
            }
            Change::Compacted { .. } if owner == RunOwner::Foreground => {
                self.session.record(owner, change);
                return self.tell(format!(
                    "Compacted. The context now holds about {} tokens.",
                    self.session.state.foreground.tokens()
                ));
            }
            _ => {}
        }
        self.session.record(owner, change);
    }

    fn account(&mut self, owner: RunOwner, Charge { usage, cost, is_estimate }: Charge) {
        self.spent += cost.unwrap_or(0.0);
        self.session.record(owner, LogEvent::Usage { usage, cost, is_estimate });
        if let Some((handle, _)) = self.session.run_at(owner) {
            handle.usage += usage;
            handle.cost = cost.map(|cost| cost + handle.cost.unwrap_or(0.0)).or(handle.cost);
        }
    }

    fn start_call(&mut self, owner: RunOwner, index: usize) {
        if let (RunOwner::Foreground, Some(foreground)) = (owner, &mut self.session.foreground)
            && let Some(call) = foreground.calls.get(index)
        {
            foreground.running.push(index);
            self.outbox.push(Event::ToolStarted(call.clone()));
        }
    }

    fn end_call(&mut self, index: usize, result: &ToolResult) {
        if let Some(foreground) = &mut self.session.foreground
            && let Some(call) = foreground.calls.get(index)
        {
            foreground.running.retain(|running| *running != index);
            self.outbox.push(Event::ToolEnded { call: call.clone(), status: result.status, view: result.shown() });
        }
    }
}
