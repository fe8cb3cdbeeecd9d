//! This module judges a command's sockets. A command may connect to what a sandboxed command listens on, and to little
//! else.

use std::ffi::OsStr;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use rustix::fs::{FileType, Mode, OFlags, fstat, getxattr, open};
use rustix::io::Errno;

use super::super::socket_table::{UnixEntry, field};
use super::super::syscalls::SOCKET_TYPE_MASK;
use super::super::{SocketTable, checked};
use super::call::{CallAnswer, StoppedCall, number_in, pinned_path};
use super::{Broker, errno};
use crate::workspace::process::{Launcher, RefusedCall, SocketId, SocketSpec};

const DNS_PORT: u16 = 53;

/// This is an address that has passed, in the form that `connect` takes.
struct JudgedAddress {
    bytes: Vec<u8>,
    /// For a Unix socket, the address leads to this file, so no rename can change its meaning.
    _file: Option<OwnedFd>,
}

impl Broker {
    pub(super) fn listen(&self, call: &StoppedCall) -> Result<CallAnswer, Errno> {
        // A command can hold no listening socket of the host, so whichever socket this is, it is a command's.
        let name = call.descriptor_path(call.int(0)).read_link().unwrap_or_default();
        let inode = name.to_str().and_then(|name| name.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok());
        if let Some(socket) = inode.map(SocketId) {
            self.sandbox.listeners().insert(socket);
            self.observer.listens(socket);
        }
        Ok(CallAnswer::Continue)
    }

    /// Makes a TCP socket that is tied to the loopback, so that the outside can't reach a server on `0.0.0.0`.
    pub(super) fn loopback_socket(&self, call: &StoppedCall) -> Result<CallAnswer, Errno> {
        let spec = SocketSpec { family: call.int(0), kind: call.int(1), protocol: call.int(2) };
        // UDP needs no `connect`, so where it sends can't be judged.
        if spec.kind & SOCKET_TYPE_MASK != libc::SOCK_STREAM || ![0, libc::IPPROTO_TCP].contains(&spec.protocol) {
            self.observer.refused(RefusedCall::Udp);
            return Err(Errno::PROTONOSUPPORT);
        }
        let socket = spec.open().map_err(errno)?;
        // SAFETY: the kernel only reads the name, whose length it is told.
        let tied = unsafe {
            libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_BINDTODEVICE, c"lo".as_ptr().cast(), 3)
        };
        checked(tied).map_err(errno)?;
        call.give(socket, spec.kind, None)
    }

    pub(super) fn connect(&self, call: StoppedCall) {
        let length = (call.args[2] as usize).min(size_of::<libc::sockaddr_storage>());
        let judged = call.bytes(1, length).and_then(|address| self.judge(&call, address));
        let tier = self.sandbox.policy().tier;
        match judged {
            // The kernel enforces all of it, and the broker looked only in order to tell the model.
            _ if tier.namespaces && tier.landlock_stops_unix_sockets() => call.answer(Ok(CallAnswer::Continue)),
            Err(errno) => call.answer(Err(errno)),
            Ok(address) => {
                // The connection may have to wait for a server whose own calls need this thread.
                let (sandbox, call) = (self.sandbox.clone(), Arc::new(call));
                let waiting = call.clone();
                let connect = move || waiting.answer(connect_for(&waiting, &address, &sandbox));
                if std::thread::Builder::new().spawn(connect).is_err() {
                    call.answer(Err(Errno::NOMEM));
                }
            }
        }
    }

    fn judge(&self, call: &StoppedCall, bytes: Vec<u8>) -> Result<JudgedAddress, Errno> {
        let port = field(&bytes, 2).map(u16::from_be_bytes);
        let internet = |address: Option<IpAddr>| address.zip(port).map(SocketAddr::from).ok_or(Errno::INVAL);
        match (family_of(&bytes), bytes.get(2..).unwrap_or_default()) {
            (libc::AF_UNSPEC, _) => {}
            (libc::AF_INET, _) => self.judge_internet(internet(field::<4>(&bytes, 4).map(IpAddr::from))?)?,
            (libc::AF_INET6, _) => self.judge_internet(internet(field::<16>(&bytes, 8).map(IpAddr::from))?)?,
            (libc::AF_UNIX, name @ [0, ..]) => self.judge_abstract(name)?,
            (libc::AF_UNIX, name) => {
                let path = name.split(|byte| *byte == 0).next().unwrap_or_default();
                let file = self.judge_socket_file(call, Path::new(OsStr::from_bytes(path)))?;
                let bytes = [&bytes[..2], pinned_path(&file).as_os_str().as_bytes(), &[0]].concat();
                return Ok(JudgedAddress { bytes, _file: Some(file) });
            }
            _ => return Err(Errno::AFNOSUPPORT),
        }
        Ok(JudgedAddress { bytes, _file: None })
    }

    fn judge_internet(&self, address: SocketAddr) -> Result<(), Errno> {
        let (policy, ip, port) = (self.sandbox.policy(), address.ip().to_canonical(), address.port());
        let refuse = |call| self.observer.refused(if port == DNS_PORT { RefusedCall::NameLookup } else { call });
        if policy.network {
            return Ok(());
        }
        if !ip.is_loopback() && !ip.is_unspecified() {
            refuse(RefusedCall::Address(address));
            return Err(Errno::NETUNREACH);
        }
        // Nothing listens on port 0. The C library connects there to sort addresses.
        let listeners = |table: &SocketTable| table.tcp_listeners(port).ok().filter(|_| port != 0).unwrap_or_default();
        let found = self.sockets().map(listeners).unwrap_or_default();
        let is_own = |socket| policy.has_own_loopback() || self.sandbox.listeners().contains(socket);
        if !found.is_empty() && found.iter().all(|entry| is_own(entry.id))
            || self.observer.opens_host_port(SocketAddr::new(ip, port))
        {
            return Ok(());
        }
        if SocketTable::of_host().is_ok_and(|table| !listeners(&table).is_empty()) {
            refuse(RefusedCall::HostPort(port));
        }
        if policy.has_own_loopback() { Ok(()) } else { Err(Errno::CONNREFUSED) }
    }

    fn judge_abstract(&self, name: &[u8]) -> Result<(), Errno> {
        let shown = format!("@{}", crate::util::text::lossy(&name[1..]));
        self.judge_unix(|entry| entry.name == name, shown.into(), false)
    }

    fn judge_socket_file(&self, call: &StoppedCall, path: &Path) -> Result<OwnedFd, Errno> {
        let file = open(call.locate(libc::AT_FDCWD, path), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        let status = fstat(&file)?;
        if FileType::from_raw_mode(status.st_mode) != FileType::Socket {
            return Err(Errno::CONNREFUSED);
        }
        let identity = (status.st_ino as u32, device_of(call, &file).ok_or(Errno::ACCESS)?);
        let (policy, real) = (self.sandbox.policy(), pinned_path(&file).read_link().unwrap_or_default());
        let temp = policy.temp.iter().map(|place| place.host());
        let may_be_stale = policy.writable.iter().map(AsRef::as_ref).chain(temp).any(|top: &Path| real.starts_with(top));
        self.judge_unix(|entry| entry.file == Some(identity), path.to_owned(), !may_be_stale).map(|()| file)
    }

    /// `is_foreign` says that the socket is no command's, even if it is in a namespace whose table we can't read.
    fn judge_unix(&self, is_it: impl Fn(&UnixEntry) -> bool, name: PathBuf, is_foreign: bool) -> Result<(), Errno> {
        let find = |table: &SocketTable| table.unix_listeners().unwrap_or_default().into_iter().filter(&is_it).collect();
        let found: Vec<UnixEntry> = self.sockets().map(find).unwrap_or_default();
        if !found.is_empty() && found.iter().all(|entry| self.sandbox.listeners().contains(entry.id)) {
            return Ok(());
        }
        if is_foreign || SocketTable::of_host().is_ok_and(|table| !find(&table).is_empty()) {
            self.observer.refused(RefusedCall::UnixSocket(name));
            return Err(Errno::ACCESS);
        }
        // Servers remove a socket file that is left over if they get this error.
        Err(Errno::CONNREFUSED)
    }

    fn sockets(&self) -> Option<&SocketTable> {
        self.sockets.get_or_init(|| SocketTable::of_sandbox(&self.sandbox).ok()).as_ref()
    }
}

