//! Decides which ignored files undo keeps copies of. The guard asks before a command destroys the others.

use std::path::Path;

use crate::util::disk;

/// No copy is kept of a larger file.
pub const MAX_FILE_BYTES: u64 = 10 << 20;
const MAX_FOLDER_ENTRIES: usize = 256;
const MAX_FOLDER_BYTES: u64 = 32 << 20;
const MAX_OWN_RULES_BYTES: u64 = 1024;

#[rustfmt::skip]
const GENERATED_FOLDERS: &[&str] = &[
    ".angular", ".build", ".bundle", ".cache", ".dart_tool", ".direnv", ".eggs", ".gradle", ".hypothesis", ".mypy_cache",
    ".next", ".nox", ".nuxt", ".nyc_output", ".parcel-cache", ".pnpm-store", ".pytest_cache", ".ruff_cache", ".stack-work",
    ".svelte-kit", ".terraform", ".tox", ".turbo", ".venv", ".vite", ".yarn", ".zig-cache", "DerivedData", "Pods",
    "__pycache__", "_build", "_site", "bin", "bower_components", "build", "coverage", "deps", "dist", "dist-newstyle",
    "htmlcov", "node_modules", "obj", "out", "target", "vendor", "venv", "zig-out",
];
#[rustfmt::skip]
const GENERATED_EXTENSIONS: &[&str] = &[
    "a", "beam", "class", "cmd", "d", "dll", "dylib", "egg-info", "elc", "exe", "gcda", "gcno", "hi", "ko", "la", "lo",
    "log", "map", "o", "obj", "pid", "pyc", "pyo", "so", "swo", "swp", "tsbuildinfo",
];
const GENERATED_FILES: [&str; 4] = [".DS_Store", ".coverage", ".eslintcache", "coverage.xml"];
/// Python's tools fill these again whenever they run.
const TOOL_CACHES: [&str; 4] = ["__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache"];
/// Files by which a tool marks a folder as its own output.
const GENERATED_MARKERS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"];

/// Whether an ignored path holds dependencies, build output or a log, which can be made again.
pub fn is_generated(path: &Path, is_folder: bool) -> bool {
    let among =
        |part: Option<&std::ffi::OsStr>, list: &[&str]| part.is_some_and(|part| list.iter().any(|is| part == *is));

    among(path.extension(), GENERATED_EXTENSIONS)
        || among(path.file_name(), &GENERATED_FILES)
        || is_folder && (among(path.file_name(), GENERATED_FOLDERS) || is_marked_as_generated(path))
}

/// Whether a tool has marked this folder as its own output.
pub fn is_marked_as_generated(folder: &Path) -> bool {
    GENERATED_MARKERS.iter().any(|marker| folder.join(marker).exists())
}

/// Whether a tool has made this folder and told git to ignore all that it holds, as pytest and `venv` do. Only the usual
/// names count, since people also keep their own code in a virtual environment that is named after their project.
pub fn ignores_itself(folder: &Path) -> bool {
    if !folder.file_name().is_some_and(|name| GENERATED_FOLDERS.iter().any(|usual| name == *usual)) {
        return false;
    }
    let rules = disk::read_text(&folder.join(".gitignore"), MAX_OWN_RULES_BYTES).unwrap_or_default();
    rules.lines().any(|rule| rule == "*") && !rules.contains('!') && is_marked_as_generated(folder)
}

/// Whether this is a cache that nobody would miss, or want to hear of.
pub fn is_tool_cache(path: &Path) -> bool {
    TOOL_CACHES.iter().any(|name| path.ends_with(name))
}

/// Whether an ignored folder holds little enough to be copied. It looks no further than it must.
pub fn is_small_folder(folder: &Path) -> bool {
    let (mut entries, mut bytes) = (0, 0);
    ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten().all(|entry| {
        entries += 1;
        bytes += entry.metadata().map_or(0, |metadata| if metadata.is_file() { metadata.len() } else { 0 });
        entries <= MAX_FOLDER_ENTRIES && bytes <= MAX_FOLDER_BYTES
    })
}
