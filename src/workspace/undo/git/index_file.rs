//! Reads git's index file, in the formats 2 to 4 of `gitformat-index`.
//!
//! Asking git for the same would take as long as the rest of a first scan.

use std::io;
use std::ops::Range;

use super::WorkspaceRepository;
use crate::util::disk;
use crate::workspace::undo::tree::BlobId;

const MAX_BYTES: u64 = 1 << 30;
const EXTENDED_FLAG: u16 = 0x4000;
const STAGE_BITS: u16 = 0x3000;

/// One entry of the index.
pub struct StagedFile {
    name: Range<usize>,
    /// The file's ctime, its mtime (both as seconds and nanoseconds), device, inode, mode, owner, group and size, each
    /// cut to 32 bits.
    pub stat: [u32; 10],
    pub blob: BlobId,
    /// Zero unless the path has a conflict or a mark such as intent-to-add.
    pub marks: u32,
}

/// The entries of an index.
#[derive(Default)]
pub struct IndexFile {
    pub files: Vec<StagedFile>,
    names: Vec<u8>,
    /// How many bytes an object's id has.
    pub id_bytes: usize,
}

impl WorkspaceRepository {
    pub(super) fn read_index(&self) -> io::Result<Vec<u8>> {
        disk::read_limited(&self.own.join("index"), MAX_BYTES)
    }

    pub(super) fn id_bytes(&self) -> usize {
        let config = disk::read_text(&self.common.join("config"), 1 << 20).unwrap_or_default();
        if config.to_lowercase().contains("objectformat = sha256") { 32 } else { 20 }
    }
}

impl IndexFile {
    /// Gives `None` for a damaged index, and for a split one, whose entries are in another file.
    pub fn parse(bytes: &[u8], id_bytes: usize) -> Option<Self> {
        let mut rest = bytes.strip_prefix(b"DIRC")?;
        let (version, count) = (u32::from_be_bytes(take(&mut rest)?), u32::from_be_bytes(take(&mut rest)?));
        (2..=4).contains(&version).then_some(())?;
        let mut index = Self { id_bytes, ..Self::default() };
        for _ in 0..count {
            let file = index.take_entry(&mut rest, version)?;
            index.files.push(file);
        }
        while rest.len() > id_bytes {
            (&take(&mut rest)? != b"link").then_some(())?;
            let length = u32::from_be_bytes(take(&mut rest)?);
            rest.split_off(..length as usize)?;
        }
        Some(index)
    }

    fn take_entry(&mut self, rest: &mut &[u8], version: u32) -> Option<StagedFile> {
        let length_before = rest.len();
        let fields = take::<40>(rest)?;
        let stat = std::array::from_fn(|at| u32::from_be_bytes(fields.as_chunks().0[at]));
        let mut blob = BlobId::default();
        blob[..self.id_bytes].copy_from_slice(rest.split_off(..self.id_bytes)?);
        let flags = u16::from_be_bytes(take(rest)?);
        let extended = if flags & EXTENDED_FLAG == 0 { 0 } else { u16::from_be_bytes(take(rest)?) };

        let start = self.names.len();
        if version == 4 {
            let previous = self.files.last().map_or(0..0, |file| file.name.clone());
            let shared = previous.len().checked_sub(take_varint(rest)?)?;
            self.names.extend_from_within(previous.start..previous.start + shared);
        }
        self.names.extend_from_slice(rest.split_off(..memchr::memchr(0, rest)?)?);
        let padding = if version == 4 { 1 } else { 8 - (length_before - rest.len()) % 8 };
        rest.split_off(..padding)?;
        let marks = u32::from(flags & STAGE_BITS) << 16 | u32::from(extended);
        Some(StagedFile { name: start..self.names.len(), stat, blob, marks })
    }

    /// The entry's path from the root of the work tree.
    pub fn name(&self, file: &StagedFile) -> &[u8] {
        &self.names[file.name.clone()]
    }

    /// A digest of what is staged. It leaves out the times, which `git status` rewrites.
    pub fn digest(&self) -> blake3::Hash {
        let mut bytes = Vec::with_capacity(self.names.len() + self.files.len() * 48);
        for file in &self.files {
            for field in [self.name(file), &[0], &file.blob, &file.mode().to_le_bytes(), &file.marks.to_le_bytes()] {
                bytes.extend_from_slice(field);
            }
        }
        blake3::hash(&bytes)
    }
}

impl StagedFile {
    pub fn mode(&self) -> u32 {
        self.stat[6]
    }

    /// Whether it is a file or a symlink, and not a submodule or a sparse folder.
    pub fn is_blob(&self) -> bool {
        matches!(self.mode() >> 12, 0o10 | 0o12)
    }
}

/// The id as git writes it.
pub fn blob_name(blob: &BlobId, id_bytes: usize) -> String {
    blake3::Hash::from_bytes(*blob).to_hex()[..id_bytes * 2].to_owned()
}

fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}

fn take_varint(rest: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let [byte] = take(rest)?;
        value += usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(128)?;
    }
}
