//! Tests that undo restores the original tree after random changes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Clone, Debug)]
enum FileOperation {
    Write(PathBuf, Vec<u8>),
    WriteByTool(PathBuf, Vec<u8>),
    MakeFolder(PathBuf),
    Remove(PathBuf),
    Rename(PathBuf, PathBuf),
    Link(PathBuf, PathBuf),
    Chmod(PathBuf, u32),
}

/// Uses few names, so that operations collide: a file becomes a folder, or a folder becomes a link.
fn path() -> impl Strategy<Value = PathBuf> {
    let name = prop::sample::select(vec![&b"a"[..], b"b", b"c d\n\xe9"]).prop_map(OsStr::from_bytes);
    prop::collection::vec(name, 1..4).prop_map(PathBuf::from_iter)
}

fn operations() -> impl Strategy<Value = Vec<FileOperation>> {
    let bytes = || prop::collection::vec(0..3_u8, 0..3);
    let operation = prop_oneof![
        3 => (path(), bytes()).prop_map(|(path, bytes)| FileOperation::Write(path, bytes)),
        2 => (path(), bytes()).prop_map(|(path, bytes)| FileOperation::WriteByTool(path, bytes)),
        1 => path().prop_map(FileOperation::MakeFolder),
        2 => path().prop_map(FileOperation::Remove),
        2 => (path(), path()).prop_map(|(from, to)| FileOperation::Rename(from, to)),
        1 => (path(), path()).prop_map(|(path, target)| FileOperation::Link(path, target)),
        1 => (path(), prop::sample::select(vec![0o700, 0o755, 0o770])).prop_map(|(path, mode)| FileOperation::Chmod(path, mode)),
    ];
    prop::collection::vec(operation, 0..10)
}

impl FileOperation {
    /// Performs the operation. Many of them fail, as they would in a shell.
    fn attempt(&self, project: &UndoFixture) -> io::Result<()> {
        let at = |path: &PathBuf| project.paths.cwd.join(path);
        let (undo, cancel) = (&project.undo, CancellationToken::new());
        match self {
            Self::WriteByTool(path, _) if at(path).ancestors().any(Path::is_symlink) => Ok(()),
            Self::WriteByTool(path, _) => undo.record_write(&[&at(path)], &cancel, || self.perform(project)).0,
            _ => {
                undo.begin_command("", &cancel);
                let performed = self.perform(project);
                undo.end_command(false);
                performed
            }
        }
    }

    fn perform(&self, project: &UndoFixture) -> io::Result<()> {
        let at = |path: &PathBuf| project.paths.cwd.join(path);
        match self {
            Self::Write(path, bytes) | Self::WriteByTool(path, bytes) => {
                fs::create_dir_all(at(path).parent().unwrap()).and_then(|()| fs::write(at(path), bytes))
            }
            Self::MakeFolder(path) => fs::create_dir_all(at(path)),
            Self::Remove(path) => fs::remove_file(at(path)).or_else(|_| fs::remove_dir_all(at(path))),
            Self::Rename(from, to) => fs::rename(at(from), at(to)),
            Self::Link(path, target) => symlink(target, at(path)),
            Self::Chmod(path, mode) => fs::set_permissions(at(path), fs::Permissions::from_mode(*mode)),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..ProptestConfig::default() })]

    #[test]
    fn undo_gives_each_earlier_tree_back_and_redo_each_later_one(turns in prop::collection::vec(operations(), 1..5), is_large: bool) {
        let project = UndoFixture::new(&[("a/a", "1"), ("a/b/a", "2"), ("b", "3")]);
        let project = if is_large { project.large() } else { project };
        let mut tree_states = vec![project.tree_state()];
        for operations in turns {
            operations.iter().for_each(|operation| drop(operation.attempt(&project)));
            prop_assert_eq!(project.undo.end_run(false), NO_WARNINGS);
            tree_states.push(project.tree_state());
        }
        tree_states.dedup();
        for tree_state in tree_states.iter().rev().skip(1) {
            let report = project.apply(UndoDirection::Undo);
            prop_assert_eq!(&project.tree_state(), tree_state, "{}", report);
        }
        prop_assert!(matches!(project.undo.plan(latest(UndoDirection::Undo)), Err(UndoError::NothingToUndo)));
        for tree_state in &tree_states[1..] {
            let report = project.apply(UndoDirection::Redo);
            prop_assert_eq!(&project.tree_state(), tree_state, "{}", report);
        }
    }
}
