//! The thread that checks protected paths as soon as they change, for as long as one command runs.

use std::io::PipeReader;
use std::path::PathBuf;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use tokio::sync::broadcast;

use super::{CheckScope, Quarantine, WatchId};

/// Most commands are over by then, and cost no more than their final check.
const START_DELAY: Duration = Duration::from_millis(20);
/// The shortest time between two checks.
const CHECK_GAP: Duration = Duration::from_millis(5);
/// Settings are checked this long after a change, so that a program that is writing several can finish.
const SETTINGS_DELAY: Duration = Duration::from_millis(200);
/// A rebase passes through many states, and taking one back would stop it.
const CHECKOUT_DELAY: Duration = Duration::from_secs(2);

/// Runs until the other end of `ended` is closed, and then ends the watch.
pub fn follow(quarantine: &Quarantine, id: WatchId, ended: &PipeReader, listeners: &broadcast::Sender<PathBuf>) {
    let check = |scope| quarantine.check(id, scope).into_iter().for_each(|path| drop(listeners.send(path)));
    let has_ended = |limit| wait(&mut [PollFd::new(ended, PollFlags::IN)], Some(limit));
    if !has_ended(START_DELAY) {
        let mut notifier = Notifier::new();
        let mut settings_due = None;
        let mut has_changed = true;
        loop {
            let (folders, roots) = quarantine.paths_to_follow(id);
            has_changed |= notifier.follow(&folders);
            let now = std::time::Instant::now();
            if settings_due.take_if(|due| *due <= now).is_some() {
                check(CheckScope::Written);
            } else if has_changed {
                check(CheckScope::Git);
            }
            if has_changed {
                settings_due
                    .get_or_insert(now + if quarantine.is_checking_out() { CHECKOUT_DELAY } else { SETTINGS_DELAY });
            }
            if has_ended(CHECK_GAP) {
                break;
            }
            has_changed = notifier.wait(ended, &roots, settings_due);
        }
    }
    quarantine.end(id);
}

/// Returns whether a descriptor became ready in time.
fn wait(descriptors: &mut [PollFd], limit: Option<Duration>) -> bool {
    let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
    rustix::io::retry_on_intr(|| rustix::event::poll(descriptors, limit.as_ref())).is_ok_and(|ready| ready > 0)
}

/// Learns of changes from inotify. Where that is not to be had, it reports one at every interval.
struct Notifier {
    #[cfg(target_os = "linux")]
    inotify: Option<(std::os::fd::OwnedFd, std::collections::HashMap<i32, PathBuf>)>,
}

#[cfg(target_os = "linux")]
impl Notifier {
    fn new() -> Self {
        use rustix::fs::inotify::{CreateFlags, init};
        Self {
            inotify: init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)
                .ok()
                .map(|inotify| (inotify, Default::default())),
        }
    }

    /// Returns whether any folder is new to it, and so may have changed unnoticed.
    fn follow(&mut self, folders: &[PathBuf]) -> bool {
        use rustix::fs::inotify::{WatchFlags, add_watch};
        let changes = WatchFlags::CREATE | WatchFlags::MODIFY | WatchFlags::ATTRIB | WatchFlags::MOVED_TO;
        let mut is_new = false;
        for folder in folders {
            let Some((inotify, known)) = &mut self.inotify else { break };
            match add_watch(&*inotify, folder, changes | WatchFlags::DONT_FOLLOW) {
                Ok(number) => is_new |= known.insert(number, folder.clone()).is_none(),
                Err(rustix::io::Errno::NOSPC) => self.inotify = None,
                Err(_) => {}
            }
        }
        is_new
    }

    /// Waits until the command ends, the time is `until`, or a path near `roots` changes. Returns whether one did.
    fn wait(&self, ended: &PipeReader, roots: &[PathBuf], until: Option<std::time::Instant>) -> bool {
        use std::os::unix::ffi::OsStrExt;
        let Some((inotify, folders)) = &self.inotify else { return wait_blindly(ended) };
        let mut buffer = [std::mem::MaybeUninit::uninit(); 4096];
        loop {
            let limit = until.map(|until| until.saturating_duration_since(std::time::Instant::now()));
            let mut descriptors = [PollFd::new(ended, PollFlags::IN), PollFd::new(inotify, PollFlags::IN)];
            if limit == Some(Duration::ZERO) || !wait(&mut descriptors, limit) || !descriptors[0].revents().is_empty() {
                return false;
            }
            let (mut events, mut has_changed) = (rustix::fs::inotify::Reader::new(inotify, &mut buffer), false);
            while let Ok(event) = events.next() {
                let name = std::ffi::OsStr::from_bytes(event.file_name().map_or(&[], |name| name.to_bytes()));
                // An event of no known folder says that the queue overflowed.
                has_changed |= folders.get(&event.wd()).map(|folder| folder.join(name)).is_none_or(|path| {
                    roots
                        .iter()
                        .any(|root| path.starts_with(root) && !root.ends_with(".git") || root.starts_with(&path))
                });
            }
            if has_changed {
                return true;
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl Notifier {
    fn new() -> Self {
        Self {}
    }

    fn follow(&mut self, _: &[PathBuf]) -> bool {
        false
    }

    fn wait(&self, ended: &PipeReader, _: &[PathBuf], _: Option<std::time::Instant>) -> bool {
        wait_blindly(ended)
    }
}

fn wait_blindly(ended: &PipeReader) -> bool {
    !wait(&mut [PollFd::new(ended, PollFlags::IN)], Some(SETTINGS_DELAY))
}
