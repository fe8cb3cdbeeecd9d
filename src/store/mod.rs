//! What steerline keeps on disk: session logs and undo snapshots.

pub mod sessions;
pub mod undo;
