//! This module holds what the tests are written with: a scripted model, scratch folders and a terminal.

mod child;
#[cfg(target_os = "linux")]
pub mod kernel;
pub mod model;
pub mod scratch;
pub mod terminal;
pub mod turn;
