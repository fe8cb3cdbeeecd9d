//! This module follows the symlinks in a path that need not exist.

use std::path::{Component, Path, PathBuf};

/// The most symlinks that are followed in one path, which is Linux's own limit.
const MOST_LINKS: u8 = 40;

/// Where an absolute path leads once symlinks and `..` are followed. Its end need not exist.
pub fn resolve(path: &Path) -> PathBuf {
    fn follow(resolved: &mut PathBuf, path: &Path, links_left: &mut u8) {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(resolved.pop()),
                _ => resolved.push(part),
            }
            if *links_left > 0
                && let Ok(target) = resolved.read_link()
            {
                *links_left -= 1;
                resolved.pop();
                follow(resolved, &target, links_left);
            }
        }
    }
    let mut resolved = PathBuf::new();
    follow(&mut resolved, path, &mut { MOST_LINKS });
    resolved
}
