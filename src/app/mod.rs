//! Wiring: puts the parts together for a conversation or a subcommand.

mod conversation;
mod dialog;
mod doctor;
mod first_run;
mod project;
mod remote;
mod sessions;

use std::sync::Arc;
use std::time::Duration;

use crate::cli::{self, Cli, Subcommand};
use crate::config::Paths;
use crate::engine::slash_commands;
use crate::protocol::exit;
use crate::store::sessions::Sessions;
use crate::transcript::safe;

/// Short, so that a thread for blocking work ends with that work, and doesn't wake an idle process later.
const SPARE_THREAD_LIFE: Duration = Duration::from_millis(500);

/// Returns the exit code.
pub fn run(cli: Cli) -> u8 {
    dispatch(cli).unwrap_or_else(|error| {
        eprintln!("error: {}", safe(&error.to_string()));
        exit::USAGE
    })
}

fn dispatch(cli: Cli) -> anyhow::Result<u8> {
    let paths = || Paths::discover(cli.dir.as_deref(), cli.config.as_deref()).map(Arc::new);
    Ok(match cli.command.clone() {
        None => conversation::run(&cli, paths()?, None)?,
        Some(Subcommand::Sessions) => sessions::list(&Sessions::new(paths()?)),
        Some(Subcommand::Export { id }) => sessions::export(&Sessions::new(paths()?), id),
        Some(Subcommand::Attach { id }) => remote::attach(&cli, paths()?, id.as_deref())?,
        Some(Subcommand::Send(message)) => remote::send(paths()?, &message)?,
        Some(Subcommand::Doctor) => doctor::run(&cli, paths()?)?,
        Some(Subcommand::Completions { shell }) => sessions::exit_code(cli::print_completions(shell)),
        Some(Subcommand::Man) => sessions::exit_code(cli::print_man(&slash_commands().help())),
    })
}

/// One thread is enough for work that only waits, and it starts and idles for next to nothing.
fn on_runtime<T>(work: impl Future<Output = T>) -> std::io::Result<T> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().thread_keep_alive(SPARE_THREAD_LIFE).enable_all().build()?;
    let value = runtime.block_on(work);
    // A name look-up that was cancelled must not hold up the exit.
    runtime.shutdown_background();
    Ok(value)
}
