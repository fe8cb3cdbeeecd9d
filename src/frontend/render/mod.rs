//! Events rendered as lines, for a screen or a file. Whatever comes out is safe to print.

mod calls;
mod markdown;
mod page;
mod questions;
mod renderer;
mod safe;
mod tap;
#[cfg(test)]
mod tests;
mod wording;

pub use page::{OutputStyle, Tone};
pub use questions::question_text;
pub use renderer::Renderer;
pub use safe::{safe, visible};
pub use tap::tap;
pub use wording::{counts, requested_text};
