//! The tools that read, search and change files.

mod attach;
mod media;
mod seen;

use std::sync::Arc;

pub use attach::attachments;
pub use seen::Seen;

use super::Tool;

pub fn all() -> Vec<Arc<dyn Tool>> {
    Vec::new()
}
