//! The signals that end a headless run.

use std::task::Poll;

use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Signals(Vec<(u8, Signal)>);

impl Signals {
    pub fn watch() -> Self {
        let hangup = (!is_ignored(libc::SIGHUP)).then_some(libc::SIGHUP);
        let numbers = [libc::SIGINT, libc::SIGTERM].into_iter().chain(hangup);
        // A signal that can't be caught keeps its default, which also ends the run.
        Self(
            numbers
                .filter_map(|number| Some((128 + number as u8, signal(SignalKind::from_raw(number)).ok()?)))
                .collect(),
        )
    }

    /// The exit code for the next signal.
    pub async fn next(&mut self) -> u8 {
        std::future::poll_fn(|context| {
            let caught =
                self.0.iter_mut().find_map(|(code, signal)| signal.poll_recv(context).is_ready().then_some(*code));
            caught.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

/// `nohup` works by ignoring the signal, which a handler would undo.
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
