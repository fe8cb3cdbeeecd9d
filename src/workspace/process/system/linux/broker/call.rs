//! This module holds a system call that seccomp has stopped: its arguments, its caller's files, and its answer.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::errno;

/// This is a system call whose thread waits for the broker's answer.
pub struct StoppedCall {
    listener: Arc<OwnedFd>,
    id: u64,
    thread: u32,
    pub number: libc::c_long,
    pub args: [u64; 6],
}

/// This is how a stopped call goes on, unless it fails.
pub enum CallAnswer {
    /// The kernel makes the call after all.
    Continue,
    Value(i32),
}

impl StoppedCall {
    /// Waits for the next call. It is `None` once no process has the filter any more.
    pub fn next(listener: &Arc<OwnedFd>) -> Option<Self> {
        loop {
            let mut waiting = [PollFd::new(listener, PollFlags::IN)];
            retry_on_intr(|| poll(&mut waiting, None)).ok()?;
            if waiting[0].revents().intersects(PollFlags::HUP | PollFlags::NVAL) {
                return None;
            }
            // SAFETY: the structure holds only integers, and the kernel wants it zeroed.
            let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            match control(listener, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice) {
                Ok(_) => {
                    let (id, thread, number, args) = (notice.id, notice.pid, notice.data.nr.into(), notice.data.args);
                    return Some(Self { listener: listener.clone(), id, thread, number, args });
                }
                // The caller was interrupted or killed meanwhile.
                Err(Errno::NOENT | Errno::INTR) => {}
                Err(_) => return None,
            }
        }
    }

    pub fn answer(&self, answer: Result<CallAnswer, Errno>) {
        let mut response = libc::seccomp_notif_resp { id: self.id, val: 0, error: 0, flags: 0 };
        match answer {
            Ok(CallAnswer::Continue) => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Ok(CallAnswer::Value(value)) => response.val = value.into(),
            Err(errno) => response.error = -errno.raw_os_error(),
        }
        // This fails only if the caller no longer waits.
        control(&self.listener, libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response).ok();
    }

    pub fn int(&self, index: usize) -> i32 {
        self.args[index] as i32
    }

    /// Copies up to `most` bytes from where the argument at `index` points.
    pub fn bytes(&self, index: usize, most: usize) -> Result<Vec<u8>, Errno> {
        let memory = File::open(self.in_proc("mem")).map_err(errno)?;
        self.check_waiting()?;
        let mut bytes = vec![0; most];
        let count = memory.read_at(&mut bytes, self.args[index]).map_err(|_| Errno::FAULT)?;
        bytes.truncate(count);
        Ok(bytes)
    }

    pub fn path(&self, index: usize) -> Result<PathBuf, Errno> {
        let mut bytes = self.bytes(index, libc::PATH_MAX as usize)?;
        bytes.truncate(memchr::memchr(0, &bytes).ok_or(Errno::NAMETOOLONG)?);
        Ok(OsString::from_vec(bytes).into())
    }

    /// Returns a path by which steerline reaches what the caller means by `path`, from its descriptor `folder`.
    pub fn locate(&self, folder: i32, path: &Path) -> PathBuf {
        let own = ["/proc/self", "/proc/thread-self"].into_iter().find_map(|name| path.strip_prefix(name).ok());
        match (own, path.strip_prefix("/")) {
            (Some(rest), _) => self.in_proc(rest),
            (None, Ok(rest)) => self.in_proc("root").join(rest),
            (None, Err(_)) => {
                let start = if folder == libc::AT_FDCWD { self.in_proc("cwd") } else { self.descriptor_path(folder) };
                if path.as_os_str().is_empty() { start } else { start.join(path) }
            }
        }
    }

    pub fn in_proc(&self, name: impl AsRef<Path>) -> PathBuf {
        Path::new("/proc").join(self.thread.to_string()).join(name)
    }

    pub fn descriptor_path(&self, descriptor: i32) -> PathBuf {
        self.in_proc(format!("fd/{descriptor}"))
    }

    /// Returns the caller's own open file. Docker's default profile forbids this.
    pub fn borrow(&self, descriptor: i32) -> Result<OwnedFd, Errno> {
        let process = number_in(&self.in_proc("status"), "Tgid", 10).and_then(Pid::from_raw).ok_or(Errno::SRCH)?;
        let process = pidfd_open(process, PidfdFlags::empty())?;
        self.check_waiting()?;
        pidfd_getfd(process, descriptor, PidfdGetfdFlags::empty())
    }

    /// Gives the caller a copy of `file`, in place of its descriptor `at` if that is set. Of `flags`, only `O_CLOEXEC`
    /// counts.
    pub fn give(&self, file: impl AsFd, flags: i32, at: Option<i32>) -> Result<CallAnswer, Errno> {
        let mut request = libc::seccomp_notif_addfd {
            id: self.id,
            flags: if at.is_some() { libc::SECCOMP_ADDFD_FLAG_SETFD as u32 } else { 0 },
            srcfd: file.as_fd().as_raw_fd().cast_unsigned(),
            newfd: at.unwrap_or(0).cast_unsigned(),
            newfd_flags: (flags & libc::O_CLOEXEC).cast_unsigned(),
        };
        control(&self.listener, libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut request).map(CallAnswer::Value)
    }

    /// While the call waits, its thread's id can't have passed to another process.
    pub fn check_waiting(&self) -> Result<(), Errno> {
        control(&self.listener, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut { self.id }).map(drop)
    }
}

/// Reads the number on the line `KEY: NUMBER` of a file in `/proc`.
pub fn number_in(file: &Path, key: &str, radix: u32) -> Option<i32> {
    let text = fs::read(file).ok()?;
    let text = crate::util::text::lossy(&text);
    let value = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    i32::from_str_radix(value.trim(), radix).ok()
}

/// Returns a path that leads to this very file, whatever happens to its name.
pub fn pinned_path(file: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn control<T>(listener: &OwnedFd, request: libc::Ioctl, argument: &mut T) -> Result<i32, Errno> {
    // SAFETY: each caller passes the structure that its request is defined with.
    let status = unsafe { libc::ioctl(listener.as_raw_fd(), request, std::ptr::from_mut(argument)) };
    super::super::checked(status).map(|()| status).map_err(errno)
}
