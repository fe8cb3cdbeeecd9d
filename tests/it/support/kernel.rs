//! This module makes a program run as it would on a kernel that lacks a feature.

use std::os::unix::process::CommandExt;
use std::process::Command;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

/// Makes a system call fail for this program and all that it starts, as on a kernel that lacks or forbids it.
pub fn refuse_call(command: &mut Command, call: libc::c_long, errno: i32) {
    let (calls, arch) = ([(call, Vec::new())].into(), std::env::consts::ARCH.try_into().unwrap());
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, SeccompAction::Errno(errno.cast_unsigned()), arch);
    let program = BpfProgram::try_from(filter.unwrap()).unwrap();
    // SAFETY: applying a ready filter makes two system calls and allocates nothing.
    unsafe {
        command.pre_exec(move || seccompiler::apply_filter(&program).map_err(|_| std::io::Error::last_os_error()))
    };
}
