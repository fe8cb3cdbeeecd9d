//! Stores one session's undo steps on disk, one file each. A step is marked as undone by renaming its file.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::UndoDirection;
use super::objects::ObjectStore;
use super::step::{OpenStep, PathChange};
use super::tree::{self, Snapshot};
use crate::protocol::SessionId;

pub const SESSIONS: &str = "sessions";
pub const WORKSPACES: &str = "workspaces";
const OPEN_SNAPSHOT: &str = "snapshot.open";
const OPEN_FILES: &str = "files.open";
/// The suffix in the name of a step that was closed only after a crash.
const CUT_OFF: &str = "-cut-off";

/// The folder that holds one session's undo steps, including the one that is still open.
pub struct UndoJournal {
    folder: PathBuf,
    /// The file with the workspace's latest snapshot by any session. It saves reading unchanged files again.
    latest: PathBuf,
}

/// A closed undo step, identified by the path of its file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClosedStep(PathBuf);

pub fn is_open(file: &Path) -> bool {
    file.ends_with(OPEN_SNAPSHOT) || file.ends_with(OPEN_FILES)
}

/// The extension of the steps that can go in this direction.
fn extension(direction: UndoDirection) -> &'static str {
    match direction {
        UndoDirection::Undo => "done",
        UndoDirection::Redo => "undone",
    }
}

impl UndoJournal {
    pub fn new(root: &Path, session: &SessionId, workspace: &Path) -> Self {
        let workspace = blake3::hash(workspace.as_os_str().as_bytes()).to_hex();
        Self { folder: root.join(SESSIONS).join(&session.0), latest: root.join(WORKSPACES).join(workspace.as_str()) }
    }

    pub fn latest_snapshot(&self) -> Snapshot {
        load_if_readable(&self.latest).unwrap_or_default()
    }

    pub fn save_latest_snapshot(&self, snapshot: &Snapshot) -> io::Result<()> {
        // Remove it first: ext4 flushes a file that is renamed over another, which is wasted on a mere cache.
        remove(&self.latest)?;
        snapshot.save(&self.latest)
    }

    pub fn save_open_snapshot(&self, snapshot: &Snapshot) -> io::Result<()> {
        snapshot.save(&self.folder.join(OPEN_SNAPSHOT))
    }

    pub fn save_open_files(&self, files: &Snapshot) -> io::Result<()> {
        files.save(&self.folder.join(OPEN_FILES))
    }

    /// The step that a killed process left open.
    pub fn left_open(&self) -> Option<OpenStep> {
        match [OPEN_SNAPSHOT, OPEN_FILES].map(|name| load_if_readable(&self.folder.join(name))) {
            [None, None] => None,
            [snapshot, files] => Some(OpenStep { snapshot, files: files.unwrap_or_default(), cut_off: true }),
        }
    }

    /// Saves the open step's changes as a closed step. If there are any, the steps that could be redone are discarded.
    pub fn close(&self, changes: &[PathChange], cut_off: bool, objects: &ObjectStore) -> io::Result<()> {
        if !changes.is_empty() {
            self.steps(UndoDirection::Redo).iter().try_for_each(|step| remove(&step.0))?;
            let number = self.steps(UndoDirection::Undo).last().and_then(ClosedStep::number).unwrap_or(0) + 1;
            let name = format!("{number:08}{}.{}", if cut_off { CUT_OFF } else { "" }, extension(UndoDirection::Undo));
            let file = self.folder.join(name);
            let sides = changes
                .iter()
                .flat_map(|change| [&change.before, &change.after].map(|node| (change.path.as_os_str(), node)));
            tree::save(&file, sides)?;
            objects.count(file.metadata()?.len() as usize);
        }
        [OPEN_SNAPSHOT, OPEN_FILES].iter().try_for_each(|name| remove(&self.folder.join(name)))?;
        let _only_if_empty = fs::remove_dir(&self.folder);
        Ok(())
    }

    /// Returns the steps that can be applied in `direction`, oldest first.
    pub fn steps(&self, direction: UndoDirection) -> Vec<ClosedStep> {
        let files = self.folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let mut steps: Vec<_> = files
            .filter(|file| file.extension().is_some_and(|is| is == extension(direction)))
            .map(ClosedStep)
            .collect();
        steps.sort();
        steps
    }

    pub fn next(&self, direction: UndoDirection) -> Option<ClosedStep> {
        let mut steps = self.steps(direction).into_iter();
        match direction {
            UndoDirection::Undo => steps.next_back(),
            UndoDirection::Redo => steps.next(),
        }
    }
}

impl ClosedStep {
    /// Loads the step's changes in path order, so that a folder comes just before its contents.
    pub fn changes(&self) -> io::Result<Vec<PathChange>> {
        let records = tree::load(&self.0).inspect_err(|error| {
            if error.kind() == io::ErrorKind::InvalidData {
                // Rename the damaged file, so that earlier steps can still be undone.
                if let Err(error) = fs::rename(&self.0, self.0.with_extension("damaged")) {
                    tracing::warn!(path = ?self.0, %error, "can't set a damaged undo step aside");
                }
            }
        })?;
        let pairs = records.as_chunks().0.iter();
        Ok(pairs
            .map(|[(path, before), (_, after)]| PathChange { path: path.into(), before: *before, after: *after })
            .collect())
    }

    pub fn was_cut_off(&self) -> bool {
        self.name().is_some_and(|name| name.ends_with(CUT_OFF))
    }

    pub fn mark_applied(&self, direction: UndoDirection) -> io::Result<()> {
        let back = if direction == UndoDirection::Undo { UndoDirection::Redo } else { UndoDirection::Undo };
        fs::rename(&self.0, self.0.with_extension(extension(back)))
    }

    fn number(&self) -> Option<u64> {
        self.name()?.trim_end_matches(CUT_OFF).parse().ok()
    }

    fn name(&self) -> Option<&str> {
        self.0.file_stem()?.to_str()
    }
}

fn load_if_readable(path: &Path) -> Option<Snapshot> {
    let log = |error: &io::Error| {
        if error.kind() != io::ErrorKind::NotFound {
            tracing::warn!(?path, %error, "can't read a snapshot for undo");
        }
    };
    Snapshot::load(path).inspect_err(log).ok()
}

fn remove(file: &Path) -> io::Result<()> {
    fs::remove_file(file).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
