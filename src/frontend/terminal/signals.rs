//! Signal handling for job control, and for keeping resizes from interrupting a thread.

use std::mem::MaybeUninit;

use libc::{SIGINT, SIGQUIT, SIGTSTP, SIGWINCH, c_int};

/// Stops this process and the rest of its pipeline, as the terminal would on Ctrl+Z.
pub fn stop_job() {
    with_action(SIGTSTP, libc::SIG_IGN, || {
        if let Err(error) = rustix::process::kill_current_process_group(rustix::process::Signal::TSTP) {
            tracing::warn!(%error, "can't stop the rest of the pipeline");
        }
    });
    // `raise` signals this very thread, so it can't continue and restore raw mode before the process stops.
    // SAFETY: `raise` has no preconditions.
    stoppable(|| unsafe { libc::raise(SIGTSTP) });
}

/// Runs `work` with SIGTSTP stopping the process, as it does by default.
pub fn stoppable<T>(work: impl FnOnce() -> T) -> T {
    with_action(SIGTSTP, libc::SIG_DFL, work)
}

/// Runs `work` with Ctrl+C and the quit key ignored, as they are meant for the program that has the terminal.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    with_action(SIGINT, libc::SIG_IGN, || with_action(SIGQUIT, libc::SIG_IGN, work))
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
pub fn block_resize_signal() {
    let mut set = MaybeUninit::uninit();
    // SAFETY: `sigemptyset` initialises the set before the others read it.
    unsafe {
        libc::sigemptyset(set.as_mut_ptr());
        libc::sigaddset(set.as_mut_ptr(), SIGWINCH);
        libc::pthread_sigmask(libc::SIG_BLOCK, set.as_ptr(), std::ptr::null_mut());
    }
}
