//! This module applies Landlock and drops capabilities. It then tests the result, since a kernel may accept a rule and
//! not enforce it.

use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::{fs, io};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, Scope,
    path_beneath_rules,
};
use rustix::process::{DumpableBehavior, geteuid, getppid, set_dumpable_behavior, test_kill_process};
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, remove_capability_from_bounding_set, set_capabilities};

use crate::workspace::process::SandboxPolicy;

/// This is the first version of Landlock that keeps signals and abstract sockets inside the sandbox.
const REQUIRED_ABI: ABI = ABI::V6;
const PROBE_SOCKET: &str = "/dev/shm/.probe";

/// What root keeps, to go on working with files of any owner and with its own processes.
const ROOT_CAPABILITIES: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::NET_BIND_SERVICE);

/// This says whether Landlock keeps commands from Unix sockets that were made outside the sandbox.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HostSockets {
    Blocked,
    Reachable,
}

pub fn apply_landlock(policy: &SandboxPolicy) -> io::Result<HostSockets> {
    let _made_outside = UnixListener::bind(PROBE_SOCKET)?;
    restrict_self(policy).map_err(|_| io::Error::other("this kernel lacks it, or has it switched off"))?;
    if getppid().is_some_and(|steerline| test_kill_process(steerline).is_ok()) {
        return Err(io::Error::other("this kernel lets signals through"));
    }
    let sockets = if UnixStream::connect(PROBE_SOCKET).is_ok() { HostSockets::Reachable } else { HostSockets::Blocked };
    fs::remove_file(PROBE_SOCKET)?;
    Ok(sockets)
}

fn restrict_self(policy: &SandboxPolicy) -> Result<(), RulesetError> {
    let writes = AccessFs::from_write(REQUIRED_ABI);
    let writable = policy.writable.iter().map(AsRef::as_ref).chain([Path::new("/dev")]);
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(writes)?
        .scope(Scope::from_all(REQUIRED_ABI))?
        .set_compatibility(CompatLevel::BestEffort)
        // Granted nowhere, which leaves only the sockets that commands make themselves.
        .handle_access(AccessFs::ResolveUnix)?
        .create()?
        .add_rules(path_beneath_rules(writable, writes))?
        .restrict_self()
        .map(drop)
}

pub fn drop_privileges() -> io::Result<()> {
    let kept = if geteuid().is_root() { ROOT_CAPABILITIES & capabilities(None)?.permitted } else { CapabilitySet::empty() };
    let every = (0..u64::BITS).map(|bit| CapabilitySet::from_bits_retain(1 << bit));
    for capability in every.filter(|capability| !kept.contains(*capability)) {
        match remove_capability_from_bounding_set(capability) {
            Err(rustix::io::Errno::INVAL) => break,
            known => known?,
        }
    }
    set_capabilities(None, CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() })?;
    // Commands share the sandbox with their supervisors, and must not trace them or take their sockets.
    Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}
