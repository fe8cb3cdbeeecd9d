//! Every tool changes a file through this module. It works out the new content, asks for approval, takes an undo
//! snapshot, checks that the file is still the same, and then replaces it.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::path::{ResolvedPath, has_no_symlink};
use super::read_tracker::ReadState;
use super::text_file::{MAX_FILE_BYTES, TextFile};
use crate::protocol::ToolView;
use crate::session::conversation::ToolResult;
use crate::tools::{ChangeTarget, ToolContext, ToolError};
use crate::util::disk::{self, blocking};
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
    pub bytes: Vec<u8>,
    /// This sentence tells the model what was done.
    pub report: String,
    /// This counts the pieces of text that are replaced. It is 1 for a whole file.
    pub replacements: usize,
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

impl FileWriter {
    pub async fn apply(
        &self,
        target: ResolvedPath,
        change: impl FileChange,
        context: &ToolContext,
    ) -> Result<ToolResult, ToolError> {
        let pending = Arc::new(PendingChange { target, change, context: context.clone() });
        let (proposing, path) = (pending.clone(), pending.target.path.clone());
        // Proposing writes nothing, so a cancel need not wait for it.
        let proposed = context.cancel.run_until_cancelled(blocking(move || proposing.propose_unless_denied())).await;
        let proposal = proposed.ok_or(ToolError::Cancelled)?.transpose()?;
        let diff = proposal.as_ref().map(|proposal| proposal.diff.as_str());
        context.authorize(Action::Write(path.clone()), diff).await.map_err(|error| pending.with_advice(error))?;
        let proposal =
            proposal.ok_or_else(|| pending.target.cannot("write", "the mode changed meanwhile. Try again"))?;
        context.host.will_change(ChangeTarget::File(path)).await;
        let lock = self.0.clone();
        blocking(move || {
            let _in_this_process = lock.lock().unwrap_or_else(PoisonError::into_inner);
            let _among_processes = lock_folder(&pending.target.path, &pending.context);
            pending.commit(proposal)
        })
        .await
    }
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
        (!denied).then(|| self.propose(self.load()?))
    }

    /// Says where the project is when a write outside it is refused, since the model has usually invented the path.
    fn with_advice(&self, error: ToolError) -> ToolError {
        let paths = &self.context.workspace.paths;
        match error {
            ToolError::Refused(text) if !self.target.path.starts_with(&paths.workspace) => ToolError::Refused(format!(
                "{text}\nThat path is outside the project. Paths in the project are relative to {}.",
                paths.cwd.display()
            )),
            error => error,
        }
    }

    fn load(&self) -> Result<Option<OldContent>, ToolError> {
        let Self { target, context, .. } = self;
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
        Ok(Some(OldContent { read_state: context.read_tracker.read_state(&target.path, &file.bytes), file }))
    }

    fn propose(&self, old: Option<OldContent>) -> Result<ProposedChange, ToolError> {
        let new = self.change.new_content(&self.target, old.as_ref(), &self.context)?;
        let diff = if self.context.workspace.guard.hides(&self.target.path) {
            String::new()
        } else {
            let before = text::decode(old.as_ref().map_or(&[], |old| &old.file.bytes));
            diff::hunks(&before, &text::decode(&new.bytes), MAX_DIFF_BYTES)
        };
        Ok(ProposedChange { old, new, diff })
    }

    fn commit(&self, approved: ProposedChange) -> Result<ToolResult, ToolError> {
        let Self { target, context, .. } = self;
        let ProposedChange { old, new, diff } = self.recheck(approved)?;
        if context.cancel.is_cancelled() {
            return Err(ToolError::Cancelled);
        }
        if old.as_ref().is_none_or(|old| old.file.bytes != new.bytes) {
            std::fs::create_dir_all(target.path.parent().unwrap_or(&target.path))
                .and_then(|()| disk::replace(&target.path, &new.bytes, None))
                .map_err(|error| target.cannot("write", error))?;
        }
        if old.is_none_or(|old| old.read_state == ReadState::Whole) {
            context.read_tracker.record_whole(&target.path, &new.bytes);
        }
        let view = if diff.is_empty() { ToolView::Summary("written".into()) } else { ToolView::Diff(diff) };
        Ok(ToolResult::done(new.report).shown_as(view))
    }

    /// The user or another run may have changed the file by now. The same change is then made on top of theirs.
    fn recheck(&self, approved: ProposedChange) -> Result<ProposedChange, ToolError> {
        let changed_meanwhile =
            || self.target.cannot("write", "it changed while this call waited. Read it, then try again");
        if !has_no_symlink(&self.target.path) {
            return Err(changed_meanwhile());
        }
        match (self.load()?, &approved.old) {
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
    let folder = File::open(path.parent().filter(|folder| folder.is_dir())?).ok()?;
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
