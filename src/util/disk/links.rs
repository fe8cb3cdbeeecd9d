//! This module follows the symlinks in a path that need not exist.

use std::path::{Component, Path, PathBuf};

/// The most symlinks that are followed in one path, which is Linux's own limit.
const MAX_LINKS: u8 = 40;

type ReadLink<'a> = dyn Fn(&Path) -> std::io::Result<PathBuf> + 'a;

/// Where an absolute path leads once symlinks and `..` are followed. Its end need not exist.
pub fn resolve(path: &Path) -> PathBuf {
    resolve_with(path, &Path::read_link)
}

/// As [`resolve`], for files that are not where their paths say.
pub fn resolve_with(path: &Path, read_link: &ReadLink) -> PathBuf {
    fn follow(resolved: &mut PathBuf, path: &Path, read_link: &ReadLink, links_left: &mut u8) {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(resolved.pop()),
                _ => resolved.push(part),
            }
            if *links_left > 0
                && let Ok(target) = read_link(resolved)
            {
                *links_left -= 1;
                resolved.pop();
                follow(resolved, &target, read_link, links_left);
            }
        }
    }
    let mut resolved = PathBuf::new();
    follow(&mut resolved, path, read_link, &mut { MAX_LINKS });
    resolved
}
