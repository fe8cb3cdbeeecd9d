//! The one way that a tool changes a file: draft, ask, snapshot, look again, replace.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::document::{Document, MAX_FILE_BYTES};
use super::place::{Place, is_direct};
use super::seen::Knowledge;
use crate::conversation::ToolResult;
use crate::disk::{self, blocking};
use crate::guard::{Action, Ruling};
use crate::protocol::ToolView;
use crate::text::{self, diff};
use crate::tools::{Context, Target, ToolError};

const MAX_DIFF_BYTES: usize = 64 << 10;
/// How long to wait for another steerline that is writing in the same folder.
const LOCK_PATIENCE: Duration = Duration::from_secs(2);

/// What a tool wants done to a file.
pub trait Change: Send + Sync + 'static {
    /// `old` is `None` where there is no file yet. May block.
    fn draft(&self, place: &Place, old: Option<&Old>, context: &Context) -> Result<Draft, ToolError>;
}

pub struct Old {
    pub bytes: Vec<u8>,
    pub document: Document,
    pub knowledge: Knowledge,
}

pub struct Draft {
    pub bytes: Vec<u8>,
    /// For the model.
    pub report: String,
    /// How many places change.
    pub places: usize,
}

/// Shared by every run, so that only one at a time is between its last look and its write.
#[derive(Clone, Default)]
pub struct Writer(Arc<Mutex<()>>);

struct Proposal {
    old: Option<Old>,
    new: Draft,
    diff: String,
}

impl Writer {
    pub async fn apply(&self, place: Place, change: impl Change, context: &Context) -> Result<ToolResult, ToolError> {
        let work = Arc::new(Work { place, change, context: context.clone() });
        let (drafting, path) = (work.clone(), work.place.path.clone());
        // Drafting changes nothing, so a cancel need not wait for it.
        let drafted = context.cancel.run_until_cancelled(blocking(move || drafting.unless_denied())).await;
        let proposal = drafted.ok_or(ToolError::Cancelled)?.transpose()?;
        let diff = proposal.as_ref().map(|proposal| proposal.diff.as_str());
        context.authorize(Action::Write(path.clone()), diff).await.map_err(|error| work.with_advice(error))?;
        let proposal = proposal.ok_or_else(|| work.place.cannot("write", "the mode changed meanwhile. Try again"))?;
        context.host.will_change(Target::File(path)).await;
        let turn = self.0.clone();
        blocking(move || {
            let _in_this_process = turn.lock().unwrap_or_else(PoisonError::into_inner);
            let _among_processes = lock_folder(&work.place.path, &work.context);
            work.commit(proposal)
        })
        .await
    }
}

struct Work<C> {
    place: Place,
    change: C,
    context: Context,
}

impl<C: Change> Work<C> {
    /// A denial comes before any advice on how to mend the call.
    fn unless_denied(&self) -> Option<Result<Proposal, ToolError>> {
        let denied = matches!(self.context.guard.judge(&Action::Write(self.place.path.clone())), Ruling::Deny(_));
        (!denied).then(|| self.propose(self.load()?))
    }

    /// A refusal outside the workspace most often follows an invented path.
    fn with_advice(&self, error: ToolError) -> ToolError {
        let paths = &self.context.paths;
        match error {
            ToolError::Refused(text) if !self.place.path.starts_with(&paths.workspace) => ToolError::Refused(format!(
                "{text}\nThat path is outside the project. Paths in the project are relative to {}.",
                paths.cwd.display()
            )),
            error => error,
        }
    }

    fn load(&self) -> Result<Option<Old>, ToolError> {
        let Self { place, context, .. } = self;
        let bytes = match disk::read_limited(&place.path, MAX_FILE_BYTES) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                return Err(place.cannot("change", format!("{error}. Use bash")));
            }
            Err(error) => return Err(place.cannot("change", error)),
        };
        // A rename would get past the file's own permissions, so look at them.
        let protected = place.path.metadata().is_ok_and(|metadata| metadata.permissions().readonly());
        if protected || rustix::fs::access(&place.path, rustix::fs::Access::WRITE_OK).is_err() {
            return Err(place.cannot("change", "the file is write-protected"));
        }
        let document = Document::decode(&bytes).ok_or_else(|| place.cannot("change", "it is a binary file"))?;
        Ok(Some(Old { knowledge: context.seen.knowledge(&place.path, &bytes), bytes, document }))
    }

    fn propose(&self, old: Option<Old>) -> Result<Proposal, ToolError> {
        let new = self.change.draft(&self.place, old.as_ref(), &self.context)?;
        let diff = if self.context.guard.hides(&self.place.path) {
            String::new()
        } else {
            let before = text::decode(old.as_ref().map_or(&[], |old| &old.bytes));
            diff::hunks(&before, &text::decode(&new.bytes), MAX_DIFF_BYTES)
        };
        Ok(Proposal { old, new, diff })
    }

    fn commit(&self, approved: Proposal) -> Result<ToolResult, ToolError> {
        let Self { place, context, .. } = self;
        let Proposal { old, new, diff } = self.look_again(approved)?;
        if context.cancel.is_cancelled() {
            return Err(ToolError::Cancelled);
        }
        if old.as_ref().is_none_or(|old| old.bytes != new.bytes) {
            std::fs::create_dir_all(place.path.parent().unwrap_or(&place.path))
                .and_then(|()| disk::replace(&place.path, &new.bytes, None))
                .map_err(|error| place.cannot("write", error))?;
        }
        if old.is_none_or(|old| old.knowledge == Knowledge::Whole) {
            context.seen.saw_all(&place.path, &new.bytes);
        }
        let view = if diff.is_empty() { ToolView::Summary("written".into()) } else { ToolView::Diff(diff) };
        Ok(ToolResult::done(new.report).shown_as(view))
    }

    /// The user or another run may have changed the file by now. The same change is then made on top of theirs.
    fn look_again(&self, approved: Proposal) -> Result<Proposal, ToolError> {
        let moved_on = || self.place.cannot("write", "it changed while this call waited. Read it, then try again");
        if !is_direct(&self.place.path) {
            return Err(moved_on());
        }
        match (self.load()?, &approved.old) {
            (None, None) => Ok(approved),
            (Some(now), Some(then)) if now.bytes == then.bytes => Ok(approved),
            (Some(now), Some(_)) => {
                let again = self.propose(Some(now)).ok();
                again.filter(|again| again.new.places == approved.new.places).ok_or_else(moved_on)
            }
            _ => Err(moved_on()),
        }
    }
}

/// The folder is locked, as the file is about to become another. Where that can't be done, the write goes ahead.
fn lock_folder(path: &Path, context: &Context) -> Option<File> {
    let folder = File::open(path.parent().filter(|folder| folder.is_dir())?).ok()?;
    let start = Instant::now();
    while let Err(std::fs::TryLockError::WouldBlock) = folder.try_lock() {
        if context.cancel.is_cancelled() || start.elapsed() > LOCK_PATIENCE {
            return None;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    Some(folder)
}
