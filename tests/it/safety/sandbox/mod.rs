//! Real commands under the real sandbox: as the user who runs the tests and, if that is root, as an ordinary user too.

mod files;
mod reach;
mod work;

use std::ops::Deref;
use std::os::unix::process::CommandExt;

use serde_json::json;

use super::*;
use crate::support::terminal::Terminal;

const NOBODY: u32 = 65534;
const HINT: &str = "retry with `unsandboxed: true`";

/// A scratch folder, and who works in it.
struct Site {
    scratch: Scratch,
    user: Option<u32>,
}

impl Deref for Site {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.scratch
    }
}

/// One for each user to whom this kernel offers a sandbox. That is asked of the kernel, not of steerline.
fn sites() -> impl Iterator<Item = Site> {
    // SAFETY: with these arguments the call only returns Landlock's version.
    let landlock = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0, 0, 1) };
    let users = [None].into_iter().chain(rustix::process::geteuid().is_root().then_some(Some(NOBODY)));
    users.map(|user| Site { scratch: Scratch::new(), user }).filter(move |site| {
        let mut probe = Command::new("unshare");
        probe.args(["-Urmn", "mount", "-t", "tmpfs", "none", "/dev"]).current_dir("/");
        let offered = landlock >= 6 && site.as_user(&mut probe).output().is_ok_and(|output| output.status.success());
        if !offered {
            eprintln!("skipped for user {:?}: this kernel offers no sandbox", site.user);
        }
        offered
    })
}

impl Site {
    fn as_user<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        match self.user {
            Some(user) => command.uid(user).gid(user),
            None => command,
        }
    }

    /// Runs a script outside the sandbox, as the site's user.
    #[track_caller]
    fn shell(&self, script: &str) -> String {
        self.hand_over();
        Running::start(self.as_user(self.program("sh").args(["-ec", script]))).finish().exits(0).stdout
    }

    fn hand_over(&self) {
        if let Some(user) = self.user {
            assert!(
                self.program("chown")
                    .arg("-R")
                    .arg(format!("{user}:{user}"))
                    .arg(self.root())
                    .status()
                    .unwrap()
                    .success()
            );
        }
    }

    fn agent(&self) -> Command {
        if self.user.is_none() {
            return self.steerline();
        }
        // The build folder may be closed to other users.
        let copy = self.root().join("steerline");
        assert!(self.program("cp").arg(env!("CARGO_BIN_EXE_steerline")).arg(&copy).status().unwrap().success());
        self.hand_over();
        let mut command = self.program(copy);
        self.as_user(&mut command);
        command
    }

    /// In the default mode, where nobody can be asked.
    #[track_caller]
    fn runs<const N: usize>(&self, commands: [&str; N]) -> [String; N] {
        turn(&mut self.agent(), commands.map(runs)).0
    }
}

#[test]
fn leaving_the_sandbox_asks_the_user() {
    if sites().all(|site| site.user.is_some()) {
        return;
    }
    let retry = calls("bash", json!({"command": "touch ../outside", "unsandboxed": true}));
    let model = Model::script([runs("touch ../outside"), retry, says("ok")]);
    let mut term = Terminal::with(&model).mode("auto").start();
    term.submit("go").wait_for_question().wait_for("outside the sandbox");
    assert_has(model.request(1).last_result(), HINT);
    assert!(!term.scratch.exists("../outside"));
    term.answer("y").wait_for_prompt();
    assert!(term.scratch.exists("../outside"));
}

#[test]
fn where_a_part_is_missing_it_is_said_once_and_commands_ask() {
    let parts = [
        (libc::SYS_landlock_create_ruleset, "Landlock"),
        (libc::SYS_unshare, "namespaces"),
        (libc::SYS_seccomp, "seccomp"),
    ];
    let has_other_parts = sites().any(|site| site.user.is_none());
    for (call, part) in parts {
        let scratch = Scratch::new();
        let mut steerline = scratch.steerline();
        refuse_call(&mut steerline, call, libc::ENOSYS);
        let (results, ran) = turn(&mut steerline, [runs("touch a"), runs("touch b")]);

        results.iter().for_each(|result| assert_has(result, "Blocked"));
        assert_eq!(ran.stderr.matches("There is no sandbox here").count(), 1);
        assert!(ran.stderr.contains(part) || !has_other_parts, "{}", ran.stderr);
        assert!(!scratch.exists("a"));
    }
}

#[test]
fn a_kernel_that_accepts_the_rules_but_does_not_enforce_them_is_found_out() {
    let scratch = Scratch::new();
    let mut steerline = scratch.steerline();
    refuse_call(&mut steerline, libc::SYS_landlock_restrict_self, 0);
    let ([result], ran) = turn(&mut steerline, [runs("touch a")]);
    assert_has(&result, "Blocked");
    ran.warns("There is no sandbox here");
}
