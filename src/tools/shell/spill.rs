//! This module saves long command outputs to temporary "spill" files, where the model can read what was cut.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use super::capture::{KEPT_HEAD, KEPT_TAIL, OutputCapture};
use crate::util::disk::{blocking, private_file};
use crate::util::sync::lock;
use crate::workspace::process::TempFolder;

/// The oldest files are removed to stay within this.
const MAX_TOTAL_BYTES: u64 = 8 * 1024 * 1024;

/// These are all the spill files of a session, which share a limit on their total size.
#[derive(Clone, Default)]
pub struct SpillFiles(Arc<Mutex<SpillFolder>>);

#[derive(Default)]
struct SpillFolder {
    temp: Option<TempFolder>,
    /// With their sizes, oldest first.
    finished: VecDeque<(PathBuf, u64)>,
    files_created: usize,
}

/// This is one command's spill file. It is created at the first write.
pub struct SpillFile {
    spills: SpillFiles,
    file: Option<io::Result<(PathBuf, File)>>,
}

impl SpillFiles {
    pub fn begin(&self) -> SpillFile {
        SpillFile { spills: self.clone(), file: None }
    }

    pub async fn remove_all(&self) {
        let spills = self.clone();
        blocking(move || *spills.folder() = SpillFolder::default()).await;
    }

    fn folder(&self) -> MutexGuard<'_, SpillFolder> {
        lock(&self.0)
    }

    /// A file that a write fails on is removed. Blocks.
    fn write(
        &self,
        file: Option<io::Result<(PathBuf, File)>>,
        write: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> io::Result<(PathBuf, File)> {
        let (path, mut file) = file.unwrap_or_else(|| self.folder().create())?;
        write(&mut file).inspect_err(|_| drop(std::fs::remove_file(&path)))?;
        Ok((path, file))
    }
}

impl SpillFile {
    pub async fn append(&mut self, piece: Vec<u8>) {
        let (spills, file) = (self.spills.clone(), self.file.take());
        self.file = Some(blocking(move || spills.write(file, |file| file.write_all(&piece))).await);
    }

    /// Saves the rest of the output, and returns the sentence that tells the model where. Blocks.
    pub fn finish(self, capture: &mut OutputCapture) -> String {
        let path = match self.spills.write(self.file, |file| capture.write_rest(file)) {
            // Something has cleaned the temporary folder meanwhile.
            Ok((path, _)) if !path.exists() => return String::new(),
            Ok((path, _)) => path,
            Err(error) => return format!(" They could not be saved: {error}"),
        };
        self.spills.folder().add_within_budget(path.clone(), capture.total() - capture.lost());
        match capture.lost() {
            0 => format!(" The whole output is in {}", path.display()),
            _ => format!(" The first {} and last {} KiB are in {}", KEPT_HEAD / 1024, KEPT_TAIL / 1024, path.display()),
        }
    }
}

impl SpillFolder {
    fn create(&mut self) -> io::Result<(PathBuf, File)> {
        let temp = match self.temp.take() {
            Some(temp) if temp.path().is_dir() => temp,
            _ => TempFolder::new()?,
        };
        self.files_created += 1;
        let path = self.temp.insert(temp).path().join(format!("output-{}.txt", self.files_created));
        private_file().write(true).create_new(true).open(&path).map(|file| (path, file))
    }

    fn add_within_budget(&mut self, path: PathBuf, size: u64) {
        while self.finished.iter().map(|(_, size)| size).sum::<u64>() + size > MAX_TOTAL_BYTES
            && let Some((oldest, _)) = self.finished.pop_front()
        {
            if let Err(error) = std::fs::remove_file(&oldest) {
                tracing::warn!(path = ?oldest, %error, "can't remove a command's saved output");
            }
        }
        self.finished.push_back((path, size));
    }
}
