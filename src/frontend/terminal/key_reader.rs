//! The key reader is the only thread that reads the real terminal. It never writes, so blocked output can't delay a
//! cancel.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use tokio::sync::oneshot;

use super::console::ConsoleInput;
use super::keys::{Key, KeyParser};
use super::link::EngineSender;
use super::tty::Tty;

const READ_BYTES: usize = 4096;

/// A handle to the key reader's thread. Bytes sent on the control socket alternately pause and resume it.
pub struct KeyReader {
    control: UnixStream,
}

impl KeyReader {
    /// Starts the thread. The returned receiver completes when the terminal hangs up.
    pub fn start(
        tty: Arc<Tty>,
        link: Arc<EngineSender>,
        console: Sender<ConsoleInput>,
    ) -> io::Result<(Self, oneshot::Receiver<()>)> {
        let (control, control_receiver) = UnixStream::pair()?;
        let (alive, ended) = oneshot::channel();
        std::thread::Builder::new().name("keys".into()).spawn(move || {
            let _alive: oneshot::Sender<()> = alive;
            if let Err(error) = read_keys(&tty, &link, &console, &control_receiver) {
                tracing::warn!(%error, "can't read the keyboard any more");
            }
        })?;
        Ok((Self { control }, ended))
    }

    /// Runs `work` with the thread paused, so that another program can read the keyboard.
    pub fn while_paused<T>(&self, work: impl FnOnce() -> T) -> T {
        let mut control = &self.control;
        if let Err(error) = control.write_all(&[0]).and_then(|()| control.read_exact(&mut [0])) {
            tracing::warn!(%error, "can't pause the key reader");
        }
        let result = work();
        if let Err(error) = control.write_all(&[0]) {
            tracing::warn!(%error, "can't resume the key reader");
        }
        result
    }

    pub fn stop(&self) {
        let _ = self.control.shutdown(Shutdown::Both);
    }
}

/// Reads keys until the terminal hangs up or the control socket closes.
fn read_keys(
    tty: &Tty,
    link: &EngineSender,
    console: &Sender<ConsoleInput>,
    mut control_receiver: &UnixStream,
) -> io::Result<()> {
    let mut parser = KeyParser::new(link.esc_timeout());
    let mut bytes = [0; READ_BYTES];
    loop {
        let wait = parser.deadline().map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let mut sources = [PollFd::new(&tty.input, PollFlags::IN), PollFd::new(control_receiver, PollFlags::IN)];
        let keys: Vec<Key> = match poll(&mut sources, wait.and_then(|wait| Timespec::try_from(wait).ok()).as_ref()) {
            Err(Errno::INTR) => continue,
            Err(error) => return Err(error.into()),
            Ok(0) => parser.expire(),
            Ok(_) if !sources[1].revents().is_empty() => {
                control_receiver.read_exact(&mut [0])?;
                control_receiver.write_all(&[0])?;
                control_receiver.read_exact(&mut [0])?;
                continue;
            }
            Ok(_) => match rustix::io::read(&tty.input, &mut bytes) {
                Err(Errno::INTR | Errno::AGAIN) => continue,
                Ok(0) | Err(_) => return Ok(()),
                Ok(length) => {
                    parser.esc_timeout = link.esc_timeout();
                    parser.feed(&bytes[..length], Instant::now())
                }
            },
        };
        if !keys.is_empty() {
            let now = Instant::now();
            let _ = console.send(ConsoleInput::Keys(keys.into_iter().map(|key| link.press(key, now)).collect()));
        }
    }
}
