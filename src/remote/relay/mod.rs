//! Stands between the engine and whichever terminal holds the session, so that the engine sees one front end for good.

use std::collections::HashMap;

use tokio::sync::{mpsc, oneshot, watch};

use super::recap::Recap;
use super::seat::{Holder, Seat, Stir, Traits};
use crate::protocol::{Command, Delivery, EnginePort, Event, Origin, SessionId, SessionInfo, Submission, Ticket, exit};

/// The most events taken from the engine at once.
const BATCH: usize = 64;
const HUNG_UP: u8 = exit::by_signal(libc::SIGHUP);

/// How a message was taken (`None` if it started a turn), or why not.
pub type Receipt = Result<Option<Delivery>, String>;

pub enum Call {
    /// A terminal takes the session.
    Hold(EnginePort, Holder, Traits),
    Send {
        text: String,
        delivery: Option<Delivery>,
        receipt: oneshot::Sender<Receipt>,
    },
    /// For the user to know.
    Warn(String),
    ShutDown(u8),
}

pub struct Relay {
    engine: mpsc::UnboundedSender<Command>,
    /// `None` during set-up.
    session: watch::Sender<Option<SessionInfo>>,
    seat: Option<Seat>,
    /// The holder is new, and is shown nothing until the engine has answered its `Attached`.
    awaits_greeting: bool,
    recap: Recap,
    syncs: Syncs,
    receipts: HashMap<Ticket, oneshot::Sender<Receipt>>,
    last_ticket: u64,
}

/// Each `Sync` that the engine has yet to answer. It answers in order, so those of earlier terminals come first.
#[derive(Default)]
struct Syncs {
    of_others: usize,
    of_holder: usize,
}

impl Relay {
    pub fn new(engine: mpsc::UnboundedSender<Command>, session: watch::Sender<Option<SessionInfo>>) -> Self {
        Self {
            engine,
            session,
            seat: None,
            awaits_greeting: false,
            recap: Recap::new(),
            syncs: Syncs::default(),
            receipts: HashMap::new(),
            last_ticket: 0,
        }
    }

    /// Returns the engine's exit code.
    pub async fn run(mut self, mut events: mpsc::Receiver<Event>, mut calls: mpsc::UnboundedReceiver<Call>) -> u8 {
        let mut batch = Vec::new();
        let code = loop {
            let is_held_up = self.seat.as_ref().is_some_and(Seat::holds_work_up);
            tokio::select! {
                biased;
                Some(call) = calls.recv() => self.take(call),
                Some(stir) = async { Some(self.seat.as_mut()?.stir().await) } => match stir {
                    Stir::Command(command) => self.obey(command),
                    Stir::Changed => {}
                    Stir::Left => self.part(),
                },
                received = events.recv_many(&mut batch, BATCH), if !is_held_up => {
                    let code = match batch.last() {
                        Some(Event::Exit(code)) => Some(*code),
                        _ => (received == 0).then_some(exit::FAILED),
                    };
                    batch.drain(..).for_each(|event| self.pass_on(event));
                    if let Some(code) = code {
                        break code;
                    }
                }
            }
            if let Some(seat) = &mut self.seat {
                seat.flush(self.session.borrow().as_ref().map(|info| &info.id));
            }
        };
        self.unseat();
        code
    }

    fn take(&mut self, call: Call) {
        match call {
            Call::Hold(port, holder, traits) => {
                self.show(Event::info("Another terminal has taken this session over."));
                self.show(Event::Exit(exit::DONE));
                self.unseat();
                self.seat = Some(Seat::new(port, holder, traits));
                self.awaits_greeting = self.session.borrow().is_some();
                if self.awaits_greeting {
                    self.tell(Command::Attached);
                }
            }
            Call::Send { text, delivery, receipt } => {
                self.last_ticket += 1;
                let ticket = Ticket(self.last_ticket);
                self.receipts.insert(ticket, receipt);
                self.tell(Command::Submit(Submission { text, delivery, origin: Origin::Outside(ticket), piped: None }));
            }
            Call::Warn(text) => self.show(Event::warning(text)),
            Call::ShutDown(code) => self.tell(Command::Shutdown(code)),
        }
    }

    fn obey(&mut self, mut command: Command) {
        match &mut command {
            Command::Sync => self.syncs.of_holder += 1,
            Command::Submit(message) => message.origin = Origin::User,
            Command::Detached => self.unseat(),
            // Only a new holder is greeted.
            Command::Attached => return,
            _ => {}
        }
        self.tell(command);
    }

    /// The holder has gone.
    fn part(&mut self) {
        if let Some(Seat { holder: Holder::Attached, traits, .. }) = &self.seat {
            let on_hangup = self.session.borrow().as_ref().map(|info| info.preferences.on_hangup);
            let goes_on = on_hangup.is_some_and(|on_hangup| on_hangup.goes_on(traits.over_ssh));
            self.tell(if goes_on { Command::Detached } else { Command::Shutdown(HUNG_UP) });
        }
        self.unseat();
    }

    fn unseat(&mut self) {
        self.syncs.of_others += std::mem::take(&mut self.syncs.of_holder);
        if let Some(seat) = self.seat.take() {
            seat.dismiss(self.session_id());
        }
    }

    fn pass_on(&mut self, mut event: Event) {
        match &mut event {
            Event::Started(info) => return self.started(info),
            Event::Synced if self.syncs.of_others > 0 => return self.syncs.of_others -= 1,
            Event::Synced => self.syncs.of_holder = self.syncs.of_holder.saturating_sub(1),
            Event::Accepted { origin: Origin::Outside(ticket), waits, .. } => self.confirm(*ticket, Ok(*waits)),
            Event::Refused { origin: Origin::Outside(ticket), reason, .. } => {
                self.confirm(*ticket, Err(reason.clone()))
            }
            // A terminal has seen it stream, and a copy would only take up the backlog.
            Event::TurnEnded(report) => report.answer = String::new(),
            _ => {}
        }
        self.recap.follow(&event);
        self.show(event);
    }

    /// The engine also says this in answer to `Attached`, with the model and mode as they now are.
    fn started(&mut self, info: &SessionInfo) {
        let is_new = self.session_id().as_ref() != Some(&info.id);
        if is_new {
            self.recap.clear();
            self.session.send_replace(Some(info.clone()));
        }
        if std::mem::take(&mut self.awaits_greeting) {
            self.recap.greeting(info).into_iter().for_each(|event| self.show(event));
        } else if is_new {
            self.show(Event::Started(Box::new(info.clone())));
        }
    }

    fn confirm(&mut self, ticket: Ticket, outcome: Receipt) {
        if let Some(receipt) = self.receipts.remove(&ticket) {
            let _ = receipt.send(outcome);
        }
    }

    fn show(&mut self, event: Event) {
        let is_due = !self.awaits_greeting || matches!(event, Event::Exit(_) | Event::Synced);
        if let Some(seat) = self.seat.as_mut().filter(|_| is_due) {
            seat.show(event);
        }
    }

    fn tell(&self, command: Command) {
        let _ = self.engine.send(command);
    }

    fn session_id(&self) -> Option<SessionId> {
        self.session.borrow().as_ref().map(|info| info.id.clone())
    }
}

#[cfg(test)]
mod tests;
