//! Rulings on shell commands, part by part.

use std::path::PathBuf;

use super::{ALLOWED, Judge, asked_by, denied_by, path_restriction};
use crate::config::Paths;
use crate::protocol::Mode;
use crate::workspace::guard::rules::{self, Access, Match, Rule};
use crate::workspace::guard::script::words::base_name;
use crate::workspace::guard::script::{CommandRole, ShellScript, ShellWord, SimpleCommand};
use crate::workspace::guard::{Action, Ruling};
use crate::workspace::places::resolve;
use crate::workspace::sandbox::{Confinement, SandboxFit};

/// Programs that make the files that their arguments name.
const MAKERS: [&str; 7] = ["cp", "install", "ln", "mkdir", "mv", "tee", "touch"];

/// A parsed command, and where it runs.
struct ParsedCommand {
    script: ShellScript,
    unsandboxed: bool,
    start: PathBuf,
    /// `None` after a `cd` that we can't follow.
    folders: Option<Vec<PathBuf>>,
}

impl ParsedCommand {
    fn new(command: &str, unsandboxed: bool, paths: &Paths) -> Self {
        let (start, script) = (paths.cwd.clone(), ShellScript::parse(command, &paths.home));
        Self { folders: script.folders(&start), script, unsandboxed, start }
    }

    /// Every path that a word may name, as far as that is known.
    fn paths(&self, word: &ShellWord) -> Vec<PathBuf> {
        let folders = self.folders.as_deref().unwrap_or(std::slice::from_ref(&self.start));
        word.known().iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name))).collect()
    }

    fn redirections(&self) -> impl Iterator<Item = (Access, &ShellWord)> {
        let reads = self.script.reads.iter().map(|word| (Access::Read, word));
        reads.chain(self.script.writes.iter().map(|word| (Access::Write, word)))
    }

    /// The first of these deny or ask rules that certainly covers the command.
    fn restriction<'r>(&self, rules: &'r [Rule]) -> Option<&'r Rule> {
        let covers = |rule: &&Rule| {
            rule.denies_script(&self.script, self.unsandboxed)
                || self.script.calls.iter().any(|call| rule.denies_call(&call.words, self.unsandboxed) == Match::Yes)
        };
        let covers_file =
            |(access, word)| self.paths(word).iter().find_map(|path| path_restriction(rules, access, path));
        rules.iter().find(covers).or_else(|| self.redirections().find_map(covers_file))
    }

    fn has_input(&self, call: &SimpleCommand) -> bool {
        call.is_piped || self.script.redirects_input
    }

    fn is_placed(&self, word: &ShellWord) -> bool {
        word.known().is_some_and(|name| name.starts_with('/') || self.folders.is_some())
    }
}

