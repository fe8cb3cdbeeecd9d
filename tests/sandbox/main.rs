//! These tests run real commands under the real sandbox.
//!
//! Whether they can run depends on the kernel. Rust's own harness can't skip a test once it has been compiled, so they
//! are a binary of their own, with a harness that can.

#[cfg(target_os = "linux")]
mod files;
#[cfg(target_os = "linux")]
mod harness;
#[cfg(target_os = "linux")]
mod missing;
#[cfg(target_os = "linux")]
mod reach;
#[cfg(target_os = "linux")]
mod site;
#[allow(dead_code, unused_imports, reason = "the other test binary uses the rest")]
#[path = "../it/support/mod.rs"]
mod support;
#[cfg(target_os = "linux")]
mod work;

use std::process::ExitCode;

fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    let trials =
        [files::TESTS, missing::TESTS, reach::TESTS, work::TESTS].concat().into_iter().flat_map(harness::Test::trials);
    #[cfg(not(target_os = "linux"))]
    let trials = std::iter::empty();
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials.collect()).exit_code()
}
