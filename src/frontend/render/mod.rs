//! Events rendered as lines, for a screen or a file. Whatever comes out is safe to print.

mod answer;
mod asking;
mod calls;
mod changes;
mod diff;
mod lookups;
mod markdown;
mod page;
mod questions;
mod raw;
mod renderer;
mod results;
mod streams;
mod tap;
mod tasks;
#[cfg(test)]
mod tests;
mod wording;
mod wrap;

pub use crate::util::text::safe::{safe, visible};
pub use changes::losses;
pub use page::{OutputStyle, Tone};
pub use questions::{approval_text, question_text};
pub use renderer::Renderer;
pub use tap::tap;
pub use tasks::task_news;
pub use wording::{counts, requested_text, whole_seconds};
pub use wrap::clipped;
