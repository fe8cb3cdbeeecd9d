//! Notes the time while a command runs. After a `kill -9`, that tells the command's changes from later ones.

use std::fs::File;
use std::io::{self, PipeWriter};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::watch::FolderWatcher;

pub const PERIOD: Duration = Duration::from_millis(100);
/// Bounds the work for a command that writes without a pause.
pub const SHORTEST_PERIOD: Duration = Duration::from_millis(2);

/// A thread that sets a file's time of modification regularly, and whenever the workspace changes. It ends on drop.
pub struct Heartbeat {
    _stop: PipeWriter,
}

impl Heartbeat {
    pub fn start(file: File, watcher: Option<Arc<FolderWatcher>>) -> io::Result<Self> {
        let (stopped, stop) = io::pipe()?;
        std::thread::Builder::new().name("undo-heartbeat".into()).spawn(move || {
            loop {
                let mut waited = vec![PollFd::new(&stopped, PollFlags::IN)];
                waited.extend(watcher.iter().map(|it| PollFd::from_borrowed_fd(it.descriptor(), PollFlags::IN)));
                let _ = poll(&mut waited, Timespec::try_from(PERIOD).ok().as_ref());
                if !waited[0].revents().is_empty() {
                    return;
                }
                watcher.iter().for_each(|watcher| watcher.read_events());
                // Without it, more changes count as doubtful after a kill, and none is lost.
                let _ = file.set_modified(SystemTime::now());
                std::thread::sleep(SHORTEST_PERIOD);
            }
        })?;
        Ok(Self { _stop: stop })
    }
}
