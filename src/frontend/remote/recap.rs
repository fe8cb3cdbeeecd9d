//! What a terminal that attaches is shown.
//!
//! Nobody can tell when a connection silently died, so what was written to it counts as missed. The user was surely
//! there when they last started a turn, and the recap begins at that message.

use super::backlog::Backlog;
use crate::protocol::{Event, Origin, SessionInfo, Status};

const RECAP_BYTES: usize = 256 * 1024;

/// The events since the user last started a turn.
pub struct Recap {
    events: Backlog,
    status: Status,
}

impl Recap {
    pub fn new() -> Self {
        Self { events: Backlog::new(RECAP_BYTES), status: Status::default() }
    }

    pub fn clear(&mut self) {
        self.events = Backlog::new(RECAP_BYTES);
    }

    pub fn follow(&mut self, event: &Event) {
        match event {
            Event::Status(status) => self.status = *status,
            Event::History(events) => events.iter().for_each(|event| self.events.push(event)),
            Event::Accepted { origin: Origin::User, waits: None, .. } => {
                self.clear();
                self.events.push(event);
            }
            // The engine puts an open question again, and the rest answered the terminal that asked.
            Event::EditDiff(_) | Event::Draft(_) => {}
            Event::Asked(_) | Event::Settled(_) | Event::Listing(_) | Event::Diff(_) | Event::Synced => {}
            Event::Output { .. }
            | Event::ModeChanged(_)
            | Event::CommandsChanged(_)
            | Event::ModelChanged { .. }
            | Event::EffortChanged { .. } => {}
            Event::Started(_) | Event::Progress { .. } | Event::Exit(_) => {}
            _ => self.events.push(event),
        }
        self.events.trim();
    }

    pub fn greeting(&self, info: &SessionInfo) -> Vec<Event> {
        let mut past = self.events.replay(&info.id);
        // What is still under way stays out of the history, so that it carries on where it stands.
        let under_way = past.iter().rev().take_while(|event| is_open_ended(event)).count();
        let present = past.split_off(past.len() - under_way);
        let joined = Event::info(format!("Attached to session {}", info.id));
        let opening = [Event::Started(Box::new(info.clone())), Event::Status(self.status), joined];
        opening.into_iter().chain((!past.is_empty()).then_some(Event::History(past))).chain(present).collect()
    }
}

fn is_open_ended(event: &Event) -> bool {
    matches!(
        event,
        Event::Text(_)
            | Event::Reasoning(_)
            | Event::CallStreaming { .. }
            | Event::ToolStarted(_)
            | Event::ToolOutput { .. }
    )
}
