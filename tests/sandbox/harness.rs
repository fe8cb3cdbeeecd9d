//! The harness runs each test whose needs this machine meets, and reports the others as ignored, with the reason.

use std::process::{Command, Stdio};

use libtest_mimic::{Completion, Trial};

use crate::site::{Site, User};

/// While this variable is set, a test that can't run fails.
const NO_SKIPS: &str = "STEERLINE_TEST_NO_SKIPS";
const LEAST_LANDLOCK: libc::c_long = 6;

/// Pairs a function with its name. A function that no list names is dead code, which the compiler reports.
macro_rules! named {
    ($function:ident) => {
        (concat!(module_path!(), "::", stringify!($function)), $function)
    };
}
pub(crate) use named;

/// This is one test, with what it needs from the machine.
#[derive(Clone, Copy)]
pub struct Test {
    path: &'static str,
    body: Body,
    needs_sandbox: bool,
    programs: &'static [&'static str],
    is_on_request: bool,
}

#[derive(Clone, Copy)]
enum Body {
    Once(fn()),
    ForEachUser(fn(Site)),
}

impl Test {
    const fn new(path: &'static str, body: Body) -> Self {
        Self { path, body, needs_sandbox: true, programs: &[], is_on_request: false }
    }

    /// It runs as the current user. If that is root, it also runs as an ordinary user, whom the kernel treats otherwise.
    pub const fn for_each_user((path, body): (&'static str, fn(Site))) -> Self {
        Self::new(path, Body::ForEachUser(body))
    }

    /// It runs as the current user only.
    pub const fn once((path, body): (&'static str, fn())) -> Self {
        Self::new(path, Body::Once(body))
    }

    /// It runs once, with or without a sandbox.
    pub const fn on_any_kernel(test: (&'static str, fn())) -> Self {
        Self { needs_sandbox: false, ..Self::once(test) }
    }

    /// It runs once, and only with `--ignored`.
    pub const fn on_request(test: (&'static str, fn())) -> Self {
        Self { is_on_request: true, ..Self::once(test) }
    }

    pub const fn needs(self, programs: &'static [&'static str]) -> Self {
        Self { programs, ..self }
    }

    pub fn trials(self) -> Vec<Trial> {
        let mut trials = vec![self.trial(self.path.to_owned(), User::Current)];
        if matches!(self.body, Body::ForEachUser(_)) && rustix::process::geteuid().is_root() {
            trials.push(self.trial(format!("{}::as_nobody", self.path), User::Nobody));
        }
        trials
    }

    fn trial(self, name: String, user: User) -> Trial {
        let run = move || {
            match (self.unmet_need(user), self.body) {
                (Some(need), _) if std::env::var_os(NO_SKIPS).is_some() => {
                    return Err(format!("needs {need}, and {NO_SKIPS} is set").into());
                }
                (Some(need), _) => return Ok(Completion::ignored_with(format!("needs {need}"))),
                (None, Body::Once(body)) => body(),
                (None, Body::ForEachUser(body)) => body(Site::new(user)),
            }
            Ok(Completion::Completed)
        };
        Trial::ignorable_test(name, run).with_ignored_flag(self.is_on_request)
    }

    fn unmet_need(&self, user: User) -> Option<String> {
        let of_kernel = if self.needs_sandbox { missing_from_kernel(user) } else { None };
        of_kernel.or_else(|| missing_program(self.programs, user))
    }
}

/// Asks the kernel and not steerline, so that a fault in steerline's own check can't skip the tests.
fn missing_from_kernel(user: User) -> Option<String> {
    // SAFETY: with these arguments the call only returns Landlock's version.
    if unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0, 0, 1) } < LEAST_LANDLOCK {
        return Some(format!("Landlock version {LEAST_LANDLOCK}"));
    }
    missing_program(&["unshare", "mount"], user).or_else(|| {
        let can_mount = succeeds("unshare -Urmn mount -t tmpfs none /dev", user);
        (!can_mount).then(|| "user namespaces".to_owned())
    })
}

fn missing_program(programs: &[&str], user: User) -> Option<String> {
    programs.iter().find(|name| !succeeds(&format!("command -v {name}"), user)).map(|name| (*name).to_owned())
}

fn succeeds(script: &str, user: User) -> bool {
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).current_dir("/").stdout(Stdio::null()).stderr(Stdio::null());
    user.apply(&mut shell).status().is_ok_and(|status| status.success())
}
