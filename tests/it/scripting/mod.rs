//! The command line, config, pipes, scripts and sessions.

#[cfg(target_os = "linux")]
mod benchmark;
mod command_line;
mod config;
mod damaged_logs;
mod diagnostics;
mod json;
mod one_turn;
mod pipelines;
mod scripts;
mod sessions;

use serde_json::Value;

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"))).collect()
}
