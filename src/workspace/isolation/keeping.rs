//! Merges a task's change into the workspace, three ways, as one step of undo.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tokio_util::sync::CancellationToken;

use super::base::PathVersion;
use super::making::copy_file;
use super::{CopyChange, TaskCopy, about, unless_missing};
use crate::protocol::TaskId;
use crate::util::disk;
use crate::util::text::{count, some_of};
use crate::workspace::Workspace;
use crate::workspace::undo::merge::merge;

/// What the user has to agree to before a merge, by the names of files.
#[derive(Clone, Default, PartialEq)]
pub struct KeepConcerns {
    pub conflicts: Vec<String>,
    pub protected: Vec<String>,
}

/// What came of an attempt to keep a change.
pub enum KeepOutcome {
    /// The change is merged and the copy is gone.
    Kept { report: String, warnings: Vec<String> },
    /// Nothing was changed.
    Asks(KeepConcerns),
}

/// What a merge does to one path of the workspace.
enum MergeStep {
    Remove,
    Write {
        is_executable: bool,
        content: Vec<u8>,
    },
    /// Takes this file or symlink of the copy as it is.
    CopyFrom(PathBuf),
}

/// All that a merge would do. Its paths are those of the workspace.
#[derive(Default)]
struct KeepPlan {
    steps: BTreeMap<PathBuf, MergeStep>,
    concerns: KeepConcerns,
    /// The files that hold the task's side of a conflict which markers can't show.
    set_aside: Vec<String>,
    /// The conflicts in which the task deleted a file that the user has changed.
    not_removed: Vec<String>,
    /// The user's large files that the steps replace or remove.
    large: Vec<PathBuf>,
}

impl TaskCopy {
    /// Merges the change and removes the copy, unless there are concerns other than those that the user has `agreed` to.
    pub fn keep(&self, id: TaskId, workspace: &Workspace, agreed: &KeepConcerns) -> io::Result<KeepOutcome> {
        let (lock, change, cwd) = (self.lock()?, self.change()?, &workspace.paths.cwd);
        change.base.check_origin(&workspace.paths.workspace)?;
        let plan = self.plan(id, &change, workspace)?;
        if plan.concerns != *agreed && plan.concerns != KeepConcerns::default() {
            return Ok(KeepOutcome::Asks(plan.concerns));
        }
        let mut commits = Vec::new();
        for (repository, tips) in change.base.repositories.iter().zip(&change.tips).filter(|(_, tips)| !tips.is_empty())
        {
            commits.extend(repository.save(tips, self, &workspace.paths.workspace)?);
        }

        let original = &workspace.paths.workspace;
        let removed = plan.steps.iter().filter(|(_, step)| matches!(step, MergeStep::Remove));
        let above = removed.flat_map(|(path, _)| path.ancestors().skip(1).take_while(|folder| folder != original));
        let is_gone = |folder: &&Path| {
            let in_copy = folder.strip_prefix(original).map(|inside| self.folder().join(inside));
            in_copy.is_ok_and(|path| !path.symlink_metadata().is_ok_and(|found| found.is_dir()))
        };
        let emptied: BTreeSet<_> = above.filter(is_gone).collect();
        let touched = Vec::from_iter(plan.steps.keys().map(PathBuf::as_path).chain(emptied.iter().copied()));
        let mut spared = Vec::new();
        // Undo keeps no copy of a large file. The merge replaces it as a whole, so a second link preserves it.
        for path in &plan.large {
            let place = self.spare_place(path)?;
            fs::hard_link(path, &place).or_else(|_| copy_file(path, &place).map(drop)).map_err(about(path))?;
            let name = change.name(path, cwd);
            spared.push(format!("Your {name} is too large for /undo, so it is now in {}.", place.display()));
        }
        let undo = workspace.undo.for_run();
        undo.name_run(&format!("/keep {id}"));
        undo.become_task(id, false);
        let (applied, mut warnings) = undo.record_write(&touched, &CancellationToken::new(), || {
            touched.iter().for_each(|path| workspace.guard.quarantine().expect_write(path));
            apply(&plan.steps, &emptied)
        });
        warnings.extend(undo.end_run(false));
        applied.map_err(|error| io::Error::other(format!("{error}. /undo takes back the part that was merged")))?;
        for (inside, changes) in &change.left_out {
            let Some(changes) = changes else { continue };
            let place = self.spare_place(inside)?;
            fs::rename(changes, &place).map_err(about(changes))?;
            spared.push(format!("What it wrote in {} is now in {}.", change.name(inside, cwd), place.display()));
        }
        // The copy goes last. After a kill, the same merge finds the files that it has written already, and goes on.
        warnings
            .extend(self.discard(&lock).err().map(|error| format!("Can't remove {}: {error}.", self.root.display())));

        let names = some_of(change.names(cwd)).map(|names| format!(": {names}")).unwrap_or_default();
        let lines = [
            Some(format!("Kept {id}, which changed {}{names}.", count(change.files.len(), "file"))),
            some_of(plan.concerns.conflicts).map(|names| format!("There are conflicts to resolve in {names}.")),
            some_of(plan.set_aside).map(|names| format!("Where markers can't show both, its version is in {names}.")),
            some_of(plan.not_removed)
                .map(|names| format!("It deleted or moved {names}, but your changed version stays.")),
            change.left_out(cwd).map(|names| format!("Left out: {names}. Install or build again if you need to.")),
        ];
        let report = Vec::from_iter(lines.into_iter().flatten().chain(spared).chain(commits)).join("\n");
        Ok(KeepOutcome::Kept { report, warnings })
    }

