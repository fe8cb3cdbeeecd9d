//! Gives one sandboxed command its network: a proxy to the outside, the host's ports that rules open, and a way in to
//! its servers.

mod proxy;
mod request;
mod servers;
mod upstream;
mod variables;

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use async_trait::async_trait;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use self::servers::ForwardedPorts;
use crate::util::disk::blocking;
use crate::workspace::process::{
    CallObserver, Launcher, ProcessSpec, RefusedCall, SocketId, SocketSet, SocketSpec, SocketTable, forward,
};

const BACKLOG: u32 = 512;

/// These rules decide where one command may connect, and hear what it was refused.
#[async_trait]
pub trait NetworkRules: Send + Sync {
    /// Judges a host before it is looked up, and again with each `address` that is tried. It may wait for the user. The
    /// error says why not.
    async fn permit(&self, host: &str, port: u16, address: Option<IpAddr>) -> Result<(), String>;

    /// Whether a rule opens this port of the host's loopback. May block.
    fn opens_port(&self, port: u16) -> bool;

    /// Whether no command's server may take this port of the host's loopback. May block.
    fn reserves_port(&self, port: u16) -> bool;

    fn refused(&self, call: RefusedCall);

    /// A host was allowed, but the proxy could not reach it.
    fn unreachable(&self, host: &str, error: &io::Error);
}

/// This is the network of one command. Dropping it closes the command's proxy and its connections.
pub struct CommandNetwork {
    shared: Arc<NetworkState>,
    proxy_port: Option<u16>,
    _proxy: JoinSet<()>,
}

/// This is what the broker's thread shares with the command's tasks.
struct NetworkState {
    sandbox: Arc<Launcher>,
    rules: Arc<dyn NetworkRules>,
    listeners: SocketSet,
    has_listened: Notify,
    forwarded: Arc<ForwardedPorts>,
    runtime: Handle,
    session_ended: CancellationToken,
}

impl CommandNetwork {
    /// Each command has a proxy port of its own, which tells whose request it is. Blocks.
    pub(super) fn new(
        sandbox: Arc<Launcher>,
        rules: Arc<dyn NetworkRules>,
        forwarded: Arc<ForwardedPorts>,
        session_ended: CancellationToken,
    ) -> io::Result<Self> {
        let (policy, mut proxy, mut proxy_port) = (sandbox.policy(), JoinSet::new(), None);
        if !policy.network && (policy.tier.namespaces || policy.tier.broker) {
            let listener = listen_inside(&sandbox, (Ipv4Addr::LOCALHOST, 0).into())?;
            sandbox.listeners().insert(SocketId(rustix::fs::fstat(&listener)?.st_ino));
            proxy_port = Some(listener.local_addr()?.port());
            let (rules, is_on_host) = (rules.clone(), !policy.has_own_loopback());
            proxy.spawn(serve(listener, is_on_host, move |client| proxy::serve(client, rules.clone())));
        }
        let (listeners, has_listened, runtime) = (SocketSet::default(), Notify::new(), Handle::current());
        let shared =
            Arc::new(NetworkState { sandbox, rules, listeners, has_listened, forwarded, runtime, session_ended });
        Ok(Self { shared, proxy_port, _proxy: proxy })
    }

    pub(super) fn confine(&self, spec: ProcessSpec) -> ProcessSpec {
        let spec = spec.inside(self.shared.sandbox.clone(), self.shared.clone());
        if self.shared.sandbox.policy().network { spec } else { variables::for_proxy(spec, self.proxy_port) }
    }

    /// Keeps the command's servers open to the user, and calls `tell` with the two ports of each. It never returns.
    pub(super) async fn open_servers(&self, tell: impl Fn(u16, u16)) {
        servers::keep_open(&self.shared, tell).await;
    }
}

impl CallObserver for NetworkState {
    fn refused(&self, call: RefusedCall) {
        self.rules.refused(call);
    }

    fn listens(&self, socket: SocketId) {
        self.listeners.insert(socket);
        self.has_listened.notify_one();
    }

    fn opens_host_port(&self, address: SocketAddr) -> bool {
        // The rule names `localhost`, which is not the rest of 127.0.0.0/8.
        let is_localhost =
            address.is_ipv6() || [Ipv4Addr::LOCALHOST, Ipv4Addr::UNSPECIFIED].map(IpAddr::V4).contains(&address.ip());
        if !is_localhost || !self.rules.opens_port(address.port()) {
            return false;
        }
        if self.sandbox.policy().has_own_loopback() {
            let _context = self.runtime.enter();
            // This fails if another command has just opened the same port.
            if let Ok(listener) = listen_inside(&self.sandbox, address) {
                let to_host = serve(listener, false, move |client| async move {
                    relay(client, TcpStream::connect(("localhost", address.port())).await?).await
                });
                self.runtime.spawn(self.session_ended.clone().run_until_cancelled_owned(to_host));
            }
        }
        true
    }
}

/// Blocks.
fn socket_inside(sandbox: &Launcher, address: SocketAddr) -> io::Result<TcpSocket> {
    let family = if address.is_ipv4() { libc::AF_INET } else { libc::AF_INET6 };
    let socket =
        std::net::TcpStream::from(sandbox.socket(SocketSpec { family, kind: libc::SOCK_STREAM, protocol: 0 })?);
    socket.set_nonblocking(true)?;
    Ok(TcpSocket::from_std_stream(socket))
}

/// Blocks.
fn listen_inside(sandbox: &Launcher, address: SocketAddr) -> io::Result<TcpListener> {
    let socket = socket_inside(sandbox, address)?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Handles connections until it is dropped, which also ends them. On the host's loopback it serves only this user.
async fn serve<F>(listener: TcpListener, is_on_host: bool, handle: impl Fn(TcpStream) -> F + Clone + Send + 'static)
where
    F: Future<Output = io::Result<()>> + Send,
{
    let mut connections = JoinSet::new();
    loop {
        let Ok((client, _)) = listener.accept().await else {
            // The usual cause is a lack of descriptors, which passes as connections end.
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            continue;
        };
        while connections.try_join_next().is_some() {}
        let handle = handle.clone();
        connections.spawn(async move {
            if is_on_host && !is_from_this_user(&client).await? {
                return Ok(());
            }
            handle(client).await
        });
    }
}

async fn is_from_this_user(client: &TcpStream) -> io::Result<bool> {
    let (peer, port) = (client.peer_addr()?, client.local_addr()?.port());
    let found = blocking(move || SocketTable::of_host()?.tcp_client(peer, port)).await?;
    Ok(found.is_some_and(|socket| socket.user == rustix::process::geteuid().as_raw()))
}

async fn relay(mut one: TcpStream, mut other: TcpStream) -> io::Result<()> {
    one.set_nodelay(true).and(other.set_nodelay(true))?;
    let ((mut from_one, mut to_one), (mut from_other, mut to_other)) = (one.split(), other.split());
    tokio::try_join!(forward(&mut from_one, &mut to_other), forward(&mut from_other, &mut to_one)).map(drop)
}
