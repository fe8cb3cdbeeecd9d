//! This module lets a helper sleep until a child changes state or its socket, on standard input, can be read.

use std::mem::zeroed;
use std::ptr::null_mut;
use std::time::Duration;

extern "C" fn do_nothing(_: libc::c_int) {}

/// Catches the usual signals and does nothing, since a helper must end only when its socket closes. Unlike an ignored
/// or blocked signal, a caught one is back at its default in the programs that the helper starts.
pub fn catch_all() {
    // SAFETY: the handler does nothing, and a zeroed `sigaction` has an empty mask.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        action.sa_sigaction = do_nothing as *const () as usize;
        action.sa_flags = libc::SA_RESTART;
        for signal in [libc::SIGCHLD, libc::SIGTERM, libc::SIGINT, libc::SIGHUP, libc::SIGQUIT] {
            libc::sigaction(signal, &action, null_mut());
        }
    }
}

/// While SIGCHLD is blocked, a child's exit stays pending for the next [`wait`], and so can't be missed.
pub fn block_sigchld(hold: bool) {
    // SAFETY: a zeroed set is empty, and it outlives both calls.
    unsafe {
        let mut held: libc::sigset_t = zeroed();
        if hold {
            libc::sigaddset(&mut held, libc::SIGCHLD);
        }
        libc::sigprocmask(libc::SIG_SETMASK, &held, null_mut());
    }
}

/// Returns whether the socket can be read.
pub fn wait(for_socket: bool, limit: Option<Duration>) -> bool {
    // SAFETY: zeroed sets are empty, descriptor 0 fits any set, and every pointer outlives the call.
    unsafe {
        let (mut readable, none_held, mut time): (libc::fd_set, libc::sigset_t, libc::timespec) = zeroed();
        if for_socket {
            libc::FD_SET(0, &mut readable);
        }
        let time = limit.map_or(null_mut(), |limit| {
            (time.tv_sec, time.tv_nsec) = (limit.as_secs() as _, limit.subsec_nanos() as _);
            &raw mut time
        });
        libc::pselect(1, &mut readable, null_mut(), null_mut(), time, &none_held) > 0
    }
}
