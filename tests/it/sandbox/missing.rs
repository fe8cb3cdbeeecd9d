//! These tests check what steerline says and does when the kernel lacks a part of the sandbox. Each sets its own tier.

use super::site::on_site_with;
use crate::support::kernel::{lack_call, refuse_call};
use crate::support::model::*;
use crate::support::scratch::{Ran, Running, Scratch};
use crate::support::turn::{assert_has, assert_lacks, turn};

/// Runs two commands while each system call returns its error and does nothing, and checks that both are blocked.
#[track_caller]
fn run_without(calls: &[(libc::c_long, i32)]) -> Ran {
    let scratch = Scratch::new();
    let mut steerline = scratch.steerline();
    calls.iter().for_each(|(call, errno)| refuse_call(&mut steerline, *call, *errno));
    let (results, ran) = turn(&mut steerline, [runs("touch a"), runs("touch b")]);
    results.iter().for_each(|result| assert_has(result, "Blocked"));
    assert!(!scratch.exists("a"));
    assert_eq!(ran.stderr.matches("There is no sandbox here").count(), 1);
    ran
}

#[test]
fn with_neither_namespaces_nor_landlock_it_is_said_once_and_commands_ask() {
    run_without(&[(libc::SYS_unshare, libc::EPERM), (libc::SYS_landlock_create_ruleset, libc::ENOSYS)])
        .warns("namespaces")
        .warns("Landlock");
}

#[test]
fn a_kernel_that_accepts_the_rules_but_does_not_enforce_them_is_found_out() {
    run_without(&[(libc::SYS_unshare, libc::EPERM), (libc::SYS_landlock_restrict_self, 0)]);
    run_without(&[(libc::SYS_seccomp, 0)]);
}

#[test]
#[ignore = "needs a sandbox"]
fn what_is_weaker_is_said_once_and_doctor_says_how_to_get_it() {
    on_site_with("no-namespaces", |site| {
        let (results, ran) = turn(&mut site.agent(), [runs("echo a"), runs("echo b")]);
        assert_eq!(results, ["a\n", "b\n"]);
        assert_eq!(ran.stderr.matches("protected paths are put back").count(), 1);
        Running::start(site.agent().arg("doctor")).finish().prints("allow user namespaces");
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn a_hidden_path_that_cannot_be_shut_makes_commands_ask_and_they_run_confined() {
    on_site_with("no-namespaces", |site| {
        site.write(".env", "made-up").config("sandbox.hidden = ['.env']");
        let model = Model::script([runs("cat .env; touch ran ../outside"), says("Over.")]);
        let mut term = site.terminal(&model).start();
        term.submit("go").wait_for("can't keep .env hidden").answer("y").wait_for("Over.");
        assert_lacks(model.request(1).last_result(), "made-up");
        assert!(site.exists("ran") && !site.exists("../outside"));
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn in_a_script_a_rule_still_runs_a_command_unconfined_unless_hosts_are_named() {
    on_site_with("no-namespaces", |site| {
        site.config("permissions.allow = ['bash(touch *)']");
        let (_, ran) = turn(&mut site.agent(), [runs("touch ../a"), runs("touch ../b"), runs("mkdir ../c")]);
        assert_eq!(ran.stderr.matches("run unconfined").count(), 1);
        turn(site.agent().args(["--net", "one.test"]), [runs("touch ../d")]);
        assert_eq!(["../a", "../b", "../c", "../d"].map(|path| site.exists(path)), [true, true, false, false]);
    });
}

#[test]
#[ignore = "needs a sandbox"]
fn namespaces_that_can_be_made_but_not_used_are_done_without() {
    on_site_with("", |site| {
        lack_call(libc::SYS_mount, libc::EPERM);
        let ([result], ran) = turn(&mut site.agent(), [runs("touch ../outside; echo ran")]);
        assert_has(&result, "ran\n");
        assert!(!site.exists("../outside"));
        ran.warns("protected paths are put back");
    });
}
