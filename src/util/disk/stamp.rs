//! Tells whether a file or folder may have changed, without reading it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// File times are coarse, so a second change this soon after one could get the same time.
const CLOCK_TICK: Duration = Duration::from_millis(20);
/// The same for a file system that keeps only whole seconds.
const SLOW_CLOCK_TICK: Duration = Duration::from_secs(2);

/// A file's identity and the time of its last change, which no program can set back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ChangeStamp {
    inode: u64,
    changed: Duration,
}

impl ChangeStamp {
    pub fn of(file: &Metadata) -> Self {
        Self { inode: file.ino(), changed: Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32) }
    }

    /// When the path's content, name or mode last changed.
    pub fn changed_at(&self) -> SystemTime {
        UNIX_EPOCH + self.changed
    }

    /// Whether any later change is sure to give another stamp.
    pub fn is_settled(&self) -> bool {
        let tick = if self.changed.subsec_nanos() == 0 { SLOW_CLOCK_TICK } else { CLOCK_TICK };
        SystemTime::now().duration_since(UNIX_EPOCH).is_ok_and(|now| now > self.changed + tick)
    }

    /// The stamp of `path`, if it exists and is settled.
    pub fn settled(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().map(|file| Self::of(&file)).filter(Self::is_settled)
    }
}
