//! Every tool changes a file through this module. It works out the new content, asks for approval, takes an undo
//! snapshot, checks that the file is still the same, and then replaces it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::path::{ResolvedPath, has_no_symlink};
use super::read_tracker::ReadState;
use super::text_file::{MAX_FILE_BYTES, TextFile};
use crate::protocol::ToolView;
use crate::session::conversation::ToolResult;
use crate::tools::{ToolContext, ToolError};
use crate::util::disk::{self, blocking};
use crate::util::sync::lock;
use crate::util::text::{self, diff};
use crate::workspace::guard::{Action, Ruling};

const MAX_DIFF_BYTES: usize = 64 << 10;
/// How long to wait for another steerline that is writing in the same folder.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

/// A file change is what a tool wants done to one file.
pub trait FileChange: Send + Sync + 'static {
    /// `old` is `None` where there is no file yet. May block.
    fn new_content(
        &self,
        target: &ResolvedPath,
        old: Option<&OldContent>,
        context: &ToolContext,
    ) -> Result<NewContent, ToolError>;
}

/// This is a file as it was before a change, and how much of it the model has read.
pub struct OldContent {
    pub file: TextFile,
    pub read_state: ReadState,
}

/// This is what a file will hold after a change.
pub struct NewContent {
    /// `None` deletes the file.
    pub bytes: Option<Vec<u8>>,
    /// `None` keeps the file's mode, or gives a new file the usual one.
    pub mode: Option<u32>,
    /// This sentence tells the model what was done.
    pub report: String,
    /// This counts the pieces of text that are replaced. It is 1 for a whole file.
    pub replacements: usize,
}

impl OldContent {
    /// Returns `None` where there is no file, and an error for one that can't be changed. Blocks.
    pub fn load(target: &ResolvedPath, context: &ToolContext) -> Result<Option<Self>, ToolError> {
        let bytes = match disk::read_limited(&target.path, MAX_FILE_BYTES) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                return Err(target.cannot("change", format!("{error}. Use bash")));
            }
            Err(error) => return Err(target.cannot("change", error)),
        };
        // A rename would get past the file's own permissions, so look at them.
        let protected = target.path.metadata().is_ok_and(|metadata| metadata.permissions().readonly());
        if protected || rustix::fs::access(&target.path, rustix::fs::Access::WRITE_OK).is_err() {
            return Err(target.cannot("change", "the file is write-protected"));
        }
        let file = TextFile::decode(bytes).ok_or_else(|| target.cannot("change", "it is a binary file"))?;
        Ok(Some(Self { read_state: context.read_tracker.read_state(&target.path, &file.bytes), file }))
    }
}

impl NewContent {
    pub fn whole(bytes: Vec<u8>, report: String) -> Self {
        Self { bytes: Some(bytes), mode: None, report, replacements: 1 }
    }
}

/// The writer applies changes to files. All runs share one, so that no run writes between the last check and the
/// write of another.
#[derive(Clone, Default)]
pub struct FileWriter(Arc<Mutex<()>>);

/// A proposed change is what the user is asked to approve.
struct ProposedChange {
    old: Option<OldContent>,
    new: NewContent,
    diff: String,
}

impl ProposedChange {
    fn old_bytes(&self) -> Option<&[u8]> {
        self.old.as_ref().map(|old| old.file.bytes.as_slice())
    }
}

impl FileWriter {
    /// Makes every change, or none. Each is for another file.
    pub async fn apply_all<C: FileChange>(
        &self,
        changes: Vec<(ResolvedPath, C)>,
        context: &ToolContext,
    ) -> Result<ToolResult, ToolError> {
        let pend = |(target, change)| PendingChange { target, change, context: context.clone() };
        let pending: Arc<[_]> = changes.into_iter().map(pend).collect();
        let proposing = pending.clone();
        let propose = move || proposing.iter().map(|one| one.propose_unless_denied().transpose()).collect();
        // Proposing writes nothing, so a cancel need not wait for it.
        let proposed: Option<Result<Vec<_>, _>> = context.cancel.run_until_cancelled(blocking(propose)).await;
        let mut proposals: Vec<_> = pending.iter().zip(proposed.ok_or(ToolError::Cancelled)??).collect();
        // Nobody is asked about one file if another is denied.
        if let Some(denied) = proposals.iter().position(|(_, proposal)| proposal.is_none()) {
            proposals = vec![proposals.swap_remove(denied)];
        }
        let mut approved = Vec::new();
        for (one, proposal) in proposals {
            let diff = proposal.as_ref().map(|proposal| proposal.diff.as_str());
            let action = Action::Write(one.target.path.clone());
            context.authorize(action, diff).await.map_err(|error| one.with_advice(error))?;
            approved.push(proposal.ok_or_else(|| one.target.cannot("write", "the mode changed meanwhile. Try again"))?);
        }

        let (mutex, context) = (self.0.clone(), context.clone());
        blocking(move || {
            let _in_this_process = lock(&mutex);
            let folders: BTreeSet<_> = pending.iter().filter_map(|one| one.target.path.parent()).collect();
            let _among_processes: Vec<_> = folders.into_iter().map(|folder| lock_folder(folder, &context)).collect();
            let rechecked = pending.iter().zip(approved).map(|(one, change)| Ok((&one.target, one.recheck(change)?)));
            commit(&rechecked.collect::<Result<Vec<_>, ToolError>>()?, &context)
        })
        .await
    }
}

