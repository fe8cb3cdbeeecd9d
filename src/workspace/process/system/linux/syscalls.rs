//! This module installs the seccomp filter, which refuses the system calls that no namespace or Landlock rule confines.

use std::collections::BTreeMap;
use std::error::Error;

use rustix::process::{getpid, test_kill_process};
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::restrict::HostSockets;

/// Keyrings hold secrets, io_uring makes sockets unseen by this filter, and the rest reach into the kernel.
const REFUSED: [libc::c_long; 8] = [
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_io_uring_setup,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_open_by_handle_at,
    libc::SYS_mount_setattr,
];
const SIGNALLING_CALLS: [libc::c_long; 6] = [
    libc::SYS_kill,
    libc::SYS_tkill,
    libc::SYS_tgkill,
    libc::SYS_rt_sigqueueinfo,
    libc::SYS_rt_tgsigqueueinfo,
    libc::SYS_pidfd_open,
];
/// On x86-64 the same calls are also offered with this bit set.
const X32: i64 = 0x4000_0000;
const SOCKET_TYPE_MASK: u64 = 0xf;

pub fn filter(sockets: HostSockets) -> Result<(), Box<dyn Error>> {
    let mut refused = refusals(sockets)?;
    if cfg!(target_arch = "x86_64") {
        refused.extend(refused.clone().into_iter().map(|(call, rules)| (call | X32, rules)));
    }
    let refuse = SeccompAction::Errno(libc::EPERM.cast_unsigned());
    let filter = SeccompFilter::new(refused, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?;
    if test_kill_process(getpid()).is_ok() { Err("a refused call went through".into()) } else { Ok(()) }
}

/// A call is refused if all the conditions of one of its rules hold, or if it has no rule.
fn refusals(sockets: HostSockets) -> Result<BTreeMap<i64, Vec<SeccompRule>>, BackendError> {
    let mut refused: BTreeMap<_, _> = REFUSED.into_iter().map(|call| (call, Vec::new())).collect();

    // The launcher cleans up after a killed supervisor, so it must outlive whatever commands do.
    let launcher = getpid().as_raw_nonzero().get();
    let at_launcher = [launcher, -launcher, -1].map(|target| rule([(0, Eq, target)]));
    let at_launcher = at_launcher.into_iter().collect::<Result<Vec<_>, _>>()?;
    refused.extend(SIGNALLING_CALLS.map(|call| (call, at_launcher.clone())));
    // Lowering another process's limits is as good as a signal.
    refused.insert(libc::SYS_prlimit64, vec![rule([(0, Ne, 0)])?]);

    // Other families, such as vsock, are not bound to the network namespace.
    let mut families = vec![libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    match sockets {
        HostSockets::Blocked => families.push(libc::AF_UNIX),
        HostSockets::Reachable => {
            // Either half of a datagram pair could still send to any path.
            let kinds = [libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| rule([(1, MaskedEq(SOCKET_TYPE_MASK), kind)]));
            refused.insert(libc::SYS_socketpair, kinds.into_iter().collect::<Result<_, _>>()?);
        }
    }
    refused.insert(libc::SYS_socket, vec![rule(families.into_iter().map(|family| (0, Ne, family)))?]);
    Ok(refused)
}

/// Each condition compares the argument at an index with a value.
fn rule(conditions: impl IntoIterator<Item = (u8, SeccompCmpOp, i32)>) -> Result<SeccompRule, BackendError> {
    let condition = |(index, compare, value): (_, _, i32)| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, compare, value.cast_unsigned().into())
    };
    SeccompRule::new(conditions.into_iter().map(condition).collect::<Result<_, _>>()?)
}
