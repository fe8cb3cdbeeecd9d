//! Puts refs and the index back.

use std::fs::{self, File};
use std::io::{self, Write};

use super::WorkspaceRepository;
use super::state::{BRANCHES, GitChange, GitState, GitValue, HEAD, INDEX};
use crate::workspace::git::GitCommand;
use crate::workspace::undo::objects::ObjectStore;
use crate::workspace::undo::restore::RestoreOutcome;

const REFLOG_MESSAGE: &str = "steerline: undo or redo";
/// The entries by which git marks work in progress, each with what the user is told.
const UNFINISHED_WORK: [(&str, &str); 4] = [
    ("rebase-merge", "a rebase stays in progress until `git rebase --quit`"),
    ("MERGE_HEAD", "a merge stays in progress, and the next commit records it unless you run `git merge --quit`"),
    ("CHERRY_PICK_HEAD", "a cherry-pick stays in progress until `git cherry-pick --quit`"),
    ("REVERT_HEAD", "a revert stays in progress until `git revert --quit`"),
];

impl GitState {
    /// Leaves alone what would no longer fit together: `HEAD` and the index while their branch stays, and a branch
    /// that would be deleted while it is checked out.
    pub fn keep_consistent(&self, changes: &[GitChange], outcomes: &mut [RestoreOutcome]) {
        let Some(GitValue::Branch(current)) = self.values.get(HEAD) else { return };
        let place = |name: &str| changes.iter().position(|change| change.name == name);
        let is_left = |at: &usize, outcomes: &[RestoreOutcome]| matches!(outcomes[*at], RestoreOutcome::Left(_));
        let head_moves = place(HEAD).is_some_and(|at| outcomes[at] == RestoreOutcome::Restore);
        let mut stays = Vec::new();
        if place(current).into_iter().chain(place(HEAD)).any(|at| is_left(&at, outcomes)) {
            stays.extend([HEAD, INDEX].map(|name| (place(name), "it goes with a ref that is left alone")));
        }
        // Going back to before the first commit deletes the branch that `HEAD` names, and the index with it.
        let is_first_commit = self.values.keys().filter(|name| name.starts_with(BRANCHES)).count() == 1;
        if !head_moves && !is_first_commit {
            stays.push((place(current).filter(|at| changes[*at].after.is_none()), "it is checked out"));
        }
        for (at, why) in stays.into_iter().filter_map(|(at, why)| Some((at?, why))) {
            if outcomes[at] == RestoreOutcome::Restore {
                outcomes[at] = RestoreOutcome::Left(why.into());
            }
        }
    }
}

impl WorkspaceRepository {
    /// Says what git is in the middle of. Putting the index back does not end that.
    pub fn unfinished_work(&self) -> Option<&'static str> {
        UNFINISHED_WORK.iter().find(|(mark, _)| self.own.join(mark).exists()).map(|(_, remark)| *remark)
    }

    /// Whether the change takes a commit off a branch although a remote already has it.
    pub fn drops_pushed_commit(&self, change: &GitChange, now: &GitState) -> bool {
        let Some(GitValue::Object(tip)) = change.before.as_ref().filter(|_| change.name.starts_with(BRANCHES)) else {
            return false;
        };
        let kept = match &change.after {
            Some(GitValue::Object(kept)) => format!("^{kept}\n"),
            _ => {
                let mut others = now.clone();
                others.values.retain(|name, _| name.starts_with(BRANCHES) && *name != change.name);
                others.exclusions()
            }
        };
        let dropped = format!("{tip}\n{kept}");
        self.count(&dropped, &[]) > self.count(&dropped, &["--not", "--remotes"])
    }

    /// Takes a ref or the index from `before` to `after`. The objects that this drops, and that `staying` does not
    /// reach, are added to the change's packs.
    pub fn restore(&self, change: &mut GitChange, staying: &GitState, objects: &ObjectStore) -> io::Result<()> {
        self.refuse_links()?;
        let git = self.git().for_writing();
        for pack in &change.packs {
            git.run(&["unpack-objects", "-q"], &objects.get(pack.0)?)?;
        }
        for tip in change.after.iter().flat_map(GitValue::tips) {
            let complete = git.text(&["rev-list", "--objects", "--quiet", tip, "--not", "--all"]);
            complete.map_err(|_| io::Error::other("git no longer has its commit"))?;
        }
        let mut staying = staying.clone();
        staying.values.extend(change.after.clone().map(|value| (change.name.clone(), value)));
        self.keep_objects(std::slice::from_mut(change), &staying, objects)?;
        if change.name == INDEX {
            let copy = change.after.as_ref().and_then(GitValue::copy);
            return self.replace_index(copy.map(|file| objects.get(file)).transpose()?);
        }
        set_ref(&git, change)
    }

    /// Git would write through a symlink, which a confined command could have aimed at any file.
    fn refuse_links(&self) -> io::Result<()> {
        let folders = [("refs", None), ("logs", None), ("reftable", None), ("objects", Some(1))];
        for (base, (name, depth)) in [&self.own, &self.common].into_iter().flat_map(|base| folders.map(|it| (base, it)))
        {
            let mut inside = ignore::WalkBuilder::new(base.join(name));
            let mut inside = inside.standard_filters(false).max_depth(depth).build().flatten();
            if base.join(name).is_symlink() || inside.any(|entry| entry.path_is_symlink()) {
                return Err(io::Error::other(format!("git's {name} folder has a symbolic link")));
            }
        }
        Ok(())
    }

    /// Takes git's own lock, as git would.
    fn replace_index(&self, bytes: Option<Vec<u8>>) -> io::Result<()> {
        let (index, lock) = (self.own.join(INDEX), self.own.join("index.lock"));
        let mut file = File::create_new(&lock).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => io::Error::other("another git holds index.lock"),
            _ => error,
        })?;
        let replaced = match bytes {
            Some(bytes) => file.write_all(&bytes).and_then(|()| fs::rename(&lock, &index)),
            None => fs::remove_file(&index).and_then(|()| fs::remove_file(&lock)),
        };
        replaced.inspect_err(|_| drop(fs::remove_file(&lock)))
    }
}

fn set_ref(git: &GitCommand, GitChange { name, before, after, .. }: &GitChange) -> io::Result<()> {
    let update = |message: &str, words: &[&str]| {
        git.text(&[&["update-ref", "--no-deref", "--create-reflog", "-m", message], words].concat()).map(drop)
    };
    // Given the old value, git refuses a ref that has changed since we looked. An empty one means that there is none.
    let old = match before {
        Some(GitValue::Branch(_)) => None,
        before => Some(before.iter().flat_map(GitValue::tips).next().unwrap_or_default()),
    };
    let delete = || update(REFLOG_MESSAGE, &[&["-d", name.as_str()], old.as_slice()].concat());
    match after {
        Some(GitValue::Object(id)) => update(REFLOG_MESSAGE, &[&[name.as_str(), id], old.as_slice()].concat()),
        Some(GitValue::Branch(branch)) => git.text(&["symbolic-ref", "-m", REFLOG_MESSAGE, name, branch]).map(drop),
        Some(GitValue::Stash(entries)) => {
            before.iter().try_for_each(|_| delete())?;
            entries
                .iter()
                .rev()
                .try_for_each(|(id, text)| update(if text.is_empty() { "stash" } else { text }, &[name, id]))
        }
        Some(GitValue::Index(_)) | None => delete(),
    }
}
