//! A site is a scratch folder on a machine of the test's own, which has no network, an empty `/tmp`, and only the kernel
//! features that `STEERLINE_TEST_TIER` leaves it.
//!
//! That variable is a list of these words: `no-namespaces`, `no-landlock`, `landlock-N` for an older version,
//! `no-getfd` for a container that forbids `pidfd_getfd`, and `nobody` for an ordinary user.

use std::fs::{self, File};
use std::ops::Deref;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use rustix::mount::{MountFlags, mount, mount_bind};
use rustix::process::{Gid, Uid, geteuid};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};

use crate::support::kernel;
use crate::support::model::{Model, runs};
use crate::support::scratch::{Running, Scratch};
use crate::support::terminal::{Setup, Terminal};
use crate::support::turn::{assert_lacks, turn};

/// The model is told this when the sandbox may be why a command failed.
pub const HINT: &str = "retry with `unsandboxed: true`";
/// The site's loopback also has these addresses, which are reserved for examples and for private networks.
pub const PUBLIC: &str = "203.0.113.7";
pub const PRIVATE: &str = "10.1.2.3";
const HOSTS: &str = "127.0.0.1 localhost\n203.0.113.7 one.test two.test\n10.1.2.3 inner.test\n";

const TIER: &str = "STEERLINE_TEST_TIER";
const IS_ISOLATED: &str = "STEERLINE_TEST_IS_ISOLATED";
const MAX_LANDLOCK: &str = "STEERLINE_MAX_LANDLOCK";
const NOBODY: u32 = 65534;

/// This is a scratch folder in which steerline runs in the tier under test.
pub struct Site {
    scratch: Arc<Scratch>,
    tier: String,
}

/// Runs the calling test again, as a process in namespaces of its own, and there runs `story` in the tier under test.
pub fn on_site<F: FnOnce(Site)>(story: F) {
    on_site_with(&std::env::var(TIER).unwrap_or_default(), story);
}

/// Does the same in a tier that the test names.
pub fn on_site_with<F: FnOnce(Site)>(tier: &str, story: F) {
    if std::env::var_os(IS_ISOLATED).is_some() {
        furnish();
        mask(tier);
        return story(Site { scratch: Arc::new(Scratch::new()), tier: tier.into() });
    }
    let test = std::any::type_name::<F>().trim_start_matches("it::").trim_end_matches("::{{closure}}");
    let mut again = Command::new("unshare");
    if !geteuid().is_root() {
        again.args(["--map-current-user", "--keep-caps"]);
    }
    again.args(["--net", "--mount"]).arg(std::env::current_exe().unwrap()).args([test, "--exact", "--ignored"]);
    let ran = again.env(IS_ISOLATED, "1").env_remove("TMPDIR").output().unwrap();
    let output = [ran.stdout, ran.stderr].concat();
    let output = String::from_utf8_lossy(&output);
    assert!(ran.status.success() && output.contains(" 1 passed"), "in the tier {tier:?}:\n{output}");
}

fn furnish() {
    let addresses = format!("ip link set lo up; ip address add {PUBLIC} dev lo; ip address add {PRIVATE} dev lo");
    assert!(Command::new("sh").args(["-ec", &addresses]).status().unwrap().success());

    let steerline = Path::new(env!("CARGO_BIN_EXE_steerline"));
    let program = File::open(steerline).unwrap();
    let is_closed = |folder: &&Path| geteuid().is_root() && folder.metadata().unwrap().mode() & 1 == 0;
    let closed = steerline
        .ancestors()
        .filter(is_closed)
        .last()
        .filter(|_| std::env::var(TIER).is_ok_and(|tier| tier.contains("nobody")));
    for folder in closed.into_iter().chain(["/tmp", "/var/tmp", "/dev/shm"].map(Path::new)) {
        mount("tmpfs", folder, "tmpfs", MountFlags::empty(), c"mode=1777").unwrap();
    }
    if !steerline.exists() {
        fs::create_dir_all(steerline.parent().unwrap()).and_then(|()| File::create(steerline)).unwrap();
        mount_bind(format!("/proc/self/fd/{}", program.as_raw_fd()), steerline).unwrap();
    }
    fs::write("/var/tmp/hosts", HOSTS).unwrap();
    mount_bind("/var/tmp/hosts", "/etc/hosts").unwrap();
}

/// Binds this thread, and all that it starts.
fn mask(tier: &str) {
    for word in tier.split(',').filter(|word| !word.is_empty()) {
        match word {
            "no-namespaces" => kernel::lack_namespaces(),
            "no-landlock" => kernel::lack_call(libc::SYS_landlock_create_ruleset, libc::ENOSYS),
            "no-getfd" => kernel::lack_call(libc::SYS_pidfd_getfd, libc::EPERM),
            "nobody" => {
                let (user, group) = (Uid::from_raw(NOBODY), Gid::from_raw(NOBODY));
                rustix::thread::set_thread_groups(&[]).expect("only root can become another user");
                rustix::thread::set_thread_res_gid(group, group, group).unwrap();
                rustix::thread::set_thread_res_uid(user, user, user).unwrap();
            }
            _ => {
                let wanted: i64 = word.strip_prefix("landlock-").and_then(|version| version.parse().ok()).expect(TIER);
                assert!(kernel::landlock_version() >= wanted, "this kernel has no Landlock {wanted}");
            }
        }
    }
    if !geteuid().is_root() {
        let none = CapabilitySet::empty();
        set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none }).unwrap();
    }
}

impl Deref for Site {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.scratch
    }
}

impl Site {
    /// Returns another scratch folder in the same tier.
    pub fn fresh(&self) -> Self {
        Self { scratch: Arc::new(Scratch::new()), tier: self.tier.clone() }
    }

    pub fn has_mounts(&self) -> bool {
        !self.tier.contains("no-namespaces")
    }

    fn max_landlock(&self) -> &str {
        self.tier.split(',').find_map(|word| word.strip_prefix("landlock-")).unwrap_or_default()
    }

    /// Runs a script outside the sandbox.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        Running::start(self.program("sh").args(["-ec", script])).finish().exits(0).stdout
    }

    /// Returns the command that starts steerline in the site's tier.
    pub fn agent(&self) -> Command {
        let mut command = self.steerline();
        command.env(MAX_LANDLOCK, self.max_landlock());
        command
    }

    /// Sets up steerline on a wide terminal, in the default mode.
    pub fn terminal(&self, model: &Model) -> Setup {
        Terminal::with(model).scratch(&self.scratch).env(MAX_LANDLOCK, self.max_landlock()).mode("auto").size(200, 40)
    }

    /// Has the model run these commands in the default mode, with nobody to ask, and returns their results.
    #[track_caller]
    pub fn runs<const N: usize>(&self, commands: [&str; N]) -> [String; N] {
        let results = turn(&mut self.agent(), commands.map(runs)).0;
        results.iter().for_each(|result| assert!(!result.starts_with("Blocked"), "a command did not run: {result}"));
        results.iter().for_each(|result| assert_lacks(result, "Nothing ran"));
        results
    }
}
