//! These tests run real commands in the real sandbox.
//!
//! Not every kernel can run them, so they are ignored unless asked for, and then fail where their tier can't be had.
//! `tests/sandbox.sh` runs them in every tier.

mod copy_mounts;
mod files;
mod git;
mod missing;
mod mounts;
mod network;
mod reach;
mod servers;
mod site;
mod temp;
mod web;
mod work;
