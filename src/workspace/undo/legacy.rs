//! Reads the undo steps that 0.2.0 stored. They have no author, and each was done or undone as a whole.

use std::io;
use std::path::Path;

use super::step::{EntryStatus, PathChange, StepEffect, StepEntry, Tick, UndoStep};
use super::tree;

/// The workspace before the first command of a turn that never ended, and the paths that its file tools wrote.
pub const OPEN_SNAPSHOT: &str = "snapshot.open";
pub const OPEN_FILES: &str = "files.open";
/// 0.2.0 counted its steps from 1. All later ticks are above this one.
pub const LAST_TICK: Tick = Tick(1_000_000);
const CUT_OFF: &str = "-cut-off";

pub fn is_open_step(file: &Path) -> bool {
    file.ends_with(OPEN_SNAPSHOT) || file.ends_with(OPEN_FILES)
}

/// The names that a step's file may have.
pub fn file_names(began: Tick) -> Vec<String> {
    let marks = if began <= LAST_TICK { &["", CUT_OFF][..] } else { &[] };
    marks.iter().flat_map(|mark| ["done", "undone"].map(|end| format!("{:08}{mark}.{end}", began.0))).collect()
}

/// Gives `None` if the file's name is not that of such a step.
pub fn read_step(file: &Path) -> Option<io::Result<UndoStep>> {
    let (stem, extension) = file.file_name()?.to_str()?.split_once('.')?;
    let began = Tick(stem.trim_end_matches(CUT_OFF).parse().ok()?);
    let status = match extension {
        "done" => EntryStatus::Applied,
        // The later of two steps was undone first.
        "undone" => EntryStatus::Undone(Tick(LAST_TICK.0.checked_sub(began.0)?)),
        _ => return None,
    };
    Some(tree::load(file).map(|records| {
        let entries = records.as_chunks().0.iter().map(|[(path, before), (_, after)]| {
            let change = PathChange { path: path.into(), before: *before, after: *after };
            StepEntry { status, ..StepEntry::new(StepEffect::Path(change), began, 0, None) }
        });
        UndoStep { began, cut_off: stem.ends_with(CUT_OFF), entries: entries.collect(), ..UndoStep::default() }
    }))
}
