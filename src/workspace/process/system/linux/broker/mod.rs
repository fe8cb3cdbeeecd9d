//! This module is the broker. seccomp stops a command at certain system calls and hands them to a thread of steerline,
//! which judges what no namespace or Landlock rule can on this kernel.
//!
//! A command can change its memory and descriptors while it waits. So wherever safety depends on an argument that is
//! not a plain number, the broker makes the call itself, with its own copy of the argument.

mod attributes;
mod call;
mod connections;
mod filter;
mod temp_files;

use std::cell::OnceCell;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use rustix::io::Errno;

pub use self::filter::{CallFilter, can_broker};

use self::call::{CallAnswer, StoppedCall};
use super::{SocketTable, descendants};
use crate::workspace::process::{CallObserver, Launcher, RefusedCall, wire};

/// This judges the calls of one command and its descendants.
struct Broker {
    sandbox: Arc<Launcher>,
    observer: Arc<dyn CallObserver>,
    /// The sockets of the commands' network namespace.
    sockets: OnceCell<Option<SocketTable>>,
}

/// Waits for a command to send its filter's descriptor over `channel`, and serves it until its last process has ended.
pub fn run_broker(channel: &UnixStream, sandbox: Arc<Launcher>, observer: Arc<dyn CallObserver>) {
    let Some(listener) = wire::receive_files(channel).ok().and_then(|mut files| files.pop()) else { return };
    let (listener, broker) = (Arc::new(listener), Broker { sandbox, observer, sockets: OnceCell::new() });
    while let Some(call) = StoppedCall::next(&listener) {
        broker.serve(call);
    }
}

impl Broker {
    fn serve(&self, call: StoppedCall) {
        let answer = match call.number {
            libc::SYS_connect => return self.connect(call),
            libc::SYS_listen => self.listen(&call),
            libc::SYS_socket => self.loopback_socket(&call),
            libc::SYS_fcntl => self.signal(call.int(2)),
            number if filter::SIGNALS.contains(&number) => self.signal(call.int(0)),
            number if attributes::CALLS.contains(&number) => self.change_attributes(&call),
            // Landlock judges whatever is not a matter of the shared temp folders.
            _ => self.temp_file(&call).unwrap_or(Ok(CallAnswer::Continue)),
        };
        call.answer(answer);
    }

    fn signal(&self, target: i32) -> Result<CallAnswer, Errno> {
        let launcher = self.sandbox.pid().ok_or(Errno::PERM)?;
        if target == 0 || descendants::descends_from(target, launcher).ok_or(Errno::SRCH)? {
            return Ok(CallAnswer::Continue);
        }
        self.observer.refused(RefusedCall::Signal(target));
        Err(Errno::PERM)
    }
}

fn errno(error: std::io::Error) -> Errno {
    Errno::from_io_error(&error).unwrap_or(Errno::PERM)
}
