//! Every integration test, in one binary. They drive the real program against a scripted model.

mod abuse;
mod editors;
mod engine;
mod extensions;
mod files;
mod layers;
mod model;
mod released;
mod remote;
mod safety;
#[cfg(target_os = "linux")]
mod sandbox;
mod scripting;
mod support;
mod terminal;
mod tools;
