//! steerline: a line-oriented coding agent for the terminal.

mod agent;
mod app;
mod cli;
mod config;
mod conversation;
mod disk;
mod engine;
mod extensions;
mod guard;
mod headless;
mod model;
mod process;
mod protocol;
mod remote;
mod signals;
mod slash;
mod store;
mod terminal;
mod text;
mod tools;
mod transcript;
mod workspace;

fn main() -> std::process::ExitCode {
    process::serve_if_helper();
    app::run(cli::Cli::from_args()).into()
}
