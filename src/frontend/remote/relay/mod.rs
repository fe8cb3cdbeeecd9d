//! The relay sits between the engine and whichever terminal is attached, so that the engine always sees a single front
//! end.

use std::collections::HashMap;

use tokio::sync::{mpsc, oneshot, watch};

use super::connected_client::{ClientEvent, ClientInfo, ClientKind, ConnectedClient};
use super::recap::Recap;
use super::wire::OutsideMessage;
use crate::protocol::{Command, Delivery, EnginePort, Event, Origin, SendId, SessionId, SessionInfo, Submission, exit};

/// The most events taken from the engine at once.
const BATCH: usize = 64;
const HUNG_UP: u8 = exit::by_signal(libc::SIGHUP);

/// The result of `steerline send`: how the message was queued (`None` if it started a turn), or why it was refused.
pub type SendResult = Result<Option<Delivery>, String>;

/// A request to the relay, from the socket's server or from this process.
pub enum RelayRequest {
    /// Attaches a terminal in place of the current one.
    Attach(EnginePort, ClientKind, ClientInfo),
    Send {
        message: OutsideMessage,
        reply: oneshot::Sender<SendResult>,
    },
    /// Shows the user a warning.
    Warn(String),
    ShutDown(u8),
}

/// The task that forwards commands and events between the engine and the current client.
pub struct Relay {
    engine: mpsc::UnboundedSender<Command>,
    /// `None` during set-up.
    session: watch::Sender<Option<SessionInfo>>,
    client: Option<ConnectedClient>,
    /// Whether the client has just attached. If so, it is shown nothing until the engine has answered `Attached`.
    awaits_started: bool,
    recap: Recap,
    syncs: PendingSyncs,
    pending_sends: HashMap<SendId, oneshot::Sender<SendResult>>,
    last_send_id: u64,
}

/// Counts the `Sync` commands that the engine has not answered yet. It answers in order, so the answers meant for
/// earlier clients come first.
#[derive(Default)]
struct PendingSyncs {
    earlier_clients: usize,
    current_client: usize,
}

impl Relay {
    pub fn new(engine: mpsc::UnboundedSender<Command>, session: watch::Sender<Option<SessionInfo>>) -> Self {
        Self {
            engine,
            session,
            client: None,
            awaits_started: false,
            recap: Recap::new(),
            syncs: PendingSyncs::default(),
            pending_sends: HashMap::new(),
            last_send_id: 0,
        }
    }

    /// Returns the engine's exit code.
    pub async fn run(
        mut self,
        mut events: mpsc::Receiver<Event>,
        mut requests: mpsc::UnboundedReceiver<RelayRequest>,
    ) -> u8 {
        let mut batch = Vec::new();
        let code = loop {
            let is_blocked = self.client.as_ref().is_some_and(ConnectedClient::blocks_engine);
            tokio::select! {
                biased;
                Some(request) = requests.recv() => self.handle_request(request),
                Some(event) = async { Some(self.client.as_mut()?.next_event().await) } => match event {
                    ClientEvent::Command(command) => self.handle_command(command),
                    ClientEvent::Changed => {}
                    ClientEvent::Disconnected => self.handle_disconnect(),
                },
                received = events.recv_many(&mut batch, BATCH), if !is_blocked => {
                    let code = match batch.last() {
                        Some(Event::Exit(code)) => Some(*code),
                        _ => (received == 0).then_some(exit::FAILED),
                    };
                    batch.drain(..).for_each(|event| self.handle_event(event));
                    if let Some(code) = code {
                        break code;
                    }
                }
            }
            if let Some(client) = &mut self.client {
                client.flush(self.session.borrow().as_ref().map(|info| &info.id));
            }
        };
        self.drop_client();
        code
    }

