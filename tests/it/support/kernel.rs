//! This module makes a program run as it would on a kernel that lacks a feature.

use std::os::unix::process::CommandExt;
use std::process::Command;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

/// Makes a system call fail for this program and all that it starts, as on a kernel that lacks or forbids it.
pub fn refuse_call(command: &mut Command, call: libc::c_long, errno: i32) {
    let program = refusal(call, errno);
    // SAFETY: applying a ready filter makes two system calls and allocates nothing.
    unsafe {
        command.pre_exec(move || seccompiler::apply_filter(&program).map_err(|_| std::io::Error::last_os_error()))
    };
}

/// Makes a system call fail for this thread and all that it starts.
pub fn lack_call(call: libc::c_long, errno: i32) {
    seccompiler::apply_filter(&refusal(call, errno)).unwrap();
}

/// Forbids this thread and all that it starts to make or join namespaces and to mount, as a container does.
pub fn lack_namespaces() {
    for call in [libc::SYS_unshare, libc::SYS_setns, libc::SYS_mount, libc::SYS_open_tree, libc::SYS_move_mount] {
        lack_call(call, libc::EPERM);
    }
}

pub fn landlock_version() -> i64 {
    // SAFETY: with these arguments the call only returns the version.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0, 0, 1) }
}

fn refusal(call: libc::c_long, errno: i32) -> BpfProgram {
    let (calls, arch) = ([(call, Vec::new())].into(), std::env::consts::ARCH.try_into().unwrap());
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, SeccompAction::Errno(errno.cast_unsigned()), arch);
    BpfProgram::try_from(filter.unwrap()).unwrap()
}
