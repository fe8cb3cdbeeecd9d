//! This module installs the seccomp filter, which refuses the system calls that no namespace or Landlock rule confines.

use std::collections::BTreeMap;
use std::error::Error;

use rustix::process::{getpid, test_kill_process};
use seccompiler::SeccompCmpOp::{Eq, MaskedEq, Ne};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    sock_filter,
};

use crate::workspace::process::SandboxPolicy;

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
/// Without mounts, these would change any file. Programs that copy files go on without extended attributes.
const XATTR_CALLS: [libc::c_long; 6] = [
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
];
/// Without mounts, these are reported as missing, so that programs use the calls that the broker can judge.
const UNJUDGED_CALLS: &[libc::c_long] = &[
    libc::SYS_openat2,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utime,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_futimesat,
];
/// From `setxattrat` on, calls are too new for programs to need, and several change a file's attributes.
const FIRST_NEW_CALL: i64 = 463;
/// On x86-64 the same calls are also offered from this number on.
const FIRST_X32_CALL: i64 = 0x4000_0000;
/// `FS_IOC_SETFLAGS`, `FS_IOC_FSSETXATTR` and `FS_IOC_ENABLE_VERITY` change a file that is only open for reading.
/// `FIOSETOWN` and `SIOCSPGRP` aim signals at another process.
const REFUSED_IOCTLS: [i32; 5] = [0x4008_6602, 0x401c_5820, 0x4080_6685, 0x8901, 0x8902];
const F_SETOWN_EX: i32 = 15;
pub const SOCKET_TYPE_MASK: i32 = 0xf;

/// The calls that open a file, each with the index of its flags.
pub const OPENING_CALLS: &[(libc::c_long, u8)] = &[
    (libc::SYS_openat, 2),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 1),
];

/// A call matches if all the conditions of one of its rules hold, or if it has no rule.
pub type CallRules = BTreeMap<i64, Vec<SeccompRule>>;

pub fn filter(policy: &SandboxPolicy) -> Result<(), Box<dyn Error>> {
    let refusals = compile(refusals(policy)?, SeccompAction::Errno(libc::EPERM.cast_unsigned()))?;
    seccompiler::apply_filter(&[missing_calls(policy), refusals].concat())?;
    if test_kill_process(getpid()).is_ok() { Err("a refused call went through".into()) } else { Ok(()) }
}

pub fn compile(rules: CallRules, action: SeccompAction) -> Result<BpfProgram, BackendError> {
    SeccompFilter::new(rules, SeccompAction::Allow, action, std::env::consts::ARCH.try_into()?)?.try_into()
}

fn refusals(policy: &SandboxPolicy) -> Result<CallRules, BackendError> {
    let tier = policy.tier;
    let mut refused: CallRules = REFUSED.into_iter().map(|call| (call, Vec::new())).collect();

    // The launcher cleans up after a killed supervisor, so it must outlive whatever commands do.
    let launcher = getpid().as_raw_nonzero().get();
    let at_launcher = any_of([launcher, -launcher, -1].map(|target| rule([(0, Eq, target)])))?;
    refused.extend(SIGNALLING_CALLS.map(|call| (call, at_launcher.clone())));
    // Lowering another process's limits is as good as a signal.
    refused.insert(libc::SYS_prlimit64, vec![rule([(0, Ne, 0)])?]);

    // Other families, such as vsock, are not bound to the network namespace.
    let mut families = vec![libc::AF_NETLINK];
    if tier.namespaces || tier.broker || policy.network {
        families.extend([libc::AF_INET, libc::AF_INET6]);
    }
    if tier.landlock_stops_unix_sockets() || tier.broker {
        families.push(libc::AF_UNIX);
    }
    let mut sockets = vec![rule(families.into_iter().map(|family| (0, Ne, family)))?];
    if !tier.landlock_stops_unix_sockets() {
        // A datagram socket can send to any path without connecting, and so can either half of a pair.
        let datagrams = |kind| rule([(0, Eq, libc::AF_UNIX), (1, masked(SOCKET_TYPE_MASK), kind)]);
        let datagrams = any_of([libc::SOCK_DGRAM, libc::SOCK_RAW].map(datagrams))?;
        sockets.extend(datagrams.clone());
        refused.insert(libc::SYS_socketpair, datagrams);
    }
    refused.insert(libc::SYS_socket, sockets);
    if !tier.namespaces {
        refuse_without_namespaces(policy, &mut refused)?;
    }
    Ok(refused)
}

fn refuse_without_namespaces(policy: &SandboxPolicy, refused: &mut CallRules) -> Result<(), BackendError> {
    refused.insert(libc::SYS_ioctl, any_of(REFUSED_IOCTLS.map(|request| rule([(1, Eq, request)])))?);
    // TCP Fast Open connects without a call of `connect`.
    for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
        refused.insert(call, vec![rule([(flags, masked(libc::MSG_FASTOPEN), libc::MSG_FASTOPEN)])?]);
    }
    if !policy.tier.landlock_stops_truncation() {
        // Opening with `O_TRUNC` empties a file even if it is not opened for writing.
        for &(call, flags) in OPENING_CALLS {
            let empties = |mode| rule([(flags, masked(libc::O_ACCMODE | libc::O_TRUNC), mode | libc::O_TRUNC)]);
            refused.insert(call, any_of([libc::O_RDONLY, libc::O_ACCMODE].map(empties))?);
        }
    }
    if !policy.tier.landlock_stops_signals() {
        refused.insert(libc::SYS_fcntl, vec![rule([(1, Eq, F_SETOWN_EX)])?]);
    }
    Ok(())
}

/// Returns the steps that answer calls as a kernel that lacks them would. seccompiler knows only one error a filter.
fn missing_calls(policy: &SandboxPolicy) -> BpfProgram {
    let step = |code: u32, k: u32, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let answer = |compare: u32, call: i64, errno: i32| {
        let fail = step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | errno.cast_unsigned(), 0);
        [step(libc::BPF_JMP | compare | libc::BPF_K, call as u32, 1), fail]
    };
    let tier = policy.tier;
    let mut steps = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    steps.extend(answer(libc::BPF_JGE, if tier.namespaces { FIRST_X32_CALL } else { FIRST_NEW_CALL }, libc::ENOSYS));
    if !tier.namespaces {
        let by_descriptor = (!tier.landlock_stops_signals()).then_some(&libc::SYS_pidfd_send_signal);
        let missing = UNJUDGED_CALLS.iter().chain(by_descriptor);
        steps.extend(missing.flat_map(|call| answer(libc::BPF_JEQ, *call, libc::ENOSYS)));
        steps.extend(XATTR_CALLS.into_iter().flat_map(|call| answer(libc::BPF_JEQ, call, libc::EOPNOTSUPP)));
    }
    steps
}

/// Each condition compares the argument at an index with a value.
pub fn rule(conditions: impl IntoIterator<Item = (u8, SeccompCmpOp, i32)>) -> Result<SeccompRule, BackendError> {
    let condition = |(index, compare, value): (_, _, i32)| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, compare, value.cast_unsigned().into())
    };
    SeccompRule::new(conditions.into_iter().map(condition).collect::<Result<_, _>>()?)
}

pub fn any_of<const N: usize>(rules: [Result<SeccompRule, BackendError>; N]) -> Result<Vec<SeccompRule>, BackendError> {
    rules.into_iter().collect()
}

pub fn masked(mask: i32) -> SeccompCmpOp {
    MaskedEq(mask.cast_unsigned().into())
}