    fn handle_request(&mut self, request: RelayRequest) {
        match request {
            RelayRequest::Attach(port, kind, client_info) => {
                self.show(Event::info("Another terminal has taken this session over."));
                self.show(Event::Exit(exit::DONE));
                self.drop_client();
                self.client = Some(ConnectedClient::new(port, kind, client_info));
                self.awaits_started = self.session.borrow().is_some();
                if self.awaits_started {
                    self.send_to_engine(Command::Attached);
                }
            }
            RelayRequest::Send { message: OutsideMessage { text, delivery, task }, reply } => {
                self.last_send_id += 1;
                let send_id = SendId(self.last_send_id);
                self.pending_sends.insert(send_id, reply);
                self.send_to_engine(Command::Submit(Submission {
                    delivery,
                    origin: Origin::Outside(send_id),
                    task,
                    ..Submission::typed(text)
                }));
            }
            RelayRequest::Warn(text) => self.show(Event::warning(text)),
            RelayRequest::ShutDown(code) => self.send_to_engine(Command::Shutdown(code)),
        }
    }

    fn handle_command(&mut self, mut command: Command) {
        match &mut command {
            Command::Sync => self.syncs.current_client += 1,
            Command::Submit(message) => message.origin = Origin::User,
            Command::Detached => self.drop_client(),
            // Only the relay may send this, when a new client attaches.
            Command::Attached => return,
            _ => {}
        }
        self.send_to_engine(command);
    }

    /// Handles a client that disconnected. For a remote one, `on_hangup` decides whether the session keeps running.
    fn handle_disconnect(&mut self) {
        if let Some(ConnectedClient { kind: ClientKind::Remote, client_info, .. }) = &self.client {
            let on_hangup = self.session.borrow().as_ref().map(|info| info.preferences.on_hangup);
            let goes_on = on_hangup.is_some_and(|on_hangup| on_hangup.goes_on(client_info.over_ssh));
            self.send_to_engine(if goes_on { Command::Detached } else { Command::Shutdown(HUNG_UP) });
        }
        self.drop_client();
    }

    fn drop_client(&mut self) {
        self.syncs.earlier_clients += std::mem::take(&mut self.syncs.current_client);
        if let Some(client) = self.client.take() {
            client.disconnect(self.session_id());
        }
    }

    fn handle_event(&mut self, mut event: Event) {
        match &mut event {
            Event::Started(info) => return self.started(info),
            Event::Synced if self.syncs.earlier_clients > 0 => return self.syncs.earlier_clients -= 1,
            Event::Synced => self.syncs.current_client = self.syncs.current_client.saturating_sub(1),
            Event::Accepted { origin: Origin::Outside(send_id), waits, .. } => self.confirm(*send_id, Ok(*waits)),
            Event::TaskTold { origin: Origin::Outside(send_id), .. } => {
                self.confirm(*send_id, Ok(Some(Delivery::Steer)))
            }
            Event::Refused { origin: Origin::Outside(send_id), reason, .. } => {
                self.confirm(*send_id, Err(reason.clone()))
            }
            // The terminal has already seen the answer stream in, and a copy would only fill the backlog.
            Event::TurnEnded(report) => report.answer = String::new(),
            _ => {}
        }
        self.recap.follow(&event);
        self.show(event);
    }

    /// Handles `Started`. The engine also sends it in answer to `Attached`, with the current model and mode.
    fn started(&mut self, info: &SessionInfo) {
        let is_new = self.session_id().as_ref() != Some(&info.id);
        if is_new {
            self.recap.clear();
            self.session.send_replace(Some(info.clone()));
        }
        if std::mem::take(&mut self.awaits_started) {
            self.recap.greeting(info).into_iter().for_each(|event| self.show(event));
        } else if is_new {
            self.show(Event::Started(Box::new(info.clone())));
        }
    }

    fn confirm(&mut self, send_id: SendId, outcome: SendResult) {
        if let Some(reply) = self.pending_sends.remove(&send_id) {
            let _ = reply.send(outcome);
        }
    }

    fn show(&mut self, event: Event) {
        let is_due = !self.awaits_started || matches!(event, Event::Exit(_) | Event::Synced);
        if let Some(client) = self.client.as_mut().filter(|_| is_due) {
            client.show(event);
        }
    }

    fn send_to_engine(&self, command: Command) {
        let _ = self.engine.send(command);
    }

    fn session_id(&self) -> Option<SessionId> {
        self.session.borrow().as_ref().map(|info| info.id.clone())
    }
}

#[cfg(test)]
mod tests;
