//! Interrupts, kills and faults at random moments. `cargo test` runs a small slice, and `tests/abuse.sh` all of it.
//!
//! They look into `/proc`, so they are for Linux only.
#![cfg(target_os = "linux")]

mod disks;
mod garbage;
mod interrupts;
mod kills;
mod limits;
mod network;
mod rig;
