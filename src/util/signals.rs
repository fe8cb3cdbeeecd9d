//! This module waits for Unix signals, and reads or changes how they are handled.

use std::task::Poll;

use libc::c_int;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// This listens for several signals at once.
pub struct Signals(Vec<(c_int, Signal)>);

impl Signals {
    /// Starts listening. A signal that can't be caught keeps its default action.
    pub fn listen(numbers: impl IntoIterator<Item = c_int>) -> Self {
        let listen = |number| {
            let stream = signal(SignalKind::from_raw(number));
            Some((number, stream.inspect_err(|error| tracing::warn!(number, %error, "can't catch a signal")).ok()?))
        };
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

/// Whether the signal is set to be ignored. `nohup` works that way, and listening for the signal would undo it.
pub fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Keeps a signal from being delivered to the calling thread. Other threads are not affected.
pub fn block_on_this_thread(signal: c_int) {
    // SAFETY: a zeroed set is empty, and it outlives both calls.
    unsafe {
        let mut set: libc::sigset_t = std::mem::zeroed();
        libc::sigaddset(&mut set, signal);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
    }
}