fn commit(changes: &[(&ResolvedPath, ProposedChange)], context: &ToolContext) -> Result<ToolResult, ToolError> {
    if context.cancel.is_cancelled() {
        return Err(ToolError::Cancelled);
    }
    let files = Vec::from_iter(changes.iter().map(|(target, _)| target.path.as_path()));
    let write = || if context.cancel.is_cancelled() { Err(ToolError::Cancelled) } else { write_all(changes) };
    context.record_write(&files, write)?;
    for (target, ProposedChange { old, new, .. }) in changes {
        let is_known = old.as_ref().is_none_or(|old| old.read_state == ReadState::Whole);
        if let Some(bytes) = new.bytes.as_ref().filter(|_| is_known) {
            context.read_tracker.record_whole(&target.path, bytes);
        }
    }
    let diff = match changes {
        [(_, only)] => only.diff.clone(),
        _ => changes.iter().map(|(target, change)| format!("{}\n{}", target.name, change.diff)).collect(),
    };
    let view = if diff.is_empty() { ToolView::Summary("written".into()) } else { ToolView::Diff(diff) };
    let reports = changes.iter().map(|(_, change)| change.new.report.as_str()).filter(|report| !report.is_empty());
    Ok(ToolResult::done(reports.collect::<Vec<_>>().join("\n")).shown_as(view))
}

/// If one file can't be written, those before it are put back.
fn write_all(changes: &[(&ResolvedPath, ProposedChange)]) -> Result<(), ToolError> {
    let mut changes: Vec<_> =
        changes.iter().filter(|(_, change)| change.old_bytes() != change.new.bytes.as_deref()).collect();
    // Deletions come last, so that a file on the move is always somewhere.
    changes.sort_by_key(|(_, change)| change.new.bytes.is_none());
    let mut written: Vec<(&ResolvedPath, Option<&[u8]>, _)> = Vec::new();
    for (target, change) in changes {
        let mode = target.path.metadata().ok().map(|metadata| metadata.permissions().mode());
        if let Err(error) = put(&target.path, change.new.bytes.as_deref(), change.new.mode) {
            let stuck = written.iter().filter(|(target, old, mode)| put(&target.path, *old, *mode).is_err());
            let stuck: String =
                stuck.map(|(target, ..)| format!(". {} was changed all the same", target.name)).collect();
            return Err(target.cannot("write", format!("{error}{stuck}")));
        }
        written.push((target, change.old_bytes(), mode));
    }
    Ok(())
}

fn put(path: &Path, bytes: Option<&[u8]>, mode: Option<u32>) -> io::Result<()> {
    let Some(bytes) = bytes else { return std::fs::remove_file(path) };
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    disk::replace(path, bytes, mode)
}

/// A pending change holds what the blocking steps of one call need.
struct PendingChange<C> {
    target: ResolvedPath,
    change: C,
    context: ToolContext,
}

impl<C: FileChange> PendingChange<C> {
    /// Returns `None` if a rule denies the write, so that the model hears of the denial and not of a lesser error.
    fn propose_unless_denied(&self) -> Option<Result<ProposedChange, ToolError>> {
        let denied =
            matches!(self.context.workspace.guard.judge(&Action::Write(self.target.path.clone())), Ruling::Deny(_));
        (!denied).then(|| self.propose(OldContent::load(&self.target, &self.context)?))
    }

    /// Says where the project is when a write outside it is refused, since the model has usually invented the path.
    fn with_advice(&self, error: ToolError) -> ToolError {
        let paths = &self.context.workspace.paths;
        match error {
            ToolError::Refused(refusal) if !self.target.path.starts_with(&paths.workspace) => {
                let cwd = paths.cwd.display();
                let advice = format!("That path is outside the project. Paths in the project are relative to {cwd}.");
                ToolError::Refused(refusal.advising(&advice))
            }
            error => error,
        }
    }

    fn propose(&self, old: Option<OldContent>) -> Result<ProposedChange, ToolError> {
        let new = self.change.new_content(&self.target, old.as_ref(), &self.context)?;
        let diff = if self.context.workspace.guard.hides(&self.target.path) {
            String::new()
        } else {
            let before = text::decode(old.as_ref().map_or(&[], |old| &old.file.bytes));
            diff::hunks(&before, &text::decode(new.bytes.as_deref().unwrap_or_default()), MAX_DIFF_BYTES)
        };
        Ok(ProposedChange { old, new, diff })
    }

    /// The user or another run may have changed the file by now. The same change is then made on top of theirs.
    fn recheck(&self, approved: ProposedChange) -> Result<ProposedChange, ToolError> {
        let changed_meanwhile = || self.target.changed_meanwhile();
        if !has_no_symlink(&self.target.path) {
            return Err(changed_meanwhile());
        }
        match (OldContent::load(&self.target, &self.context)?, &approved.old) {
            (None, None) => Ok(approved),
            (Some(now), Some(then)) if now.file.bytes == then.file.bytes => Ok(approved),
            (Some(now), Some(_)) => {
                let again = self.propose(Some(now)).ok();
                again.filter(|again| again.new.replacements == approved.new.replacements).ok_or_else(changed_meanwhile)
            }
            _ => Err(changed_meanwhile()),
        }
    }
}

/// Locks the folder, because the rename that replaces a file would defeat a lock on the file itself.
/// If the folder can't be locked, the write goes ahead.
fn lock_folder(path: &Path, context: &ToolContext) -> Option<File> {
    let folder = File::open(Some(path).filter(|folder| folder.is_dir())?).ok()?;
    let start = Instant::now();
    while let Err(std::fs::TryLockError::WouldBlock) = folder.try_lock() {
        if context.cancel.is_cancelled() || start.elapsed() > LOCK_TIMEOUT {
            tracing::warn!(?path, "gave up waiting for the lock on a file's folder");
            return None;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    Some(folder)
}
