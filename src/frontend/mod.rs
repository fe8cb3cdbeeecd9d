//! The front ends, and what they share. They know the protocol, and nothing of the engine.

pub mod acp;
pub mod headless;
pub mod input;
pub mod remote;
pub mod render;
pub mod terminal;
