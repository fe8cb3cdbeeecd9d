//! Events on their way to the front end. The actor never waits for it: a backlog slows the runs instead.

use std::collections::VecDeque;

use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, watch};

use crate::protocol::Event;

/// The queue of events that the front end has not taken yet.
pub struct Outbox {
    events: mpsc::Sender<Event>,
    backlog: VecDeque<Event>,
    room: watch::Sender<bool>,
}

impl Outbox {
    pub fn new(events: mpsc::Sender<Event>) -> Self {
        Self { events, backlog: VecDeque::new(), room: watch::Sender::new(true) }
    }

    pub fn room(&self) -> watch::Receiver<bool> {
        self.room.subscribe()
    }

    pub fn push(&mut self, event: Event) {
        match (self.backlog.back_mut(), event) {
            (Some(Event::Text(text)), Event::Text(more)) | (Some(Event::Reasoning(text)), Event::Reasoning(more)) => {
                *text += &more;
            }
            (_, event) => self.backlog.push_back(event),
        }
    }

    /// Sends as much as fits.
    pub fn flush(&mut self) {
        while let Some(event) = self.backlog.pop_front() {
            if let Err(TrySendError::Full(event)) = self.events.try_send(event) {
                self.backlog.push_front(event);
                break;
            }
        }
        let has_room = self.backlog.is_empty();
        self.room.send_if_modified(|room| std::mem::replace(room, has_room) != has_room);
    }

    /// Waits until a flush would make headway.
    pub async fn ready(&self) {
        if self.backlog.is_empty() {
            std::future::pending::<()>().await;
        }
        let _ = self.events.reserve().await;
    }

    pub async fn drain(&mut self) {
        for event in self.backlog.drain(..) {
            let _ = self.events.send(event).await;
        }
    }
}
