//! The shell tool, the supervisor, the sandbox, rules and trust.

mod rules;
#[cfg(target_os = "linux")]
mod sandbox;
mod shell;
#[cfg(target_os = "linux")]
mod stopping;
mod trust;

use std::process::Command;

use crate::support::model::*;
use crate::support::scratch::{Ran, Running, Scratch};

/// One turn in which the model makes these calls, a reply each. Returns what it was told of each.
#[track_caller]
fn turn<const N: usize>(steerline: &mut Command, steps: [Step; N]) -> ([String; N], Ran) {
    use crate::support::scratch::Endpoint;

    let model = Model::script(steps.into_iter().chain([says("finished")]));
    let ran = Running::start(steerline.args(model.flags()).args(["-p", "go"])).finish().exits(0);
    let results: Vec<String> = model.last_request().results().into_iter().map(Into::into).collect();
    (results.try_into().unwrap(), ran)
}

#[track_caller]
fn results<const N: usize>(scratch: &Scratch, mode: &str, steps: [Step; N]) -> [String; N] {
    turn(scratch.steerline().args(["--mode", mode]), steps).0
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[track_caller]
fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} in:\n{text}");
}

/// Some tests need a tool that a fresh machine may lack.
fn has_program(name: &str) -> bool {
    Command::new("sh").args(["-c", "command -v \"$0\"", name]).output().is_ok_and(|output| output.status.success())
}

/// Makes a system call fail for this program and all that it starts, as on a kernel that lacks or forbids it.
#[cfg(target_os = "linux")]
fn refuse_call(command: &mut Command, call: libc::c_long, errno: i32) {
    use std::os::unix::process::CommandExt;

    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

    let (calls, arch) = ([(call, Vec::new())].into(), std::env::consts::ARCH.try_into().unwrap());
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, SeccompAction::Errno(errno.cast_unsigned()), arch);
    let program = BpfProgram::try_from(filter.unwrap()).unwrap();
    // SAFETY: applying a ready filter makes two system calls and allocates nothing.
    unsafe {
        command.pre_exec(move || seccompiler::apply_filter(&program).map_err(|_| std::io::Error::last_os_error()))
    };
}
