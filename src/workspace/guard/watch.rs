//! Decides how the protected paths are guarded during one command: which are mounted read-only, and which are watched.

use std::io;
use std::path::PathBuf;

use super::Guard;
use super::script::{ShellScript, ShellWord, SimpleCommand};
use crate::workspace::places::resolve;
use crate::workspace::sandbox::{Confinement, ProtectedPathWatch, Quarantine, WatchedPaths};

/// These subcommands of git leave the work tree alone. Any other word may be an alias of one that doesn't.
const KEEPS_WORK_TREE: [&str; 16] = [
    "add",
    "blame",
    "branch",
    "commit",
    "config",
    "describe",
    "diff",
    "fetch",
    "grep",
    "log",
    "ls-files",
    "push",
    "remote",
    "rev-parse",
    "show",
    "status",
];

impl Guard {
    /// Returns the sandbox to start a command in, and starts to watch what that does not mount read-only. Blocks.
    pub fn watch(&self, command: &str, ruled: Confinement) -> io::Result<(Confinement, Option<ProtectedPathWatch>)> {
        if ruled != Confinement::Workspace {
            return Ok((ruled, None));
        }
        let (places, sandbox) = (&self.shared.places, self.sandbox());
        let checks_out =
            command.contains("git") && ShellScript::parse(command, &places.paths.home).calls.iter().any(checks_out);
        let mounted = if sandbox.has_mounts() { places.read_only(checks_out) } else { Vec::new() };
        let mounted = mounted.into_iter().filter_map(|path| path.canonicalize().ok());
        // The user has been asked about the paths that the command visibly makes.
        let exempt = mounted.chain(self.with_judge(|judge| judge.plainly_made(command))).collect();
        let link_and_target = |path: PathBuf| {
            let link = path.parent().zip(path.file_name()).map(|(folder, name)| resolve(folder).join(name));
            link.into_iter().chain(Some(resolve(&path)).filter(|target| target.starts_with(&places.paths.workspace)))
        };
        let roots = sandbox.protected_in_reach().into_iter().flat_map(link_and_target).collect();
        let watch = self.quarantine().watch(WatchedPaths { roots, exempt, checks_out })?;
        let needs_own_mounts = checks_out && sandbox.has_mounts() && places.agent_settings().any(|path| path.exists());
        Ok((if needs_own_mounts { Confinement::Checkout } else { ruled }, Some(watch)))
    }

    pub fn quarantine(&self) -> &Quarantine {
        &self.shared.quarantine
    }
}

fn checks_out(call: &SimpleCommand) -> bool {
    let subcommand =
        call.words.iter().skip(1).map(ShellWord::known).find(|word| word.is_none_or(|word| !word.starts_with('-')));
    call.program() == "git" && subcommand.is_some_and(|word| word.is_none_or(|word| !KEEPS_WORK_TREE.contains(&word)))
}
