//! The user's messages, from their arrival until they are delivered or handed back.

use std::collections::VecDeque;

use super::Engine;
use super::runs::RunOwner;
use crate::agent::MessageId;
use crate::protocol::{Delivery, Event, Origin, Submission};
use crate::session::conversation::{Attachment, Content, UserKind, UserMessage};
use crate::session::log::LogEvent;
use crate::util::text::{count, one_line, some_of};

/// For each of the two queues.
pub const QUEUE_LIMIT: usize = 100;

/// A message that has not reached the conversation yet.
pub struct PendingMessage {
    pub message_id: MessageId,
    pub message: UserMessage,
    pub route: MessageRoute,
}

/// How a message reaches its run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MessageRoute {
    /// It starts a turn at once.
    Direct,
    Waited(Delivery),
    /// It opens a task.
    Task {
        by_user: bool,
    },
}

impl PendingMessage {
    pub fn is_steer(&self) -> bool {
        self.route == MessageRoute::Waited(Delivery::Steer)
    }
}

fn describe_attachment(Attachment { name, content, .. }: &Attachment) -> String {
    match content {
        Content::Text(text) => format!("{name} ({})", count(text.lines().count(), "line")),
        _ => name.clone(),
    }
}

impl Engine {
    pub(super) fn submit(&mut self, mut submission: Submission) {
        let text = submission.text.clone();
        if submission.origin != Origin::User {
            return self.enqueue(submission, Ok(UserMessage::new(UserKind::Prompt, text)));
        }
        if self.services.plugins.tools.as_ref().is_some_and(|servers| servers.takes(&text)) {
            return self.control_mcp(Some(text));
        }
        let uploads = std::mem::take(&mut submission.uploads);
        self.compose_with(uploads, text.clone(), text, |engine, composed| engine.enqueue(submission, composed));
    }

    fn enqueue(
        &mut self,
        Submission { text, delivery, origin, piped, task, until, .. }: Submission,
        composed: Result<UserMessage, String>,
    ) {
        let mut message = match composed {
            Ok(message) => message,
            Err(reason) => return self.outbox.push(Event::Refused { text, origin, reason }),
        };
        if let Some(piped) = piped {
            message.text = if text.is_empty() { piped } else { format!("{}\n\n{piped}", message.text) };
        }
        let text = if text.is_empty() { message.text.clone() } else { text };
        if let Some(task) = task {
            if let Err(reason) = self.tell_task_for_user(&task, message, origin) {
                self.outbox.push(Event::Refused { text, origin, reason });
            }
            return;
        }
        let waits = self.session.foreground.as_ref().map(|foreground| {
            let wanted = delivery.unwrap_or(self.services.config.settings.followup_behavior);
            if foreground.takes_steers() { wanted } else { Delivery::FollowUp }
        });
        if let Some(reason) = self.why_refused(&message, waits) {
            return self.outbox.push(Event::Refused { text, origin, reason });
        }

        let mut pending = self.pending_message(message, waits.map_or(MessageRoute::Direct, MessageRoute::Waited));
        self.log_waiting(&pending);
        if self.session.foreground.as_ref().is_some_and(|foreground| foreground.awaits_tasks.is_some()) {
            self.session.wakes.clear();
        }
        let attached = some_of(pending.message.attachments.iter().map(describe_attachment).collect());
        let mut opening = None;
        match (&mut self.session.foreground, waits) {
            (Some(foreground), Some(Delivery::Steer)) => {
                pending.message.kind = UserKind::Steer;
                foreground.handle.inbox.push_back(pending);
                self.session.state.tasks.wake_waiters();
            }
            (Some(_), _) => self.session.follow_ups.push_back(pending),
            (None, _) => opening = Some(pending),
        }
        self.outbox.push(Event::Accepted { text, origin, waits, waiting: self.session.waiting() });
        attached.into_iter().for_each(|files| self.tell(format!("Attached {files}")));
        if opening.is_some() {
            self.start_turn(opening);
        }
        if let Some((turn, command)) = self.session.foreground.as_mut().zip(until) {
            turn.handle.finish_line = Some(super::finish_line::FinishLine::new(command));
        }
    }

