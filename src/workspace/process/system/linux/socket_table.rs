//! This module reads the kernel's table of sockets, over netlink. `/proc/net` would not say which file a Unix socket
//! is bound to.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::OwnedFd;

use rustix::net::{RecvFlags, SendFlags, recv, send};

use crate::workspace::process::{Launcher, SocketId, SocketSpec, TcpEntry};

const TABLE_SOCKET: SocketSpec =
    SocketSpec { family: libc::AF_NETLINK, kind: libc::SOCK_DGRAM, protocol: libc::NETLINK_SOCK_DIAG };
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const HEADER_BYTES: usize = 16;
const LISTENING: u32 = 1 << 10;
/// Asks for a Unix socket's name and file.
const SHOW_NAME_AND_FILE: u32 = 0b11;

/// This is a view of the sockets of one network namespace.
pub struct SocketTable(OwnedFd);

/// This is a Unix socket that listens.
pub(super) struct UnixEntry {
    pub id: SocketId,
    pub name: Vec<u8>,
    /// The low half of its file's inode number, and the device in the kernel's own encoding.
    pub file: Option<(u32, u32)>,
}

impl SocketTable {
    pub fn of_host() -> io::Result<Self> {
        TABLE_SOCKET.open().map(Self)
    }

    pub fn of_sandbox(sandbox: &Launcher) -> io::Result<Self> {
        sandbox.socket(TABLE_SOCKET).map(Self)
    }

    /// Lists those on one port, or on all if `port` is 0.
    pub fn tcp_listeners(&self, port: u16) -> io::Result<Vec<TcpEntry>> {
        self.tcp(LISTENING, port, 0)
    }

    /// Finds the socket at the far end of a loopback connection to `server_port`, unless it has been closed.
    pub fn tcp_client(&self, client: SocketAddr, server_port: u16) -> io::Result<Option<TcpEntry>> {
        let found = self.tcp(!LISTENING, client.port(), server_port)?;
        Ok(found.into_iter().find(|entry| entry.id.0 != 0 && entry.local.ip() == client.ip().to_canonical()))
    }

    fn tcp(&self, states: u32, local_port: u16, remote_port: u16) -> io::Result<Vec<TcpEntry>> {
        let mut entries = Vec::new();
        for family in [libc::AF_INET, libc::AF_INET6] {
            // The kernel's `inet_diag_req_v2`.
            let mut request = [0; 56];
            request[..2].copy_from_slice(&[family as u8, libc::IPPROTO_TCP as u8]);
            request[4..8].copy_from_slice(&states.to_ne_bytes());
            request[8..10].copy_from_slice(&local_port.to_be_bytes());
            request[10..12].copy_from_slice(&remote_port.to_be_bytes());
            entries.extend(self.dump(&request, tcp_entry)?);
        }
        Ok(entries)
    }

    pub(super) fn unix_listeners(&self) -> io::Result<Vec<UnixEntry>> {
        // The kernel's `unix_diag_req`.
        let mut request = [0; 24];
        request[0] = libc::AF_UNIX as u8;
        request[4..8].copy_from_slice(&LISTENING.to_ne_bytes());
        request[12..16].copy_from_slice(&SHOW_NAME_AND_FILE.to_ne_bytes());
        self.dump(&request, unix_entry)
    }

    fn dump<T>(&self, request: &[u8], parse: fn(&[u8]) -> Option<T>) -> io::Result<Vec<T>> {
        let length = (HEADER_BYTES + request.len()) as u32;
        let flags = (libc::NLM_F_REQUEST | libc::NLM_F_DUMP) as u16;
        let header = [&length.to_ne_bytes()[..], &SOCK_DIAG_BY_FAMILY.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8]];
        send(&self.0, &[&header.concat(), request].concat(), SendFlags::empty())?;

        let (mut entries, mut buffer) = (Vec::new(), vec![0; 32 * 1024]);
        loop {
            let (count, _) = rustix::io::retry_on_intr(|| recv(&self.0, &mut buffer[..], RecvFlags::empty()))?;
            let mut rest = &buffer[..count];
            while let (Some(length), Some(kind)) = (word(rest, 0), field(rest, 4).map(u16::from_ne_bytes)) {
                let body = rest.get(HEADER_BYTES..length as usize).ok_or(io::ErrorKind::InvalidData)?;
                match (i32::from(kind), word(body, 0).map_or(0, u32::cast_signed)) {
                    (libc::NLMSG_DONE, 0) => return Ok(entries),
                    (libc::NLMSG_DONE | libc::NLMSG_ERROR, error) => return Err(io::Error::from_raw_os_error(-error)),
                    _ => entries.extend(parse(body)),
                }
                rest = rest.get((length as usize).next_multiple_of(4)..).unwrap_or_default();
            }
        }
    }
}

/// Reads the kernel's `inet_diag_msg`.
fn tcp_entry(message: &[u8]) -> Option<TcpEntry> {
    let address = match i32::from(*message.first()?) {
        libc::AF_INET => IpAddr::from(field::<4>(message, 8)?),
        _ => IpAddr::from(field::<16>(message, 8)?).to_canonical(),
    };
    let local = SocketAddr::new(address, u16::from_be_bytes(field(message, 4)?));
    Some(TcpEntry { id: SocketId(word(message, 68)?.into()), local, user: word(message, 64)? })
}

/// Reads the kernel's `unix_diag_msg`, and the attributes after it.
fn unix_entry(message: &[u8]) -> Option<UnixEntry> {
    let mut entry = UnixEntry { id: SocketId(word(message, 4)?.into()), name: Vec::new(), file: None };
    let mut rest = message.get(16..)?;
    while let (Some(length), Some(kind)) = (field(rest, 0), field(rest, 2)) {
        let length = usize::from(u16::from_ne_bytes(length));
        let value = rest.get(4..length)?;
        match u16::from_ne_bytes(kind) {
            0 => entry.name = value.to_vec(),
            1 => entry.file = word(value, 0).zip(word(value, 4)),
            _ => {}
        }
        rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
    }
    Some(entry)
}

pub(super) fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    field(bytes, at).map(u32::from_ne_bytes)
}
