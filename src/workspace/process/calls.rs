//! This module defines what steerline learns from a sandboxed command's system calls, and from the kernel's table of
//! sockets.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Mutex;

use crate::util::sync::lock;

/// This is something that a command tried, and that the sandbox refused.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux has a sandbox"))]
pub enum RefusedCall {
    /// A connection to the outside that did not go through the proxy.
    Address(SocketAddr),
    NameLookup,
    Udp,
    /// A port of the host's loopback, where a program outside the sandbox listens.
    HostPort(u16),
    UnixSocket(PathBuf),
    /// A change of a file's mode, owner, times or length.
    Attributes(PathBuf),
    Signal(i32),
}

/// An observer follows one command. It is called on the broker's thread, while the command waits.
#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only Linux has a sandbox"))]
pub trait CallObserver: Send + Sync {
    fn refused(&self, call: RefusedCall);

    /// The command is about to listen on this socket.
    fn listens(&self, socket: SocketId);

    /// Whether the command may reach this address of the host's loopback. If so, the way there is open on return.
    fn opens_host_port(&self, address: SocketAddr) -> bool;
}

/// This is a socket's inode number, by which the kernel lists it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SocketId(pub u64);

/// This is a set of sockets that several threads share.
#[derive(Default)]
pub struct SocketSet(Mutex<HashSet<SocketId>>);

impl SocketSet {
    pub fn insert(&self, socket: SocketId) {
        lock(&self.0).insert(socket);
    }

    pub fn contains(&self, socket: SocketId) -> bool {
        lock(&self.0).contains(&socket)
    }
}

/// This is a TCP socket, as the kernel lists it.
#[derive(Clone, Copy, Debug)]
pub struct TcpEntry {
    pub id: SocketId,
    pub local: SocketAddr,
    pub user: u32,
}
