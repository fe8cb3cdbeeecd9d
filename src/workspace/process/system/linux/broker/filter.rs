//! This module builds the seccomp filter that picks the calls which go to the broker.

use std::os::fd::{FromRawFd, OwnedFd};
use std::{fs, io};

use seccompiler::SeccompCmpOp::Eq;
use seccompiler::{BackendError, BpfProgram, SeccompAction};

use super::super::syscalls::{CallRules, OPENING_CALLS, any_of, compile, masked, rule};
use super::{attributes, temp_files};
use crate::workspace::process::SandboxPolicy;

/// The calls that signal the process named by their first argument.
pub const SIGNALS: [libc::c_long; 5] =
    [libc::SYS_kill, libc::SYS_tkill, libc::SYS_tgkill, libc::SYS_rt_sigqueueinfo, libc::SYS_rt_tgsigqueueinfo];

/// This is a compiled filter. Each command installs it anew, so that the broker knows whose call it is judging.
#[derive(Clone)]
pub struct CallFilter(BpfProgram);

impl CallFilter {
    pub fn new(policy: &SandboxPolicy) -> io::Result<Self> {
        let compiled = brokered(policy).and_then(|rules| compile(rules, SeccompAction::Trace(0)));
        let mut steps = compiled.map_err(io::Error::other)?;
        // seccompiler has no name for this action.
        let returns = steps.iter_mut().filter(|step| u32::from(step.code) == libc::BPF_RET | libc::BPF_K);
        returns.filter(|step| step.k == libc::SECCOMP_RET_TRACE).for_each(|step| step.k = libc::SECCOMP_RET_USER_NOTIF);
        Ok(Self(steps))
    }

    /// Filters the calling thread and all that it starts. Returns the descriptor on which their calls arrive.
    pub fn install(&self) -> io::Result<OwnedFd> {
        let program = libc::sock_fprog { len: self.0.len() as u16, filter: self.0.as_ptr().cast_mut().cast() };
        let install = |flags: libc::c_ulong| {
            let flags = flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
            // SAFETY: the kernel only reads the program, which outlives the call.
            let listener = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) };
            // SAFETY: the descriptor is new, and nothing else owns it.
            super::super::checked(listener).map(|()| unsafe { OwnedFd::from_raw_fd(listener as i32) })
        };
        // From Linux 5.19, a signal can be kept from interrupting a call that the broker has begun to make.
        install(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| install(0))
    }
}

/// Whether a broker can work here. It can't below another one, or where no process may read another's memory.
pub fn can_broker() -> bool {
    let ptrace_scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let reads_memory = match ptrace_scope.trim() {
        "3" => false,
        "2" => rustix::process::geteuid().is_root(),
        _ => true,
    };
    // The filter, like the flag that it needs, binds only the thread that installs it.
    let trial = || {
        rustix::thread::set_no_new_privs(true)?;
        CallFilter(compile(CallRules::new(), SeccompAction::Trace(0)).map_err(io::Error::other)?).install()
    };
    reads_memory && std::thread::Builder::new().spawn(trial).is_ok_and(|thread| matches!(thread.join(), Ok(Ok(_))))
}

fn brokered(policy: &SandboxPolicy) -> Result<CallRules, BackendError> {
    let always = |calls: &[libc::c_long]| calls.iter().map(|call| (*call, Vec::new())).collect::<Vec<_>>();
    let mut rules = CallRules::from_iter(always(&[libc::SYS_connect, libc::SYS_listen]));
    if policy.tier.namespaces {
        return Ok(rules);
    }
    rules.extend(always(attributes::CALLS).into_iter().chain(always(temp_files::CALLS)));
    for &(call, flags) in OPENING_CALLS {
        let with = |wanted| rule([(flags, masked(wanted), wanted)]);
        rules.insert(call, any_of([libc::O_CREAT, libc::O_NOFOLLOW, temp_files::TERMINAL_FLAGS].map(with))?);
    }
    if !policy.network {
        rules.insert(libc::SYS_socket, any_of([libc::AF_INET, libc::AF_INET6].map(|family| rule([(0, Eq, family)])))?);
    }
    if !policy.tier.landlock_stops_signals() {
        rules.extend(always(&SIGNALS));
        rules.insert(libc::SYS_fcntl, vec![rule([(1, Eq, libc::F_SETOWN)])?]);
    }
    Ok(rules)
}
