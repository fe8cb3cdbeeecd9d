//! This module keeps the record of what was loaded from where, and of what was not.

use std::collections::BTreeMap;

use crate::config::Paths;
use crate::util::{disk, text};

/// The line at start-up names this many, and `doctor` names them all.
const MAX_NAMED: usize = 8;

/// This is the record that `steerline doctor` prints.
#[derive(Default)]
pub struct Inventory {
    /// Each thing that was loaded, after its kind.
    pub loaded: Vec<(&'static str, String)>,
    /// What was left out by design, each with its reason.
    pub passed_over: Vec<String>,
    /// Each feature that steerline lacks, with the files that use it.
    pub unsupported: BTreeMap<String, Vec<String>>,
}

impl Inventory {
    pub fn add_unsupported(&mut self, feature: String, file: String) {
        let files = self.unsupported.entry(feature).or_default();
        files.extend((!files.contains(&file)).then_some(file));
    }

    /// Returns the line that names what is not supported, unless this workspace has been told just that. Blocks.
    pub fn notice(&self, paths: &Paths) -> Option<String> {
        let features: Vec<_> = self.unsupported.keys().map(|feature| text::one_line(feature, 80)).collect();
        if features.is_empty() {
            return None;
        }
        let name = blake3::hash(paths.workspace.as_os_str().as_encoded_bytes()).to_hex();
        let (record, told) = (paths.data.join("notices").join(&name[..16]), features.join("\n"));
        if disk::read_text(&record, told.len() as u64).is_ok_and(|earlier| earlier == told) {
            return None;
        }
        // If this can't be saved, the line is shown again next time.
        disk::write_private(&record, told.as_bytes()).ok();
        let (named, rest) = features.split_at(features.len().min(MAX_NAMED));
        let more = if rest.is_empty() { String::new() } else { format!("; and {} more", rest.len()) };
        Some(format!("Not supported, so ignored: {}{more}. `steerline doctor` has the list.", named.join("; ")))
    }
}
