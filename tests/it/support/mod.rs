//! What the tests are written with.

mod child;
pub mod model;
pub mod scratch;
pub mod terminal;