impl Judge<'_> {
    pub(super) fn command(&self, action: &Action, command: &str, unsandboxed: bool) -> Ruling {
        if self.mode == Mode::Full && self.deny.is_empty() {
            return ALLOWED;
        }
        let case = ParsedCommand::new(command, unsandboxed, &self.places.paths);
        if let Some(rule) = case.restriction(self.deny) {
            return denied_by(rule);
        }

        let wanted = if self.mode == Mode::ReadOnly { Confinement::TempOnly } else { Confinement::Workspace };
        let fit = if self.mode == Mode::Full || unsandboxed { SandboxFit::Missing } else { (self.sandbox_fit)(wanted) };
        let is_waived = || {
            let has_net_rules = self.all_rules().any(|rule| rule.host().is_some());
            let is_allowed = || self.missing_rules(&case).is_some_and(|missing| missing.is_empty());
            self.mode != Mode::ReadOnly && !has_net_rules && is_allowed() && (self.waive_sandbox)()
        };
        let confinement = if fit == SandboxFit::Missing || is_waived() { Confinement::Unconfined } else { wanted };
        let confined = fit == SandboxFit::Tight;
        let outside = match self.mode {
            _ if confined => "",
            _ if let SandboxFit::Leaky(why) = &fit => why.as_str(),
            Mode::Full => "",
            _ if unsandboxed => "outside the sandbox",
            _ => "there is no sandbox",
        };
        let worries = [
            self.possible_restriction(&case, self.deny, "deny", "forbid"),
            self.creates_settings(&case, confinement),
            self.destroys_for_good(&case, command),
        ];
        let reason =
            [outside].into_iter().chain(worries.iter().flatten().map(String::as_str)).filter(|part| !part.is_empty());
        let reason = reason.collect::<Vec<_>>().join("; ");

        if self.mode == Mode::ReadOnly && !confined {
            return Ruling::Ask { reason, always: None, confinement, by_rule: false };
        }
        if worries.iter().any(Option::is_some) {
            return self.ask(action, &reason, None, confinement);
        }
        if self.mode == Mode::Full || confined && self.mode != Mode::Ask {
            return Ruling::Allow(confinement);
        }
        match self.missing_rules(&case) {
            Some(missing) if missing.is_empty() => Ruling::Allow(confinement),
            missing => self.ask(action, &reason, missing, confinement),
        }
    }

    /// What the command plainly destroys that undo can't bring back, unless a rule allows the part that does.
    fn destroys_for_good(&self, case: &ParsedCommand, command: &str) -> Option<String> {
        let folders = case.folders.as_deref().unwrap_or(std::slice::from_ref(&case.start));
        let calls = case.script.calls.iter().filter(|_| matches!(self.mode, Mode::Auto | Mode::Ask));
        calls
            .filter(|call| !self.is_allowed(case, call, case.unsandboxed))
            .find_map(|call| self.destroys(call, command, folders))
    }

    /// Why an ask rule forces a question about this command, if one does.
    pub(super) fn command_question(&self, command: &str, unsandboxed: bool) -> Option<String> {
        let case = ParsedCommand::new(command, unsandboxed, &self.places.paths);
        case.restriction(self.ask).map(asked_by).or_else(|| self.possible_restriction(&case, self.ask, "ask", "cover"))
    }

    /// Why one of these rules might apply to what the command does at run time. `kind` and `verb` are for the wording.
    fn possible_restriction(&self, case: &ParsedCommand, rules: &[Rule], kind: &str, verb: &str) -> Option<String> {
        let ShellScript { calls, writes, unclear, .. } = &case.script;
        let mut rules = rules.iter().filter(|rule| !rule.is_imported());
        let runs_unseen_file =
            |call: &SimpleCommand| call.role == CommandRole::RunsFile && !self.is_allowed(case, call, false);
        let unclear = unclear.or_else(|| calls.iter().any(runs_unseen_file).then_some("it has a shell run a file"));
        if let Some(why) = unclear.filter(|_| rules.clone().any(Rule::is_about_commands)) {
            return Some(format!("{kind} rules can't be checked: {why}"));
        }
        let may_apply = |rule: &&Rule| {
            calls.iter().any(|call| rule.denies_call(&call.words, case.unsandboxed) == Match::Maybe)
                || rule.is_about_writes() && !writes.iter().all(|word| case.is_placed(word))
        };
        rules.find(may_apply).map(|rule| format!("the rule `{rule}` may {verb} it"))
    }

    /// The sandbox guards only the protected paths that exist, so a command that plainly makes one asks.
    fn creates_settings(&self, case: &ParsedCommand, confinement: Confinement) -> Option<String> {
        let made = if confinement == Confinement::Workspace { self.settings_made(case) } else { Vec::new() };
        let name =
            |path: &PathBuf| path.strip_prefix(&self.places.paths.workspace).unwrap_or(path).display().to_string();
        let names: Vec<_> = made.iter().map(name).collect();
        (!names.is_empty()).then(|| format!("it makes the protected {}", names.join(", ")))
    }

    /// The missing protected paths that a ruling on this command asks about.
    pub fn plainly_made(&self, command: &str) -> Vec<PathBuf> {
        self.settings_made(&ParsedCommand::new(command, false, &self.places.paths))
    }

    fn settings_made(&self, case: &ParsedCommand) -> Vec<PathBuf> {
        let makes_files =
            |call: &&SimpleCommand| call.words[0].known().is_some_and(|name| MAKERS.contains(&base_name(name)));
        let named = case.script.calls.iter().filter(makes_files).flat_map(|call| &call.words[1..]);
        let targets = named.chain(&case.script.writes).flat_map(|word| case.paths(word));
        let targets: Vec<_> = targets.map(|path| resolve(&path)).collect();
        let mut settings = if targets.is_empty() { Vec::new() } else { self.places.project_settings() };
        settings.retain(|path| targets.iter().any(|target| target.starts_with(path)) && !path.exists());
        settings
    }

    /// The allow rules that the command still needs, or `None` if rules can't cover it.
    fn missing_rules(&self, case: &ParsedCommand) -> Option<Vec<String>> {
        if case.script.unclear.is_some() || case.script.not_covered_by_rules {
            return None;
        }
        let workspace = &self.places.paths.workspace;
        let stays_inside =
            case.folders.as_ref().is_some_and(|all| all.iter().all(|folder| resolve(folder).starts_with(workspace)));
        let needs_rule = |call: &&SimpleCommand| match call.role {
            CommandRole::Wrapper => false,
            CommandRole::ChangesFolder if stays_inside => false,
            _ if case.unsandboxed && call.is_plain_filter() => false,
            _ => !self.is_allowed(case, call, case.unsandboxed),
        };
        let calls = case.script.calls.iter().filter(needs_rule);
        let mut missing = calls
            .map(|call| rules::for_call(call, case.has_input(call), case.unsandboxed))
            .collect::<Option<Vec<_>>>()?;
        for (access, word) in case.redirections() {
            let paths = case.is_placed(word).then(|| case.paths(word))?;
            // Bash takes these names for network connections.
            if paths.iter().any(|path| path.starts_with("/dev/tcp") || path.starts_with("/dev/udp")) {
                return None;
            }
            for path in paths.iter().map(|path| resolve(path)).filter(|path| self.objection(access, path).is_some()) {
                missing.push(self.rule_for_path(access, &path)?);
            }
        }
        // A command with no program, such as `> file`, has no rule to stand on.
        if missing.is_empty() && !case.script.calls.iter().any(|call| self.is_allowed(case, call, case.unsandboxed)) {
            return None;
        }
        missing.sort();
        missing.dedup();
        Some(missing)
    }

    fn is_allowed(&self, case: &ParsedCommand, call: &SimpleCommand, unsandboxed: bool) -> bool {
        self.allow.iter().any(|rule| rule.allows_call(call, case.has_input(call), unsandboxed))
    }
}
