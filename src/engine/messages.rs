//! The user's messages, from their arrival until they are delivered or handed back.

use std::collections::VecDeque;

use super::Engine;
use crate::agent::Ticket;
use crate::conversation::{UserKind, UserMessage};
use crate::disk::blocking;
use crate::protocol::{Delivery, Event, Origin, Submission};
use crate::store::sessions::Fact;
use crate::text::one_line;
use crate::tools::files::attachments;

/// For each of the two queues.
const QUEUE_LIMIT: usize = 100;

/// A message that has not reached the conversation yet.
pub struct Letter {
    pub ticket: Ticket,
    pub message: UserMessage,
    pub route: Route,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    /// It starts a turn at once.
    Direct,
    Waited(Delivery),
    /// It opens a task.
    Task {
        by_user: bool,
    },
}

impl Letter {
    pub fn is_steer(&self) -> bool {
        self.route == Route::Waited(Delivery::Steer)
    }
}

impl Engine {
    pub(super) async fn submit(&mut self, Submission { text, delivery, origin, piped }: Submission) {
        let composed = match origin {
            Origin::User => self.compose(&text).await,
            Origin::Outside(_) => Ok(UserMessage::new(UserKind::Prompt, &text)),
        };
        let mut message = match composed {
            Ok(message) => message,
            Err(reason) => return self.outbox.push(Event::Refused { text, origin, reason }),
        };
        if let Some(piped) = piped {
            message.text = if text.is_empty() { piped } else { format!("{}\n\n{piped}", message.text) };
        }
        let text = if text.is_empty() { message.text.clone() } else { text };
        let waits = self.session.foreground.as_ref().map(|foreground| {
            let wanted = delivery.unwrap_or(self.kit.config.settings.followup_behavior);
            if foreground.takes_steers() { wanted } else { Delivery::FollowUp }
        });
        if let Some(reason) = self.objection(&message, waits) {
            return self.outbox.push(Event::Refused { text, origin, reason });
        }

        let mut letter = self.letter(message, waits.map_or(Route::Direct, Route::Waited));
        let mut opening = None;
        match (&mut self.session.foreground, waits) {
            (Some(foreground), Some(Delivery::Steer)) => {
                letter.message.kind = UserKind::Steer;
                foreground.live.inbox.push_back(letter);
                self.session.tasks.wake_waiters();
            }
            (Some(_), _) => self.session.follow_ups.push_back(letter),
            (None, _) => opening = Some(letter),
        }
        self.outbox.push(Event::Accepted { text, origin, waits, waiting: self.session.waiting() });
        if opening.is_some() {
            self.start_turn(opening);
        }
    }

    fn objection(&self, message: &UserMessage, waits: Option<Delivery>) -> Option<String> {
        let waiting = self.session.waiting();
        let ahead = match waits {
            Some(Delivery::Steer) => waiting.steered,
            Some(Delivery::FollowUp) => waiting.queued,
            None => 0,
        };
        if ahead >= QUEUE_LIMIT {
            return Some(format!("The queue is full: it holds {QUEUE_LIMIT} messages. Ctrl+X empties it."));
        }
        message.text.trim().is_empty().then(|| "The message is empty.".into())
    }

    /// Expands a custom command and reads each `@PATH`. Only the line as typed can attach a file.
    pub(super) async fn compose(&self, text: &str) -> Result<UserMessage, String> {
        let mut message = UserMessage::new(UserKind::Prompt, text);
        if !text.starts_with('/') && !text.contains('@') {
            return Ok(message);
        }
        let (commands, paths, model) =
            (self.kit.plugins.commands.clone(), self.kit.paths.clone(), self.kit.model.clone());
        blocking(move || {
            message.attachments = attachments(&message.text, &paths).map_err(|error| error.to_string())?;
            if let Some(reason) = message.media().find_map(|attachment| model.refuses(attachment)) {
                return Err(reason);
            }
            if let Some(expansion) = commands.and_then(|commands| commands.expand(&message.text)) {
                message.typed = Some(std::mem::replace(&mut message.text, expansion?));
            }
            Ok(message)
        })
        .await
    }

    pub(super) fn letter(&mut self, message: UserMessage, route: Route) -> Letter {
        Letter { ticket: Ticket(self.next_id()), message, route }
    }

    /// Ctrl+X. The message that opens the running turn is not in a queue, so it stays.
    pub(super) fn clear_queues(&mut self) {
        let tickets: Vec<_> = self.queued().map(|letter| letter.ticket).collect();
        if !self.drop_waiting(|letter| tickets.contains(&letter.ticket)) {
            self.tell("No messages are waiting.");
        }
    }

    /// A cancel, a failure or a limit.
    pub(super) fn drop_all_waiting(&mut self) {
        self.drop_waiting(|_| true);
    }

    pub(super) fn unqueue(&mut self, number: usize) {
        let ticket = number.checked_sub(1).and_then(|index| self.queued().nth(index)).map(|letter| letter.ticket);
        if !self.drop_waiting(|letter| Some(letter.ticket) == ticket) {
            self.warn(format!("No waiting message has the number {number}. /queue lists them."));
        }
    }

    pub(super) fn list_queues(&mut self) {
        let lines: Vec<_> = (1..)
            .zip(self.queued())
            .map(|(number, letter)| {
                let way = if letter.is_steer() { "steered" } else { "queued" };
                format!("{number}. {} ({way})", one_line(letter.message.as_typed(), 200))
            })
            .collect();
        self.list(if lines.is_empty() { "No messages are waiting.".into() } else { lines.join("\n") });
    }

    /// In the order of delivery.
    fn queued(&self) -> impl Iterator<Item = &Letter> {
        self.session.steers().chain(&self.session.follow_ups)
    }

    /// The one way out of the queues but delivery. Says whether anything was dropped.
    fn drop_waiting(&mut self, goes: impl Fn(&Letter) -> bool) -> bool {
        let inbox = self.session.foreground.as_mut().map(|foreground| &mut foreground.live.inbox);
        let mut dropped = Vec::new();
        for queue in inbox.into_iter().chain([&mut self.session.follow_ups]) {
            let (going, staying): (VecDeque<_>, _) = queue.drain(..).partition(&goes);
            dropped.extend(going);
            *queue = staying;
        }
        self.hand_back(dropped)
    }

    pub(super) fn hand_back(&mut self, mut letters: Vec<Letter>) -> bool {
        letters.retain(|letter| !matches!(letter.route, Route::Task { .. }));
        letters.sort_by_key(|letter| letter.ticket.0);
        let texts: Vec<_> = letters.iter().map(|letter| letter.message.as_typed().to_owned()).collect();
        if texts.is_empty() {
            return false;
        }
        if self.is_unwatched() {
            self.session.journal.note(None, Fact::Dropped(texts.clone()));
        }
        self.outbox.push(Event::Dropped(texts));
        true
    }

    /// Gives one message back as the draft.
    pub(super) fn refuse(&mut self, text: impl Into<String>, reason: impl Into<String>) {
        self.outbox.push(Event::Refused { text: text.into(), origin: Origin::User, reason: reason.into() });
    }
}
