//! The signals that a terminal session answers, and job control.

use std::io;
use std::mem::MaybeUninit;
use std::task::Poll;

use libc::{SIGCONT, SIGHUP, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH, c_int};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// All but SIGINT, which belongs to `ctrlc`.
pub struct Signals(Vec<(c_int, Signal)>);

impl Signals {
    pub fn listen() -> io::Result<Self> {
        let listen = |number| Ok((number, signal(SignalKind::from_raw(number))?));
        [SIGTERM, SIGQUIT, SIGHUP, SIGTSTP, SIGCONT, SIGWINCH]
            .into_iter()
            .map(listen)
            .collect::<Result<_, _>>()
            .map(Self)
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

pub fn exit_code(signal: c_int) -> u8 {
    128 + signal as u8
}

/// Stops this process and the rest of its pipeline, as the terminal would on Ctrl+Z.
pub fn stop_job() {
    with_action(SIGTSTP, libc::SIG_IGN, || {
        let _ = rustix::process::kill_current_process_group(rustix::process::Signal::TSTP);
    });
    // Aimed at this thread, so that it can't run on and make the terminal raw again before the stop.
    // SAFETY: `raise` has no preconditions.
    stoppable(|| unsafe { libc::raise(SIGTSTP) });
}

/// Runs `work` with SIGTSTP stopping the process, as it does by default.
pub fn stoppable<T>(work: impl FnOnce() -> T) -> T {
    with_action(SIGTSTP, libc::SIG_DFL, work)
}

fn with_action<T>(signal: c_int, action: libc::sighandler_t, work: impl FnOnce() -> T) -> T {
    // SAFETY: all zeroes is a valid `sigaction`.
    let (mut new, mut old): (libc::sigaction, libc::sigaction) = unsafe { std::mem::zeroed() };
    new.sa_sigaction = action;
    // SAFETY: both point to valid values, and the action is to ignore or the default, which run no code of ours.
    unsafe { libc::sigaction(signal, &new, &mut old) };
    let result = work();
    // SAFETY: puts back what was there.
    unsafe { libc::sigaction(signal, &old, std::ptr::null_mut()) };
    result
}

/// Keeps a resize from interrupting this thread's reads. Other threads still take the signal.
pub fn shield_from_resizes() {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set before the others read it.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), SIGWINCH);
        libc::pthread_sigmask(libc::SIG_BLOCK, set.as_ptr(), std::ptr::null_mut());
    }
}
