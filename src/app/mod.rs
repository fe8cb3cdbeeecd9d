//! This module puts the parts together for a conversation or a subcommand.

mod acp;
pub mod cli;
mod conversation;
mod diagnostics;
mod dialog;
mod doctor;
mod first_run;
mod project;
mod remote;
mod sessions;
mod slash;

use std::fmt::Display;
use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use self::cli::{Cli, Subcommand};
use self::diagnostics::DiagnosticLog;
use self::slash::slash_commands;
use crate::config::Paths;
use crate::frontend::render::safe;
use crate::protocol::exit;
use crate::session::log::Sessions;

/// This is short, so that an unused thread of the blocking pool ends soon and doesn't wake an idle process later.
const BLOCKING_THREAD_KEEP_ALIVE: Duration = Duration::from_millis(500);

/// Returns the exit code.
pub fn run(cli: Cli) -> u8 {
    let log = match cli.log.as_deref().map(DiagnosticLog::start).transpose() {
        Ok(log) => log,
        Err(error) => return fail(error),
    };
    tracing::info!(version = env!("CARGO_PKG_VERSION"), pid = std::process::id(), "steerline started");
    let code = dispatch(cli).unwrap_or_else(fail);
    tracing::info!(code, "steerline ended");
    if let Some(Err(error)) = log.map(DiagnosticLog::finish) {
        // The terminal may have hung up, and `eprintln!` would then panic.
        let _ = writeln!(std::io::stderr(), "warning: {}", safe(&error.to_string()));
    }
    code
}

fn fail(error: impl Display) -> u8 {
    eprintln!("error: {}", safe(&error.to_string()));
    exit::USAGE
}

fn dispatch(cli: Cli) -> anyhow::Result<u8> {
    let paths = || Paths::discover(cli.dir.as_deref(), cli.config.as_deref()).map(Arc::new);
    Ok(match cli.command.clone() {
        None => conversation::run(&cli, paths()?, None)?,
        Some(Subcommand::Sessions) => sessions::list(&Sessions::new(paths()?)),
        Some(Subcommand::Export { id }) => sessions::export(&Sessions::new(paths()?), id),
        Some(Subcommand::Attach { id }) => remote::attach(&cli, paths()?, id.as_deref())?,
        Some(Subcommand::Send(message)) => remote::send(paths()?, &message)?,
        Some(Subcommand::Acp) => acp::run(&cli)?,
        Some(Subcommand::Doctor { full }) => doctor::run(&cli, paths()?, full)?,
        Some(Subcommand::Completions { shell }) => sessions::exit_code(cli::print_completions(shell)),
        Some(Subcommand::Man) => sessions::exit_code(cli::print_man(&slash_commands().help())),
    })
}

/// Runs `work` on a single-threaded runtime. That is enough for work that mostly waits, and is cheap to start.
fn on_runtime<T>(work: impl Future<Output = T>) -> std::io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .thread_keep_alive(BLOCKING_THREAD_KEEP_ALIVE)
        .enable_all()
        .build_local(Default::default())?;
    let value = runtime.block_on(work);
    // A name look-up that was cancelled must not hold up the exit.
    runtime.shutdown_background();
    Ok(value)
}
