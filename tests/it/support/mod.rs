//! What the tests are written with.

pub mod model;
pub mod scratch;
pub mod terminal;
