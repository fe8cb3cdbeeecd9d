//! Decides where a sandboxed command may connect, asks the user while it waits, and notes for the model what was
//! refused.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::tools::context::denied;
use crate::tools::{Consent, ToolContext, ToolError};
use crate::util::disk::blocking;
use crate::util::sync::lock;
use crate::util::text::one_line;
use crate::workspace::guard::{Action, Destination, Guard, Ruling};
use crate::workspace::process::RefusedCall;
use crate::workspace::sandbox::NetworkRules;

const MAX_NOTES: usize = 6;
const NOTE_CHARS: usize = 400;
const IN_BACKGROUND: &str =
    "A command in the background can't ask the user. Reach the host once from a foreground command, which asks.";
/// The C library tries these sockets for every look-up of a user or a host, and does without them.
const ROUTINE_SOCKETS: [&str; 5] = ["/run/systemd", "/var/run/nscd", "/run/nscd", "/var/lib/sss", "/dev/log"];

/// The judge of one command's connections.
pub struct CommandConnections {
    guard: Arc<Guard>,
    /// The hosts that were refused, and why. It is locked during a question, so that only one is asked at a time.
    refused_hosts: tokio::sync::Mutex<HashMap<Destination, String>>,
    call_ended: CancellationToken,
    state: Mutex<ConnectionState>,
}

#[derive(Default)]
struct ConnectionState {
    /// The user can be asked only until the tool call returns.
    call: Option<ToolContext>,
    notes: Vec<String>,
    /// Many programs open a UDP socket that they can do without, so it is told only of a command that failed.
    tried_udp: bool,
    asking_since: Option<Instant>,
    time_asking: Duration,
}

impl CommandConnections {
    pub fn new(context: &ToolContext) -> Arc<Self> {
        // A hook that has answered for the command has not answered for its hosts.
        let call = Some(ToolContext { consent: Consent::AsRuled, ..context.clone() });
        Arc::new(Self {
            guard: context.workspace.guard.clone(),
            refused_hosts: tokio::sync::Mutex::default(),
            call_ended: CancellationToken::new(),
            state: Mutex::new(ConnectionState { call, ..ConnectionState::default() }),
        })
    }

    /// Waits until no question is open.
    pub async fn answered(&self) {
        drop(self.refused_hosts.lock().await);
    }

    /// Withdraws any open question, and asks no more.
    pub fn end_call(&self) {
        self.state().call = None;
        self.call_ended.cancel();
    }

    /// How long the command has waited for the user since this was last called. That time is not the command's.
    pub fn take_time_asking(&self) -> Duration {
        let mut state = self.state();
        let so_far = state.asking_since.as_mut().map(|since| std::mem::replace(since, Instant::now()).elapsed());
        std::mem::take(&mut state.time_asking) + so_far.unwrap_or_default()
    }

    /// What the model is to know of the command's connections so far.
    pub fn notes(&self, has_failed: bool) -> Vec<String> {
        let state = self.state();
        let udp = "the sandbox has no UDP here, and so no DNS: programs reach other hosts through $HTTPS_PROXY";
        let udp = (has_failed && state.tried_udp && state.notes.is_empty()).then(|| udp.to_owned());
        state.notes.iter().cloned().chain(udp).collect()
    }

    pub fn note(&self, text: &str) {
        let (notes, text) = (&mut self.state().notes, one_line(text, NOTE_CHARS));
        if notes.len() < MAX_NOTES && !notes.contains(&text) {
            notes.push(text);
        }
    }

    async fn decide(&self, destination: Destination) -> Result<(), String> {
        let (guard, action) = (self.guard.clone(), Action::Net(destination.clone()));
        let judged = action.clone();
        match blocking(move || guard.judge(&judged)).await {
            Ruling::Allow(_) => return Ok(()),
            Ruling::Deny(reason) => return Err(denied(&reason).to_string()),
            Ruling::Ask { .. } => {}
        }
        let mut refused = self.refused_hosts.lock().await;
        if let Some(why) = refused.get(&destination) {
            return Err(why.clone());
        }
        let call = self.state().call.clone().ok_or(IN_BACKGROUND)?;
        self.state().asking_since = Some(Instant::now());
        let answer = self.call_ended.run_until_cancelled(call.authorize(action, None)).await;
        let waited = self.take_time_asking();
        let mut state = self.state();
        (state.asking_since, state.time_asking) = (None, waited);
        let why = match answer {
            Some(Ok(_)) => return Ok(()),
            Some(Err(refused @ ToolError::Refused(_))) => refused.to_string(),
            _ => "The user had not answered yet.".into(),
        };
        refused.insert(destination, why.clone());
        Err(why)
    }

    fn state(&self) -> MutexGuard<'_, ConnectionState> {
        lock(&self.state)
    }
}

#[async_trait]
impl NetworkRules for CommandConnections {
    async fn permit(&self, host: &str, port: u16, address: Option<IpAddr>) -> Result<(), String> {
        let named = Destination::new(host, port).ok_or("That is not a host name.")?;
        let Some(destination) = address.map_or(Some(named.clone()), |address| named.resolved_to(address)) else {
            return Ok(());
        };
        let shown = if address.is_some() { format!("{named} at {destination}") } else { named.to_string() };
        let decided = self.decide(destination).await;
        decided.inspect_err(|why| self.note(&format!("the connection to {shown} was refused. {why}")))
    }

    fn opens_port(&self, port: u16) -> bool {
        self.guard.opened_ports().contains(&port)
    }

    fn reserves_port(&self, port: u16) -> bool {
        self.guard.names_port(port) || self.guard.sandbox().model_ports().contains(&port)
    }

    fn refused(&self, call: RefusedCall) {
        const PROXY: &str = "only programs that use $HTTPS_PROXY reach other hosts";
        let what = match call {
            RefusedCall::Udp => return self.state().tried_udp = true,
            RefusedCall::UnixSocket(path) if ROUTINE_SOCKETS.iter().any(|usual| path.starts_with(usual)) => return,
            RefusedCall::UnixSocket(path) => format!("the socket {}, as no sandboxed command made it", path.display()),
            RefusedCall::Address(address) => format!("a direct connection to {address}: {PROXY}"),
            RefusedCall::NameLookup => format!("a DNS look-up: {PROXY}"),
            RefusedCall::HostPort(port) => {
                format!(
                    "localhost:{port}, a server outside it, which the user can open with the rule net(localhost:{port})"
                )
            }
            // Git tries to touch an object that a copy borrows, and writes its own if it can't.
            RefusedCall::Attributes(path)
                if self.guard.copy_view().is_some()
                    && path.ancestors().any(|above| above.ends_with(".git/objects")) =>
            {
                return;
            }
            RefusedCall::Attributes(path) => format!("a change to {}, which is not writable", path.display()),
            RefusedCall::Signal(process) => format!("a signal to {process}, a process outside it"),
        };
        self.note(&format!("the sandbox refused {what}. {}", super::confined::WAY_OUT));
    }

    fn unreachable(&self, host: &str, error: &io::Error) {
        self.note(&format!("{host} is allowed, but could not be reached: {error}"));
    }
}
