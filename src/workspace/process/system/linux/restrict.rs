//! This module applies Landlock and drops capabilities. It then tests the result, since a kernel may accept a rule and
//! not enforce it.

use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::{fs, io};

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    Scope, path_beneath_rules,
};
use rustix::process::{DumpableBehavior, geteuid, getppid, set_dumpable_behavior, test_kill_process};
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, remove_capability_from_bounding_set, set_capabilities};

use super::mounts::DEVICES;
use crate::workspace::process::SandboxPolicy;

const PROBE_SOCKET: &str = "/dev/shm/.probe";

/// What root keeps, to go on working with files of any owner and with its own processes.
const ROOT_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::NET_BIND_SERVICE);

/// Returns the kernel's version of Landlock, or 0 if it has none.
pub fn landlock_version() -> u8 {
    // SAFETY: with these arguments the call only returns the version.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0, 0, 1) };
    version.clamp(0, u8::MAX.into()) as u8
}

pub fn apply_landlock(policy: &SandboxPolicy) -> io::Result<()> {
    let tier = policy.tier;
    let tests_sockets = tier.namespaces && tier.landlock_stops_unix_sockets();
    let made_outside = tests_sockets.then(|| UnixListener::bind(PROBE_SOCKET)).transpose()?;
    restrict_self(policy).map_err(|_| io::Error::other("this kernel refuses its rules"))?;

    let signals_pass = tier.landlock_stops_signals() && getppid().is_some_and(|parent| test_kill_process(parent).is_ok());
    let sockets_pass = made_outside.is_some() && UnixStream::connect(PROBE_SOCKET).is_ok();
    let writes_pass = fs::OpenOptions::new().write(true).open("/proc/self/comm").is_ok();
    if signals_pass || sockets_pass || writes_pass {
        return Err(io::Error::other("this kernel accepts its rules and does not enforce them"));
    }
    made_outside.map_or(Ok(()), |_| fs::remove_file(PROBE_SOCKET))
}

fn restrict_self(policy: &SandboxPolicy) -> Result<(), RulesetError> {
    let tier = policy.tier;
    let version = ABI::from(i32::from(tier.landlock));
    let mut handled = AccessFs::from_write(version);
    // The right to reach Unix sockets is granted nowhere, which leaves only those that commands make themselves.
    let writes = handled & !BitFlags::from(AccessFs::ResolveUnix);
    let mut grants = Vec::new();
    if tier.namespaces {
        // Below these, the mounts decide.
        let mounted = policy.temp.iter().map(|place| place.host().into()).chain(["/dev".into()]);
        grants.push((policy.writable.iter().cloned().chain(mounted).collect::<Vec<_>>(), writes));
    } else {
        handled |= AccessFs::ReadFile;
        let closed = [&policy.hidden[..], &["/dev".into()]].concat();
        let beside_hidden = policy.writable.iter().flat_map(|top| around(top, &policy.hidden));
        let devices = DEVICES.into_iter().chain(["/dev/ptmx"]).map(PathBuf::from);
        grants.push((around(Path::new("/"), &closed), AccessFs::ReadFile.into()));
        grants.push((beside_hidden.chain(devices).collect(), writes | AccessFs::ReadFile));
        grants.push((policy.whole.clone(), writes));
    }
    let mut ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(handled)?;
    if tier.landlock_stops_signals() {
        ruleset = ruleset.scope(Scope::from_all(ABI::V6))?;
    }
    let rules = grants.into_iter().flat_map(|(paths, access)| path_beneath_rules(paths, access));
    ruleset.set_compatibility(CompatLevel::BestEffort).create()?.add_rules(rules)?.restrict_self().map(drop)
}

/// Returns the paths that together cover `top`, all but `closed`. A Landlock rule has no exceptions, so a path is
/// closed by granting its siblings.
fn around(top: &Path, closed: &[PathBuf]) -> Vec<PathBuf> {
    if closed.iter().any(|path| top.starts_with(path)) {
        return Vec::new();
    }
    if !closed.iter().any(|path| path.starts_with(top)) {
        return vec![top.to_owned()];
    }
    let entries = fs::read_dir(top).into_iter().flatten().flatten();
    // A rule for a symlink would grant its target.
    let real = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
    real.flat_map(|entry| around(&entry.path(), closed)).collect()
}

pub fn drop_privileges() -> io::Result<()> {
    let kept = if geteuid().is_root() { ROOT_CAPABILITIES & capabilities(None)?.permitted } else { CapabilitySet::empty() };
    let every = (0..u64::BITS).map(|bit| CapabilitySet::from_bits_retain(1 << bit));
    for capability in every.filter(|capability| !kept.contains(*capability)) {
        match remove_capability_from_bounding_set(capability) {
            // An ordinary user may not change the set, and gains nothing from it once seccomp is on.
            Err(rustix::io::Errno::INVAL | rustix::io::Errno::PERM) => break,
            known => known?,
        }
    }
    set_capabilities(None, CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() })?;
    // Commands share the sandbox with their supervisors, and must not trace them or take their sockets.
    Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}
