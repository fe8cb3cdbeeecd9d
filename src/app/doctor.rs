//! `steerline doctor`.

use std::sync::Arc;

use super::project::Project;
use crate::cli::Cli;
use crate::config::Paths;
use crate::protocol::exit;

pub fn run(cli: &Cli, paths: Arc<Paths>) -> anyhow::Result<u8> {
    Project::load(cli, &paths)?;
    println!("The config loads.");
    Ok(exit::DONE)
}