fn family_of(address: &[u8]) -> i32 {
    field(address, 0).map_or(-1, |family| u16::from_ne_bytes(family).into())
}

/// Returns the device of a file's mount as the table of sockets gives it. On btrfs and overlays `stat` gives another.
fn device_of(call: &StoppedCall, file: &OwnedFd) -> Option<u32> {
    let mount = number_in(Path::new(&format!("/proc/self/fdinfo/{}", file.as_raw_fd())), "mnt_id", 10)?;
    let mounts = fs::read(call.in_proc("mountinfo")).ok()?;
    let mounts = crate::util::text::lossy(&mounts);
    let line = mounts.lines().find_map(|line| line.strip_prefix(&format!("{mount} ")))?;
    let (major, minor) = line.split(' ').nth(1)?.split_once(':')?;
    Some(major.parse::<u32>().ok()? << 20 | minor.parse::<u32>().ok()?)
}

/// Connects the caller's socket. If that can't be borrowed, a new one is connected and takes its place.
fn connect_for(call: &StoppedCall, address: &JudgedAddress, sandbox: &Launcher) -> Result<CallAnswer, Errno> {
    let connect = |socket: &OwnedFd| {
        let (bytes, length) = (address.bytes.as_ptr().cast(), address.bytes.len() as libc::socklen_t);
        // SAFETY: the kernel only reads the address, whose length it is told.
        checked(unsafe { libc::connect(socket.as_raw_fd(), bytes, length) }).map_err(errno)
    };
    let descriptor = call.int(0);
    let connected = match call.borrow(descriptor) {
        Ok(socket) => connect(&socket),
        Err(Errno::BADF) => Err(Errno::BADF),
        Err(_) => {
            let flags = number_in(&call.in_proc(format!("fdinfo/{descriptor}")), "flags", 8).ok_or(Errno::BADF)?;
            let socket = similar_socket(call, family_of(&address.bytes), flags, sandbox).map_err(errno)?;
            let connected = connect(&socket);
            call.give(socket, flags, Some(descriptor))?;
            connected
        }
    };
    connected.map(|()| CallAnswer::Value(0))
}

fn similar_socket(call: &StoppedCall, family: i32, flags: i32, sandbox: &Launcher) -> io::Result<OwnedFd> {
    let mut name = [0; 32];
    getxattr(call.descriptor_path(call.int(0)), "system.sockprotoname", &mut name[..])?;
    let kind = if name.starts_with(b"UDP") { libc::SOCK_DGRAM } else { libc::SOCK_STREAM };
    let socket = sandbox.socket(SocketSpec { family, kind: kind | flags & libc::O_NONBLOCK, protocol: 0 })?;
    if name.starts_with(b"TCP") {
        // The first socket's options are lost, and this is the one that programs commonly set.
        rustix::net::sockopt::set_tcp_nodelay(&socket, true)?;
    }
    Ok(socket)
}
