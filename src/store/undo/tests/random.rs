//! Random changes, then undo, give the first tree back.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Clone, Debug)]
enum Deed {
    Write(PathBuf, Vec<u8>),
    WriteByTool(PathBuf, Vec<u8>),
    MakeFolder(PathBuf),
    Remove(PathBuf),
    Rename(PathBuf, PathBuf),
    Link(PathBuf, PathBuf),
    Chmod(PathBuf, u32),
}

/// Few names, so that deeds collide: a file becomes a folder, a folder a link.
fn path() -> impl Strategy<Value = PathBuf> {
    let name = prop::sample::select(vec![&b"a"[..], b"b", b"c d\n\xe9"]).prop_map(OsStr::from_bytes);
    prop::collection::vec(name, 1..4).prop_map(PathBuf::from_iter)
}

fn deeds() -> impl Strategy<Value = Vec<Deed>> {
    let bytes = || prop::collection::vec(0..3_u8, 0..3);
    let deed = prop_oneof![
        3 => (path(), bytes()).prop_map(|(path, bytes)| Deed::Write(path, bytes)),
        2 => (path(), bytes()).prop_map(|(path, bytes)| Deed::WriteByTool(path, bytes)),
        1 => path().prop_map(Deed::MakeFolder),
        2 => path().prop_map(Deed::Remove),
        2 => (path(), path()).prop_map(|(from, to)| Deed::Rename(from, to)),
        1 => (path(), path()).prop_map(|(path, target)| Deed::Link(path, target)),
        1 => (path(), prop::sample::select(vec![0o700, 0o755, 0o770])).prop_map(|(path, mode)| Deed::Chmod(path, mode)),
    ];
    prop::collection::vec(deed, 0..10)
}

impl Deed {
    /// Many fail, as they would in a shell.
    fn attempt(&self, project: &Project) -> io::Result<()> {
        let at = |path: &PathBuf| project.paths.cwd.join(path);
        let file = match self {
            Self::WriteByTool(path, _) if at(path).ancestors().any(Path::is_symlink) => return Ok(()),
            Self::WriteByTool(path, _) => Some(at(path)),
            _ => None,
        };
        project.undo.will_change(file.as_deref(), &CancellationToken::new());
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
    fn undo_gives_each_earlier_tree_back_and_redo_each_later_one(turns in prop::collection::vec(deeds(), 1..5)) {
        let project = Project::new(&[("a/a", "1"), ("a/b/a", "2"), ("b", "3")]);
        let mut pictures = vec![project.picture()];
        for deeds in turns {
            deeds.iter().for_each(|deed| drop(deed.attempt(&project)));
            prop_assert_eq!(project.undo.end_turn(), [""; 0]);
            pictures.push(project.picture());
        }
        pictures.dedup();
        for picture in pictures.iter().rev().skip(1) {
            let report = project.go(Direction::Undo);
            prop_assert_eq!(&project.picture(), picture, "{}", report);
        }
        prop_assert!(matches!(project.undo.plan(Direction::Undo), Err(UndoError::NothingToUndo)));
        for picture in &pictures[1..] {
            let report = project.go(Direction::Redo);
            prop_assert_eq!(&project.picture(), picture, "{}", report);
        }
    }
}
