//! Finds the files that git holds byte for byte, so that no command waits for them to be copied.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::WorkspaceRepository;
use super::index_file::{IndexFile, StagedFile, blob_name};
use crate::util::disk::read_text;
use crate::workspace::coverage::MAX_FILE_BYTES;
use crate::workspace::undo::capture::{mode, stamp};
use crate::workspace::undo::tree::{BlobId, Node, PathState};

/// The fields of an index entry that must match the file: its times, inode and size.
type FileFacts = [u32; 6];
/// Attributes by which a file may differ from its blob.
const CONVERSIONS: [&str; 6] = ["text", "eol", "crlf", "ident", "filter", "working-tree-encoding"];

/// What the index says of the workspace's files. Paths start from the workspace.
#[derive(Default)]
pub struct TrackedFiles {
    root_bytes: usize,
    held: HashMap<OsString, (FileFacts, BlobId)>,
    /// The folders that hold tracked files. They are watched even if an ignore rule matches them.
    folders: HashSet<OsString>,
    count: usize,
}

impl TrackedFiles {
    /// Up to `small` files, none is left to git: copying them takes no time, and depends on nothing.
    pub fn read(repository: &WorkspaceRepository, small: usize) -> Option<Self> {
        let written = repository.own.join("index").metadata().ok()?;
        let index = IndexFile::parse(&repository.read_index().ok()?, repository.id_bytes())?;
        let root_bytes = repository.work_tree.join("").as_os_str().len();
        let mut tracked = Self { root_bytes, count: index.files.len(), ..Self::default() };
        let mut last: &[u8] = b"";
        for name in index.files.iter().map(|file| index.name(file)) {
            let folder = &name[..memchr::memrchr(b'/', name).unwrap_or(0)];
            if std::mem::replace(&mut last, folder) != folder {
                tracked.folders.extend(Path::new(OsStr::from_bytes(folder)).ancestors().map(OsString::from));
            }
        }
        if tracked.count > small {
            // A file that changed in the tick in which the index was written may have changed again unnoticed.
            let is_settled =
                |file: &StagedFile| file.stat[..2] < [written.mtime() as u32, written.mtime_nsec() as u32][..];
            let mut files =
                Vec::from_iter(index.files.iter().filter(|it| it.marks == 0 && it.is_blob() && is_settled(it)));
            drop_converted(repository, &index, &mut files);
            let facts = |file: &StagedFile| [0, 1, 2, 3, 5, 9].map(|field| file.stat[field]);
            let held = files.iter().map(|file| (OsStr::from_bytes(index.name(file)).into(), (facts(file), file.blob)));
            tracked.held = held.collect();
        }
        Some(tracked)
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn holds_any(&self) -> bool {
        !self.held.is_empty()
    }

    /// Frees what only the first scan needs.
    pub fn forget_contents(&mut self) {
        self.held = HashMap::new();
    }

    /// Whether this is a folder with tracked files in it.
    pub fn includes(&self, path: &Path) -> bool {
        self.folders.contains(self.relative(path))
    }

    /// The node of a file that is as git last saw it.
    pub fn node_of(&self, path: &Path, is: &Metadata) -> Option<Node> {
        let (facts, blob) = self.held.get(self.relative(path))?;
        let now = [is.ctime(), is.ctime_nsec(), is.mtime(), is.mtime_nsec(), is.ino() as i64, is.len() as i64];
        (is.is_file() && is.len() <= MAX_FILE_BYTES && now.map(|field| field as u32) == *facts).then(|| Node {
            state: PathState::InGit { mode: mode(is), blob: *blob },
            stamp: stamp(is),
            inode: is.ino(),
        })
    }

    fn relative<'a>(&self, path: &'a Path) -> &'a OsStr {
        OsStr::from_bytes(path.as_os_str().as_bytes().get(self.root_bytes..).unwrap_or_default())
    }
}

/// Drops the files that git may have converted on their way in. Each conversion changes a file's size, except that a
/// filter other than Git LFS can do anything.
fn drop_converted(repository: &WorkspaceRepository, index: &IndexFile, files: &mut Vec<&StagedFile>) {
    let git = repository.git();
    let settings = git.text(&["config", "--get-regexp", r"^core\.(autocrlf|attributesfile)$"]).unwrap_or_default();
    let names = index.files.iter().map(|file| index.name(file)).filter(|name| name.ends_with(b".gitattributes"));
    let mut sources: Vec<PathBuf> = names.map(|name| repository.work_tree.join(OsStr::from_bytes(name))).collect();
    sources.extend([repository.work_tree.join(".gitattributes"), repository.common.join("info/attributes")]);
    sources.extend(dirs::home_dir().map(|home| home.join(".config/git/attributes")));
    let attributes: String = sources.iter().filter_map(|file| read_text(file, 1 << 20).ok()).collect();

    if attributes.replace("filter=lfs", "").contains("filter=") {
        return files.clear();
    }
    let may_convert = settings.lines().any(|setting| setting != "core.autocrlf false")
        || CONVERSIONS.iter().any(|word| attributes.contains(word));
    if may_convert {
        let ids: String = files.iter().map(|file| blob_name(&file.blob, index.id_bytes) + "\n").collect();
        let sizes =
            git.run(&["cat-file", "--buffer", "--batch-check=%(objectsize)"], ids.as_bytes()).unwrap_or_default();
        let mut sizes = str::from_utf8(&sizes).unwrap_or_default().lines();
        files.retain(|file| sizes.next().and_then(|size| size.parse().ok()) == Some(file.stat[9]));
    }
}
