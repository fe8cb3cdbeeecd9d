//! Opens the servers of a background command on the host's loopback, so that the user's browser reaches them.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::task::JoinSet;

use super::{NetworkState, relay, serve, socket_inside};
use crate::util::disk::blocking;
use crate::util::sync::lock;
use crate::workspace::process::SocketTable;

/// Nothing tells of a socket's closing, so the kernel is asked this often while a server runs.
const CHECK_EVERY: Duration = Duration::from_millis(250);
/// The broker tells of a `listen` before the kernel has made the call, so the first check may be too early.
const CHECKS_AFTER_LISTEN: u32 = 8;
const MAX_SERVERS: usize = 16;
/// Ports below this belong to the system's services.
const FIRST_USER_PORT: u16 = 1024;

/// The ports of the host's loopback that lead to the same port in the sandbox, and so to nothing of the user's.
#[derive(Default)]
pub struct ForwardedPorts(Mutex<Vec<Weak<u16>>>);

impl ForwardedPorts {
    pub fn contains(&self, port: u16) -> bool {
        lock(&self.0).iter().filter_map(Weak::upgrade).any(|open| *open == port)
    }

    /// The port counts for as long as the result is held.
    fn add(&self, port: u16) -> Arc<u16> {
        let (mut ports, port) = (lock(&self.0), Arc::new(port));
        ports.retain(|port| port.strong_count() > 0);
        ports.push(Arc::downgrade(&port));
        port
    }
}

pub async fn keep_open(network: &Arc<NetworkState>, tell: impl Fn(u16, u16)) {
    // Dropping a server's tasks closes its port.
    let mut open: HashMap<u16, JoinSet<()>> = HashMap::new();
    let mut checks_left = 0;
    loop {
        if open.is_empty() && checks_left == 0 {
            network.has_listened.notified().await;
            checks_left = CHECKS_AFTER_LISTEN;
        }
        tokio::time::sleep(CHECK_EVERY).await;
        checks_left = checks_left.saturating_sub(1);

        let shared = network.clone();
        let Ok(servers) = blocking(move || servers_of(&shared)).await else { continue };
        open.retain(|port, _| servers.iter().any(|server| server.port() == *port));
        for server in servers {
            if open.len() < MAX_SERVERS && !open.contains_key(&server.port()) {
                match open_on_host(network, server).await {
                    Ok((host_port, tasks)) => {
                        open.insert(server.port(), tasks);
                        tell(server.port(), host_port);
                    }
                    Err(error) => tracing::warn!(port = server.port(), %error, "can't open a command's server"),
                }
            }
        }
    }
}

/// Blocks.
fn servers_of(network: &NetworkState) -> io::Result<Vec<SocketAddr>> {
    let listeners = SocketTable::of_sandbox(&network.sandbox)?.tcp_listeners(0)?;
    Ok(listeners
        .into_iter()
        .filter(|socket| network.listeners.contains(socket.id))
        .map(|socket| socket.local)
        .collect())
}

async fn open_on_host(network: &Arc<NetworkState>, server: SocketAddr) -> io::Result<(u16, JoinSet<()>)> {
    let mut tasks = JoinSet::new();
    if !network.sandbox.policy().has_own_loopback() {
        return Ok((server.port(), tasks));
    }
    let rules = network.rules.clone();
    let listeners = blocking(move || {
        let port = server.port();
        let same = (port >= FIRST_USER_PORT && !rules.reserves_port(port)).then(|| listen_on_host(port).ok());
        same.flatten().map_or_else(|| listen_on_host(0), Ok)
    });
    let mut host_port = 0;
    for listener in listeners.await? {
        host_port = listener.local_addr()?.port();
        listener.set_nonblocking(true)?;
        let sandbox = network.sandbox.clone();
        tasks.spawn(serve(tokio::net::TcpListener::from_std(listener)?, true, move |client| {
            let sandbox = sandbox.clone();
            async move {
                let socket = blocking(move || socket_inside(&sandbox, server)).await?;
                // On Linux, connecting to the unspecified address reaches the loopback.
                relay(client, socket.connect(server).await?).await
            }
        }));
    }
    if host_port == server.port() {
        let forwarded = network.forwarded.add(host_port);
        tasks.spawn(async move {
            let _forwarded = forwarded;
            std::future::pending().await
        });
    }
    Ok((host_port, tasks))
}

/// A browser may take `localhost` for either address, so a port is free only if both are.
fn listen_on_host(port: u16) -> io::Result<Vec<TcpListener>> {
    let first = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    match TcpListener::bind((IpAddr::from(Ipv6Addr::LOCALHOST), first.local_addr()?.port())) {
        Err(error) if error.kind() == io::ErrorKind::AddrInUse && port != 0 => Err(error),
        second => Ok([first].into_iter().chain(second).collect()),
    }
}
