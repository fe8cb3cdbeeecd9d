//! `/editor`: the draft, written in the user's own editor.

use std::io::{self, Write};
use std::process::Command;

use super::signals;
use super::tty::Tty;
use crate::disk;

const MAX_BYTES: u64 = 16 << 20;

/// The caller has parked the watcher. The editor gets the real terminal, as it was found.
pub fn edit(text: &str, tty: &Tty) -> io::Result<String> {
    let set = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    let editor = set("VISUAL").or_else(|| set("EDITOR")).unwrap_or_else(|| "vi".into());
    let mut file = tempfile::Builder::new().prefix("steerline-").suffix(".md").tempfile()?;
    file.write_all(text.as_bytes())?;

    // The variable may hold arguments, as in `code --wait`.
    let mut command = Command::new("/bin/sh");
    command.arg("-c").arg(format!("exec {editor} \"$1\"")).arg("sh").arg(file.path());
    command.stdin(tty.input.try_clone()?).stdout(tty.output.try_clone()?).stderr(tty.output.try_clone()?);
    end_with_us(&mut command);
    tty.give_back();
    let status = signals::stoppable(|| command.status());
    tty.take();

    match status? {
        status if status.success() => Ok(disk::read_text(file.path(), MAX_BYTES)?.trim_end().to_owned()),
        status => Err(io::Error::other(format!("`{editor}` ended with {status}; VISUAL or EDITOR names the editor"))),
    }
}

/// An editor that outlived steerline would fight the shell for the keyboard.
#[cfg(target_os = "linux")]
fn end_with_us(command: &mut Command) {
    use std::os::unix::process::CommandExt;

    use rustix::process::{Signal, set_parent_process_death_signal};

    // SAFETY: between fork and exec it makes one system call, and allocates nothing.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::TERM))?)) };
}

#[cfg(not(target_os = "linux"))]
fn end_with_us(_: &mut Command) {}
