//! The key watcher: the only reader of the real terminal. It never writes, so nothing can hold up a cancel.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use tokio::sync::oneshot;

use super::console::Input;
use super::keys::{Key, Parser};
use super::link::Link;
use super::tty::Tty;

const READ_BYTES: usize = 4096;

/// The handle on the watcher's thread. Each byte sent to it parks it or lets it go on.
pub struct Watcher {
    control: UnixStream,
}

impl Watcher {
    /// The receiver is ready when the terminal has hung up.
    pub fn start(tty: Arc<Tty>, link: Arc<Link>, console: Sender<Input>) -> io::Result<(Self, oneshot::Receiver<()>)> {
        let (control, orders) = UnixStream::pair()?;
        let (alive, ended) = oneshot::channel();
        std::thread::Builder::new().name("keys".into()).spawn(move || {
            let _alive: oneshot::Sender<()> = alive;
            let _ = watch(&tty, &link, &console, &orders);
        })?;
        Ok((Self { control }, ended))
    }

    /// Leaves the keyboard to `work`.
    pub fn parked<T>(&self, work: impl FnOnce() -> T) -> T {
        let mut control = &self.control;
        let _ = control.write_all(&[0]).and_then(|()| control.read_exact(&mut [0]));
        let result = work();
        let _ = control.write_all(&[0]);
        result
    }

    pub fn stop(&self) {
        let _ = self.control.shutdown(Shutdown::Both);
    }
}

/// Returns at a hang-up, or when told to stop.
fn watch(tty: &Tty, link: &Link, console: &Sender<Input>, mut orders: &UnixStream) -> io::Result<()> {
    let mut parser = Parser::new(link.esc_timeout());
    let mut bytes = [0; READ_BYTES];
    loop {
        let wait = parser.deadline().map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let mut sources = [PollFd::new(&tty.input, PollFlags::IN), PollFd::new(orders, PollFlags::IN)];
        let keys: Vec<Key> = match poll(&mut sources, wait.and_then(|wait| Timespec::try_from(wait).ok()).as_ref()) {
            Err(Errno::INTR) => continue,
            Err(error) => return Err(error.into()),
            Ok(0) => parser.expire(),
            Ok(_) if !sources[1].revents().is_empty() => {
                orders.read_exact(&mut [0])?;
                orders.write_all(&[0])?;
                orders.read_exact(&mut [0])?;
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
            let _ = console.send(Input::Keys(keys.into_iter().map(|key| link.press(key, now)).collect()));
        }
    }
}
