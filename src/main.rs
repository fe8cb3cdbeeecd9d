//! steerline: a line-oriented coding agent for the terminal.

mod agent;
mod app;
mod config;
mod engine;
mod extensions;
mod frontend;
mod model;
mod protocol;
mod session;
mod tools;
mod util;
mod workspace;

fn main() -> std::process::ExitCode {
    workspace::process::serve_if_helper();
    app::run(app::cli::Cli::from_args()).into()
}
