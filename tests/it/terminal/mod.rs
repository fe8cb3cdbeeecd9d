//! The interactive front end, on a pseudo-terminal.

mod display;
mod editing;
mod modes;
mod pipes;
mod plain;
mod questions;
mod screens;
mod turns;
mod typing;