    /// A path that is not in use and outlives the copy, for something that a merge would otherwise destroy.
    fn spare_place(&self, inside: &Path) -> io::Result<PathBuf> {
        let prefix = format!("saved-{}-", self.name);
        let folder = tempfile::Builder::new().prefix(&prefix).tempdir_in(self.root.parent().unwrap_or(&self.root))?;
        Ok(folder.keep().join(inside.file_name().unwrap_or(inside.as_os_str())))
    }

    fn plan(&self, id: TaskId, change: &CopyChange, workspace: &Workspace) -> io::Result<KeepPlan> {
        let (original, mut plan) = (&workspace.paths.workspace, KeepPlan::default());
        // Removals come first, because a file may take the place of a folder, or a folder that of a file.
        let (removals, writes): (Vec<_>, Vec<_>) =
            change.files.iter().partition(|(_, [_, theirs])| *theirs == PathVersion::Absent);
        for (inside, [base, theirs]) in removals.into_iter().chain(writes) {
            let (path, name) = (original.join(inside), change.name(inside, &workspace.paths.cwd));
            let is_removed = |path: &Path| matches!(plan.steps.get(path), Some(MergeStep::Remove));
            let above = path.ancestors().skip(1).take_while(|folder| folder != original);
            // Nothing is read or written through a symlink, which could lead anywhere.
            let obstacle = above.filter(|folder| folder.symlink_metadata().is_ok_and(|found| !found.is_dir())).last();
            let ours = match obstacle {
                Some(obstacle) if is_removed(obstacle) || *theirs == PathVersion::Absent => PathVersion::Absent,
                Some(_) => PathVersion::Other,
                None if *theirs != PathVersion::Absent && holds_only(&path, &is_removed) => PathVersion::Absent,
                None => PathVersion::of(&path)?,
            };
            if ours == *theirs {
                continue;
            }
            let from_copy = MergeStep::CopyFrom(self.folder().join(inside));
            let (target, step) = match merged([base, &ours, theirs], &self.folder().join(inside), id) {
                Ok(step) => (path.clone(), step),
                Err(marked) => {
                    plan.concerns.conflicts.push(name.clone());
                    match marked {
                        Some(step) => (path.clone(), step),
                        None if *theirs == PathVersion::Absent => {
                            plan.not_removed.push(name);
                            continue;
                        }
                        None => {
                            let aside = free_name(obstacle.unwrap_or(&path), id, &plan.steps);
                            let inside = aside.strip_prefix(original).unwrap_or(&aside);
                            plan.set_aside.push(change.name(inside, &workspace.paths.cwd));
                            (aside, from_copy)
                        }
                    }
                }
            };
            plan.concerns.protected.extend(workspace.guard.protects(&target).then_some(name));
            if target == path && matches!(ours, PathVersion::Large { .. }) {
                plan.large.push(path.clone());
            }
            plan.steps.insert(target, step);
        }
        Ok(plan)
    }
}

/// Merges one path. A conflict is an error, with the step that writes markers if the file is text.
fn merged([base, ours, theirs]: [&PathVersion; 3], in_copy: &Path, id: TaskId) -> Result<MergeStep, Option<MergeStep>> {
    use PathVersion::{Absent, File};
    match (base, ours, theirs) {
        (_, _, Absent) if base == ours => Ok(MergeStep::Remove),
        (File { .. }, _, File { is_executable, content }) if base == ours => {
            Ok(MergeStep::Write { is_executable: *is_executable, content: content.clone() })
        }
        _ if base == ours => Ok(MergeStep::CopyFrom(in_copy.into())),
        (
            File { .. } | Absent,
            File { is_executable: our_bit, content: ours },
            File { is_executable, content: theirs },
        ) => {
            let (base_bit, base) = match base {
                File { is_executable, content } => (*is_executable, &content[..]),
                _ => (false, &[][..]),
            };
            let is_executable = if *our_bit == base_bit { *is_executable } else { *our_bit };
            let write = |content| MergeStep::Write { is_executable, content };
            let content = match () {
                () if ours == base => Some(theirs.clone()),
                () if theirs == base || theirs == ours => Some(ours.clone()),
                () => merge(base, ours, theirs),
            };
            content.map(write).ok_or_else(|| with_markers(base, ours, theirs, id).map(write))
        }
        _ => Err(None),
    }
}

