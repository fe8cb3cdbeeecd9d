//! These functions run one scripted turn and check what its tools returned.

use std::process::Command;

use super::model::{Model, Step, says};
use super::scratch::{Endpoint, Ran, Running};

/// Runs one turn in which the model makes these calls, one in each reply. Returns the result of each call.
#[track_caller]
pub fn turn<const N: usize>(steerline: &mut Command, steps: [Step; N]) -> ([String; N], Ran) {
    let model = Model::script(steps.into_iter().chain([says("finished")]));
    let ran = Running::start(steerline.args(model.flags()).args(["-p", "go"])).finish().exits(0);
    let results: Vec<String> = model.last_request().results().into_iter().map(Into::into).collect();
    (results.try_into().unwrap(), ran)
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} in:\n{text}");
}
