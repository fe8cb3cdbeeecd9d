//! `steerline acp`, as an editor uses it.

mod editor;
mod judges;
mod questions;
mod sessions;
mod turns;
