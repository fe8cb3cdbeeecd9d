//! Files that hold what was cut from long outputs, within a budget for the whole session.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;

use super::capture::{Capture, KEPT_HEAD, KEPT_TAIL};
use crate::disk::private_file;
use crate::process::TempFolder;

/// The oldest files are removed to stay within this.
const BUDGET: u64 = 8 * 1024 * 1024;

#[derive(Default)]
pub struct Spill {
    folder: Option<TempFolder>,
    /// With their sizes, oldest first.
    files: VecDeque<(PathBuf, u64)>,
    made: usize,
}

impl Spill {
    /// Saves the output, and returns the sentence that tells the model where. Blocks.
    pub fn save(&mut self, capture: &Capture) -> String {
        match self.write(capture) {
            Ok(path) if capture.lost() == 0 => format!(" The whole output is in {}", path.display()),
            Ok(path) => {
                format!(" The first {} and last {} KiB are in {}", KEPT_HEAD / 1024, KEPT_TAIL / 1024, path.display())
            }
            Err(error) => format!(" They could not be saved: {error}"),
        }
    }

    fn write(&mut self, capture: &Capture) -> io::Result<PathBuf> {
        let size = capture.total() - capture.lost();
        while self.files.iter().map(|(_, size)| size).sum::<u64>() + size > BUDGET
            && let Some((oldest, _)) = self.files.pop_front()
        {
            std::fs::remove_file(oldest).ok();
        }
        let folder = match self.folder.take() {
            Some(folder) if folder.path().is_dir() => folder,
            _ => TempFolder::new()?,
        };
        self.made += 1;
        let path = self.folder.insert(folder).path().join(format!("output-{}.txt", self.made));
        self.files.push_back((path.clone(), size));
        capture.write_to(&mut private_file().write(true).create_new(true).open(&path)?)?;
        Ok(path)
    }
}