    fn why_refused(&self, message: &UserMessage, waits: Option<Delivery>) -> Option<String> {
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

    pub(super) fn pending_message(&mut self, message: UserMessage, route: MessageRoute) -> PendingMessage {
        PendingMessage { message_id: MessageId(self.next_id()), message, route }
    }

    /// Logs a message that has to wait, so that a resume can list it if steerline is killed first.
    pub(super) fn log_waiting(&mut self, pending: &PendingMessage) {
        if matches!(pending.route, MessageRoute::Waited(_)) {
            let text = pending.message.as_typed().to_owned();
            self.session.record(RunOwner::Foreground, LogEvent::Queued { id: pending.message_id.0, text });
        }
    }

    pub(super) fn log_no_longer_waiting(&mut self, MessageId(id): MessageId) {
        if self.session.state.waiting.contains_key(&id) {
            self.session.record(RunOwner::Foreground, LogEvent::Dequeued { id });
        }
    }

    /// Ctrl+X. The message that opens the running turn is not in a queue, so it stays.
    pub(super) fn clear_queues(&mut self) {
        let ids: Vec<_> = self.queued().map(|pending| pending.message_id).collect();
        if !self.drop_waiting(|pending| ids.contains(&pending.message_id)) {
            self.tell("No messages are waiting.");
        }
    }

    /// Hands back every waiting message, after a cancel, a failure or a limit.
    pub(super) fn drop_all_waiting(&mut self) {
        self.drop_waiting(|_| true);
    }

    pub(super) fn unqueue(&mut self, number: usize) {
        let message_id =
            number.checked_sub(1).and_then(|index| self.queued().nth(index)).map(|pending| pending.message_id);
        if !self.drop_waiting(|pending| Some(pending.message_id) == message_id) {
            self.warn(format!("No waiting message has the number {number}. /queue lists them."));
        }
    }

    pub(super) fn list_queues(&mut self) {
        let lines: Vec<_> = (1..)
            .zip(self.queued())
            .map(|(number, pending)| {
                let way = if pending.is_steer() { "steered" } else { "queued" };
                format!("{number}. {} ({way})", one_line(pending.message.as_typed(), 200))
            })
            .collect();
        self.list(if lines.is_empty() { "No messages are waiting.".into() } else { lines.join("\n") });
    }

    /// In the order of delivery.
    fn queued(&self) -> impl Iterator<Item = &PendingMessage> {
        self.session.steers().chain(&self.session.follow_ups)
    }

    /// Hands back the waiting messages that `goes` picks, and returns whether there were any.
    fn drop_waiting(&mut self, goes: impl Fn(&PendingMessage) -> bool) -> bool {
        let inbox = self.session.foreground.as_mut().map(|foreground| &mut foreground.handle.inbox);
        let mut dropped = Vec::new();
        for queue in inbox.into_iter().chain([&mut self.session.follow_ups]) {
            let (going, staying): (VecDeque<_>, _) = queue.drain(..).partition(&goes);
            dropped.extend(going);
            *queue = staying;
        }
        self.hand_back(dropped)
    }

    pub(super) fn hand_back(&mut self, mut messages: Vec<PendingMessage>) -> bool {
        messages.retain(|pending| !matches!(pending.route, MessageRoute::Task { .. }));
        messages.sort_by_key(|pending| pending.message_id.0);
        messages.iter().for_each(|pending| self.log_no_longer_waiting(pending.message_id));
        let texts: Vec<_> = messages.iter().map(|pending| pending.message.as_typed().to_owned()).collect();
        if texts.is_empty() {
            return false;
        }
        if self.is_unwatched() {
            self.session.record(RunOwner::Foreground, LogEvent::Dropped(texts.clone()));
        }
        self.outbox.push(Event::Dropped(texts));
        true
    }

    /// Hands back a message that a cancel overtook before it reached a queue.
    pub(super) fn hand_back_unsent(&mut self, text: String, origin: Origin) {
        self.outbox.push(match origin {
            Origin::User => Event::Dropped(vec![text]),
            Origin::Outside(_) => Event::Refused { text, origin, reason: "The user stopped the work.".into() },
        });
    }

    /// Gives one message back as the draft.
    pub(super) fn refuse(&mut self, text: impl Into<String>, reason: impl Into<String>) {
        self.outbox.push(Event::Refused { text: text.into(), origin: Origin::User, reason: reason.into() });
    }
}
