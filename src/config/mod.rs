//! Files, environment and flags, resolved once into typed settings.

mod paths;
mod settings;

pub use paths::Paths;
pub use settings::*;
