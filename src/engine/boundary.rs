//! The boundaries where a run checks in: pauses hold it, limits end it, and waiting messages join it.

use tokio::sync::oneshot;

use super::Engine;
use super::foreground::Phase;
use super::messages::{Letter, Route};
use super::runs::Home;
use crate::agent::{Next, Round, Ticket};
use crate::conversation::Change;
use crate::protocol::Event;

pub enum Boundary {
    BeforeRequest(oneshot::Sender<Next>),
    BeforeTool(oneshot::Sender<()>),
}

impl Engine {
    pub(super) fn reach(&mut self, home: Home, boundary: Boundary) {
        let goes_on = matches!(boundary, Boundary::BeforeTool(_)) || self.has_more_to_do(home);
        match &mut self.session.foreground {
            Some(foreground) if home == Home::Foreground && self.session.is_paused && goes_on => {
                foreground.held = Some(boundary);
            }
            _ => self.pass(home, boundary),
        }
    }

    pub(super) fn pass(&mut self, home: Home, boundary: Boundary) {
        // A run that no longer listens has been cancelled, and its end is on the way.
        match boundary {
            Boundary::BeforeTool(gate) => drop(gate.send(())),
            Boundary::BeforeRequest(answer) => drop(answer.send(self.next_for(home))),
        }
    }

    fn has_more_to_do(&mut self, home: Home) -> bool {
        self.session
            .run_at(home)
            .is_some_and(|(live, thread)| !live.inbox.is_empty() || thread.conversation.awaits_reply())
    }

    /// Finding no steer and closing the turn to new ones is one step, so none is stranded.
    fn next_for(&mut self, home: Home) -> Next {
        if !self.has_more_to_do(home) {
            if let (Home::Foreground, Some(foreground)) = (home, &mut self.session.foreground) {
                foreground.phase = Phase::Closing;
            }
            return Next::Done;
        }
        if let Some(reason) = self.limit_reached(home) {
            return Next::Limited(reason);
        }
        if let Some(letter) = self.session.run_at(home).and_then(|(live, _)| live.inbox.front()) {
            let is_from_a_person = letter.route != Route::Task { by_user: false };
            let text = is_from_a_person.then(|| letter.message.text.clone());
            return Next::Message { ticket: letter.ticket, text, is_steer: letter.is_steer() };
        }
        self.report_task_results(home);
        let compact = self.session.compaction.take_if(|_| home == Home::Foreground);
        let Some((live, thread)) = self.session.run_at(home) else { return Next::Done };
        live.has_begun = true;
        Next::Round(Round { conversation: thread.conversation.clone(), tokens: thread.tokens(), compact })
    }

    fn limit_reached(&mut self, home: Home) -> Option<String> {
        if let Some(limit) = self.kit.limits.max_cost.filter(|limit| self.spent >= *limit) {
            return Some(format!("Stopped by --max-cost: ${:.4} spent, of ${limit}.", self.spent));
        }
        let (limit, setting) = match home {
            Home::Foreground => (self.kit.limits.max_rounds?, "--max-rounds"),
            Home::Task(id) => (self.session.tasks.get_mut(id)?.max_rounds?, "the task's round limit"),
        };
        let rounds = self.session.run_at(home)?.0.rounds;
        (rounds >= limit)
            .then(|| format!("Stopped by {setting} after {}.", crate::text::count(rounds as usize, "round")))
    }

    pub(super) fn deliver(&mut self, home: Home, ticket: Ticket, context: Vec<String>) {
        let Some(Letter { message, route, .. }) = self.take_letter(home, ticket) else { return };
        if let (Home::Foreground, Route::Waited(delivery)) = (home, route) {
            self.outbox.push(Event::Delivered { text: message.as_typed().into(), delivery });
        }
        // First, so that the user has the last word.
        self.report_task_results(home);
        self.session.record(home, Change::User(message));
        context.into_iter().for_each(|text| self.session.note(home, text));
    }

    /// `None` where the user has dropped the message meanwhile.
    pub(super) fn take_letter(&mut self, home: Home, ticket: Ticket) -> Option<Letter> {
        self.session.run_at(home)?.0.inbox.pop_front_if(|letter| letter.ticket == ticket)
    }
}
