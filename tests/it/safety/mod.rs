//! These tests cover the shell tool, the supervisor, rules and trust. Those of the sandbox are in `../sandbox/`.

mod always;
mod restrictions;
mod rules;
mod secrets;
mod shell;
#[cfg(target_os = "linux")]
mod stopping;
mod trust;

use crate::support::model::*;
use crate::support::scratch::Scratch;
use crate::support::turn::{assert_has, assert_lacks, turn};

#[track_caller]
fn results<const N: usize>(scratch: &Scratch, mode: &str, steps: [Step; N]) -> [String; N] {
    turn(scratch.steerline().args(["--mode", mode]), steps).0
}
