//! This module defines what passes between steerline and its helper processes: lines of JSON, and open files.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Write};
use std::mem::MaybeUninit;
use std::num::NonZero;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    AddressFamily, Protocol, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketType,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The `argv[0]` of a launcher. Without "steerline" in it, `pkill -9 steerline` leaves it to clean up.
pub const HELPER_NAME: &str = "sl-supervisor";
/// The argument of a launcher that is to confine itself.
pub const CONFINE: &str = "confine";
/// The argument of a launcher that is to mount a task's copy, and to stay unconfined.
pub const VIEW: &str = "view";

/// A message carries at most two sockets and a program's three standard streams.
const MAX_FILES: usize = 5;

/// These are the arguments of `socket`. A launcher that is sent a single socket reads this from it, and sends back a new
/// socket of its network namespace.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct SocketSpec {
    pub family: i32,
    pub kind: i32,
    pub protocol: i32,
}

impl SocketSpec {
    pub fn open(self) -> io::Result<OwnedFd> {
        #[cfg(target_os = "linux")]
        let flags = rustix::net::SocketFlags::CLOEXEC;
        #[cfg(not(target_os = "linux"))]
        let flags = rustix::net::SocketFlags::empty();
        let (family, kind) = (AddressFamily::from_raw(self.family as _), SocketType::from_raw(self.kind as _));
        let protocol = NonZero::new(self.protocol.cast_unsigned()).map(Protocol::from_raw);
        Ok(rustix::net::socket_with(family, kind, flags, protocol)?)
    }
}

/// This is the only message that a supervisor receives. After it, closing the socket tells the supervisor to kill.
#[derive(Serialize, Deserialize)]
pub struct SpawnRequest {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    pub cwd: OsString,
}

/// This is a message from a supervisor to steerline.
#[derive(Serialize, Deserialize)]
pub enum SupervisorReport {
    Started {
        pid: i32,
    },
    NotStarted {
        errno: Option<i32>,
        reason: String,
    },
    Exited(super::ProcessExit),
    /// This is the last report. Every process has ended, except for those named.
    Ended {
        survivors: Vec<String>,
    },
}

pub fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

pub fn send(mut socket: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    socket.write_all(&encode(message)?)
}

/// Reads ahead, so the other side must send nothing more until it has been answered.
pub fn receive<T: DeserializeOwned>(socket: &UnixStream) -> io::Result<T> {
    let mut line = Vec::new();
    BufReader::new(socket).read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}

pub fn send_files(socket: &UnixStream, files: &[OwnedFd]) -> io::Result<()> {
    let files: Vec<BorrowedFd> = files.iter().map(AsFd::as_fd).collect();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FILES))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !files.is_empty() {
        control.push(SendAncillaryMessage::ScmRights(&files));
    }
    retry_on_intr(|| rustix::net::sendmsg(socket, &[IoSlice::new(&[0])], &mut control, SendFlags::empty()))?;
    Ok(())
}

pub fn receive_files(socket: &UnixStream) -> io::Result<Vec<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_FILES))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received = retry_on_intr(|| {
        rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty())
    })?;
    if received.bytes == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut files = Vec::new();
    for message in control.drain() {
        if let RecvAncillaryMessage::ScmRights(rights) = message {
            files.extend(rights);
        }
    }
    files.iter().try_for_each(|file| fcntl_setfd(file, FdFlags::CLOEXEC))?;
    Ok(files)
}
