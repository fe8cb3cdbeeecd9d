//! Hands the real terminal to a program of the user's: their editor, or a `!!COMMAND`. The caller must have paused the
//! key reader.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitStatus};

use super::signals;
use super::tty::Tty;
use crate::util::disk;
use crate::util::text::DecodedText;

const MAX_BYTES: u64 = 16 << 20;

/// Runs the editor, and returns the edited text.
pub fn edit(text: &str, suffix: &str, tty: &Tty) -> io::Result<DecodedText> {
    let editor = variable("VISUAL").or_else(|| variable("EDITOR")).unwrap_or_else(|| "vi".into());
    let mut file = tempfile::Builder::new().prefix("steerline-").suffix(suffix).tempfile()?;
    file.write_all(text.as_bytes())?;

    // The variable may hold arguments, as in `code --wait`.
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(format!("exec {editor} \"$1\"")).arg("sh").arg(file.path());
    match on_terminal(command, tty)? {
        status if status.success() => Ok(DecodedText::new(&disk::read_limited(file.path(), MAX_BYTES)?)),
        status => Err(io::Error::other(format!("`{editor}` ended with {status}; VISUAL or EDITOR names the editor"))),
    }
}

/// Runs a line in the user's own shell.
pub fn run(line: &str, folder: &Path, tty: &Tty) -> io::Result<ExitStatus> {
    let mut command = Command::new(variable("SHELL").unwrap_or_else(|| "/bin/sh".into()));
    command.arg("-c").arg(line).current_dir(folder);
    on_terminal(command, tty)
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// Runs `command` with the terminal in its original modes.
fn on_terminal(mut command: Command, tty: &Tty) -> io::Result<ExitStatus> {
    command.stdin(tty.input.try_clone()?).stdout(tty.output.try_clone()?).stderr(tty.output.try_clone()?);
    end_with_parent(&mut command);
    tty.restore_modes();
    let status = signals::stoppable(|| {
        let mut child = command.spawn()?;
        signals::uninterrupted(|| child.wait())
    });
    tty.set_modes();
    status
}

/// Ends the program when steerline ends. If it outlived us, it would compete with the shell for keyboard input.
#[cfg(target_os = "linux")]
fn end_with_parent(command: &mut Command) {
    use std::os::unix::process::CommandExt;

    use rustix::process::{Signal, set_parent_process_death_signal};

    // SAFETY: between fork and exec it makes one system call, and allocates nothing.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::TERM))?)) };
}

#[cfg(not(target_os = "linux"))]
fn end_with_parent(_: &mut Command) {}