fn with_markers(base: &[u8], ours: &[u8], theirs: &[u8], id: TaskId) -> Option<Vec<u8>> {
    [base, ours, theirs].iter().all(|content| !content.contains(&0)).then_some(())?;
    // A marker must begin a line.
    let ended = |text: &[u8]| [text, if text.is_empty() || text.ends_with(b"\n") { b"" } else { b"\n" }].concat();
    let (base, ours, theirs) = (ended(base), ended(ours), ended(theirs));
    let mut options = diffy::MergeOptions::new();
    let merged = options.set_conflict_style(diffy::ConflictStyle::Merge).merge_bytes(&base, &ours, &theirs);
    let line_end = if ours.ends_with(b"\r\n") { "\r\n" } else { "\n" };
    let [start, middle, end] =
        ["<<<<<<< yours", "=======", &format!(">>>>>>> {id}")].map(|marker| format!("{marker}{line_end}"));
    let merged = merged.unwrap_or_else(|marked| marked);
    let lines = merged.split_inclusive(|byte| *byte == b'\n').map(|line| match line {
        b"<<<<<<< ours\n" => start.as_bytes(),
        b"=======\n" => middle.as_bytes(),
        b">>>>>>> theirs\n" => end.as_bytes(),
        _ => line,
    });
    Some(lines.flatten().copied().collect())
}

/// Whether `path` is a folder, all of whose files are removed.
fn holds_only(path: &Path, is_removed: &dyn Fn(&Path) -> bool) -> bool {
    let goes = |entry: io::Result<fs::DirEntry>| {
        entry.is_ok_and(|entry| is_removed(&entry.path()) || holds_only(&entry.path(), is_removed))
    };
    !path.is_symlink() && path.read_dir().is_ok_and(|mut entries| entries.all(goes))
}

/// A name such as `logo.png.t1`, which is not in use.
fn free_name(path: &Path, id: TaskId, planned: &BTreeMap<PathBuf, MergeStep>) -> PathBuf {
    let mut name = path.with_added_extension(id.to_string());
    let mut number = 1;
    while name.symlink_metadata().is_ok() || planned.contains_key(&name) {
        number += 1;
        name = path.with_added_extension(format!("{id}-{number}"));
    }
    name
}

fn apply(steps: &BTreeMap<PathBuf, MergeStep>, emptied: &BTreeSet<&Path>) -> io::Result<()> {
    for (path, _) in steps.iter().filter(|(_, step)| matches!(step, MergeStep::Remove)) {
        unless_missing(fs::remove_file(path)).map_err(about(path))?;
    }
    // A folder that still holds something of the user's stays.
    emptied.iter().rev().for_each(|folder| drop(fs::remove_dir(folder)));
    steps.iter().try_for_each(|(path, step)| write(path, step).map_err(about(path)))
}

fn write(path: &Path, step: &MergeStep) -> io::Result<()> {
    match step {
        MergeStep::Remove => Ok(()),
        MergeStep::Write { is_executable, content } => {
            let mode = path.symlink_metadata()?.mode() & 0o7777;
            let mode = match (mode & 0o100 != 0, is_executable) {
                (false, true) => mode | (mode & 0o444) >> 2,
                (true, false) => mode & !0o111,
                _ => mode,
            };
            disk::replace(path, content, Some(mode))
        }
        MergeStep::CopyFrom(source) => {
            let folder = path.parent().unwrap_or(path);
            fs::create_dir_all(folder)?;

            let new = tempfile::Builder::new()
                .prefix(".steerline-")
                .make_in(folder, |temporary| copy_file(source, temporary))?;
            if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                fs::remove_dir(path)?;
            }
            // A build of the user's may be newer than the task's file, and would then pass for up to date.
            if !new.path().is_symlink() && new.as_file().0.len() <= crate::workspace::coverage::MAX_FILE_BYTES {
                fs::File::open(new.path())?.set_modified(std::time::SystemTime::now())?;
            }
            new.persist(path).map(drop).map_err(|failure| failure.error)
        }
    }
}
