//! Waits for any of several signals.

use std::task::Poll;

use libc::c_int;
use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Signals(Vec<(c_int, Signal)>);

impl Signals {
    /// One that can't be caught keeps its default action.
    pub fn listen(numbers: impl IntoIterator<Item = c_int>) -> Self {
        let listen = |number| Some((number, signal(SignalKind::from_raw(number)).ok()?));
        Self(numbers.into_iter().filter_map(listen).collect())
    }

    pub async fn next(&mut self) -> c_int {
        std::future::poll_fn(|context| {
            let arrived =
                self.0.iter_mut().find_map(|(number, stream)| stream.poll_recv(context).is_ready().then_some(*number));
            arrived.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

/// `nohup` works by ignoring a signal, which listening for it would undo.
pub fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
