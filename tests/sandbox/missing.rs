//! These tests check what steerline does when the kernel lacks a part of the sandbox.

use crate::harness::{Test, named};
use crate::support::kernel::refuse_call;
use crate::support::model::*;
use crate::support::scratch::{Ran, Scratch};
use crate::support::turn::{assert_has, turn};

pub const TESTS: &[Test] = &[
    Test::on_any_kernel(named!(it_is_said_once_and_commands_ask)),
    Test::once(named!(the_part_is_named)),
    Test::once(named!(a_kernel_that_accepts_the_rules_but_does_not_enforce_them_is_found_out)),
];

const PARTS: [(libc::c_long, &str); 3] = [
    (libc::SYS_landlock_create_ruleset, "Landlock"),
    (libc::SYS_unshare, "namespaces"),
    (libc::SYS_seccomp, "seccomp"),
];

/// Runs two commands while a system call returns `errno` and does nothing, and checks that both are blocked.
#[track_caller]
fn run_without(call: libc::c_long, errno: i32) -> Ran {
    let scratch = Scratch::new();
    let mut steerline = scratch.steerline();
    refuse_call(&mut steerline, call, errno);
    let (results, ran) = turn(&mut steerline, [runs("touch a"), runs("touch b")]);
    results.iter().for_each(|result| assert_has(result, "Blocked"));
    assert!(!scratch.exists("a"));
    ran
}

fn it_is_said_once_and_commands_ask() {
    for (call, _) in PARTS {
        assert_eq!(run_without(call, libc::ENOSYS).stderr.matches("There is no sandbox here").count(), 1);
    }
}

fn the_part_is_named() {
    for (call, part) in PARTS {
        run_without(call, libc::ENOSYS).warns(part);
    }
}

fn a_kernel_that_accepts_the_rules_but_does_not_enforce_them_is_found_out() {
    run_without(libc::SYS_landlock_restrict_self, 0).warns("There is no sandbox here");
}
