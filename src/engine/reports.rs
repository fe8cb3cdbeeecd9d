//! What runs report, routed by where each run is at home.

use super::Engine;
use super::boundary::Boundary;
use super::runs::Home;
use crate::agent::{Gauge, Report, RunId};
use crate::conversation::{Change, ToolResult, UserKind};
use crate::protocol::{CallNumber, Event, Usage};
use crate::store::sessions::Fact;

impl Engine {
    pub(super) fn hear(&mut self, run: RunId, report: Report) {
        let Some(home) = self.home_of(run) else { return };
        let is_cancelled = self.session.run_at(home).is_some_and(|(live, _)| live.cancel.is_cancelled());
        match report {
            // What really happened counts, also after a cancel.
            Report::Record(change) => self.take_change(home, change),
            Report::Used { usage, cost, fills } => self.account(home, usage, cost, fills),
            Report::Event(event) => match home {
                Home::Foreground => self.outbox.push(event),
                Home::Task(id) => self.session.tasks.hear(id, event),
            },
            Report::CallStarted(index) => self.start_call(home, index),
            Report::CallOutput(index, text) => {
                let call = self.session.foreground.as_ref().and_then(|foreground| foreground.calls.get(index));
                if let (Home::Foreground, Some(call)) = (home, call) {
                    self.outbox.push(Event::ToolOutput { number: call.number, text });
                }
            }
            Report::ShellEnded(result) => self.end_call(0, &result),
            Report::Adopt(job, id) => drop(id.send(self.adopt(job))),
            Report::Ended(outcome) => match home {
                Home::Foreground => self.end_foreground(outcome),
                Home::Task(id) => self.end_task(id, outcome),
            },

            // Nothing new begins. Dropping the report tells the run so.
            _ if is_cancelled => {}

            Report::Next(answer) => self.reach(home, Boundary::BeforeRequest(answer)),
            Report::Gate(gate) => self.reach(home, Boundary::BeforeTool(gate)),
            Report::Cleared { ticket, context } => self.deliver(home, ticket, context),
            Report::Blocked { ticket, reason } => {
                if let Some(letter) = self.take_letter(home, ticket) {
                    self.refuse(letter.message.as_typed(), format!("A hook blocked the message: {reason}"));
                }
            }
            Report::Stopping(answer) => {
                if self.session.run_at(home).is_some_and(|(live, _)| live.inbox.is_empty()) {
                    let _ = answer.send(home.task());
                }
            }
            Report::Approve(request, answer) => self.ask_approval(home, request, answer),
            Report::Survey(index, survey, answer) => self.ask_survey(home, index, survey, answer),
            Report::Tasks(request, answer) => self.serve_task_tool(home, request, answer),
        }
    }

    fn take_change(&mut self, home: Home, change: Change) {
        let Some((live, thread)) = self.session.run_at(home) else { return };
        match &change {
            Change::Reply(reply) => {
                live.rounds += 1;
                live.answer = reply.text();
                if let (Home::Foreground, Some(foreground)) = (home, &mut self.session.foreground) {
                    let numbers = (self.session.outputs.next_number().0..).map(CallNumber);
                    foreground.calls = reply.calls().zip(numbers).map(|(call, number)| call.numbered(number)).collect();
                    self.outbox.push(Event::ReplyEnded);
                }
            }
            Change::Result { index, result } if home == Home::Foreground => self.end_call(*index, result),
            Change::Withdrawn | Change::MediaDropped => {
                let is_media = change == Change::MediaDropped;
                // A task that loses its prompt fails and says why. A steer that moved with a turn is the user's still.
                let unanswered = (thread.conversation.unanswered())
                    .filter(|message| home == Home::Foreground || message.kind == UserKind::Steer);
                let at_fault = unanswered.filter(|message| !is_media || message.media().next().is_some());
                let reason =
                    if is_media { "The model can't take its attachment." } else { "It is too large for the model." };
                for text in at_fault.map(|message| message.as_typed().to_owned()).collect::<Vec<_>>() {
                    self.refuse(text, reason);
                }
            }
            Change::Compacted { .. } if home == Home::Foreground => {
                self.session.record(home, change);
                return self
                    .tell(format!("Compacted. The context now holds about {} tokens.", self.session.thread.tokens()));
            }
            _ => {}
        }
        self.session.record(home, change);
    }

    fn account(&mut self, home: Home, usage: Usage, cost: Option<f64>, fills: bool) {
        self.spent += cost.unwrap_or(0.0);
        self.session.ledger.add(home.task().is_some(), usage, cost);
        self.session.journal.note(home.task(), Fact::Usage { usage, cost });
        if let Some(task) = home.task().and_then(|id| self.session.tasks.get_mut(id)) {
            task.usage += usage;
        }
        if let Some((live, thread)) = self.session.run_at(home) {
            live.usage += usage;
            if fills {
                thread.gauge = Gauge::new(usage, &thread.conversation);
            }
        }
    }

    fn start_call(&mut self, home: Home, index: usize) {
        if let (Home::Foreground, Some(foreground)) = (home, &mut self.session.foreground)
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
