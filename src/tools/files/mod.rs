//! The tools that read, search and change files.

/// What one run has seen of each file.
#[derive(Default)]
pub struct Seen {}
