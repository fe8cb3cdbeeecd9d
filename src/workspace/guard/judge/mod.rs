//! Makes one ruling: deny rules come first, then ask rules, then the mode, then allow rules.

mod command;
mod destructive;

use std::path::Path;

use super::rules::{self, Access, Rule};
use super::{Action, Destination, Grant, GrantScope, Ruling};
use crate::protocol::Mode;
use crate::workspace::places::{Places, resolve};
use crate::workspace::sandbox::{Confinement, SandboxFit};

const ALLOWED: Ruling = Ruling::Allow(Confinement::Unconfined);
/// A longer rule would drown the question that offers it.
const LONGEST_OFFER: usize = 300;

/// Applies the mode and the rules to one action.
pub struct Judge<'a> {
    pub mode: Mode,
    pub places: &'a Places,
    pub allow: &'a [Rule],
    pub deny: &'a [Rule],
    pub ask: &'a [Rule],
    /// Whether `sandbox.network` is on.
    pub network_is_open: bool,
    /// Asked only when a command needs one.
    pub sandbox_fit: &'a dyn Fn(Confinement) -> SandboxFit,
    /// Asked only about a command that rules allow. With a yes, it runs unconfined.
    pub waive_sandbox: &'a dyn Fn() -> bool,
}

impl Judge<'_> {
    pub fn rule_on(&self, action: &Action) -> Ruling {
        match self.rule_without_ask_rules(action) {
            Ruling::Deny(reason) => Ruling::Deny(reason),
            ruling => match (self.question_by_rule(action), ruling) {
                (Some(why), Ruling::Ask { reason, confinement, .. }) if !reason.is_empty() => {
                    Ruling::Ask { reason: format!("{reason}; {why}"), always: None, confinement, by_rule: true }
                }
                (Some(reason), Ruling::Allow(confinement) | Ruling::Ask { confinement, .. }) => {
                    Ruling::Ask { reason, always: None, confinement, by_rule: true }
                }
                (_, ruling) => ruling,
            },
        }
    }

    /// Why an ask rule forces a question about this action, if one does.
    fn question_by_rule(&self, action: &Action) -> Option<String> {
        let mut rules = self.ask.iter();
        let rule = match action {
            _ if self.ask.is_empty() => None,
            Action::Read(path) | Action::Write(path) => {
                let access = if matches!(action, Action::Read(_)) { Access::Read } else { Access::Write };
                path_restriction(self.ask, access, &self.places.paths.cwd.join(path))
            }
            Action::Run { command, unsandboxed } => return self.command_question(command, *unsandboxed),
            Action::Mcp(tool) => rules.find(|rule| rule.covers_mcp(tool)),
            Action::Net(destination) => rules.find(|rule| rule.covers_host(destination)),
        };
        rule.map(asked_by)
    }

    fn rule_without_ask_rules(&self, action: &Action) -> Ruling {
        match action {
            Action::Net(destination) => self.connection(action, destination),
            Action::Read(path) => self.file(action, Access::Read, path),
            Action::Write(path) => self.file(action, Access::Write, path),
            Action::Run { command, unsandboxed } => self.command(action, command, *unsandboxed),
            Action::Mcp(tool) => match self.deny.iter().find(|rule| rule.covers_mcp(tool)) {
                Some(rule) => denied_by(rule),
                None if self.mode == Mode::Full || self.allow.iter().any(|rule| rule.covers_mcp(tool)) => ALLOWED,
                None => self.ask(action, "", Some(vec![tool.clone()]), Confinement::Unconfined),
            },
        }
    }

    pub fn all_rules(&self) -> impl Iterator<Item = &Rule> {
        self.allow.iter().chain(self.ask).chain(self.deny)
    }

    /// The ports of the machine's loopback that rules name.
    pub fn local_ports(&self) -> impl Iterator<Item = u16> {
        self.all_rules().filter_map(|rule| rule.host()?.local_port())
    }

    pub fn hides(&self, path: &Path) -> bool {
        self.deny.iter().chain(self.ask).any(|rule| rule.covers_path(Access::Read, path))
            || self.mode != Mode::Full && self.objection(Access::Read, path).is_some()
    }

    fn connection(&self, action: &Action, destination: &Destination) -> Ruling {
        if let Some(rule) = self.deny.iter().find(|rule| rule.covers_host(destination)) {
            return denied_by(rule);
        }
        let is_open = self.mode == Mode::Full || self.network_is_open && self.mode != Mode::Ask;
        if is_open || self.allow.iter().any(|rule| rule.covers_host(destination)) {
            return ALLOWED;
        }
        let reason = match &destination.resolved_from {
            Some(name) => format!("{name} leads to this private address"),
            None if destination.host.is_localhost() => "on this machine".into(),
            None if destination.host.is_private() => "a private address".into(),
            None => String::new(),
        };
        self.ask(action, &reason, Some(vec![format!("net({destination})")]), Confinement::Unconfined)
    }

    fn file(&self, action: &Action, access: Access, named: &Path) -> Ruling {
        let named = self.places.paths.cwd.join(named);
        let path = resolve(&named);
        if let Some(rule) = path_restriction(self.deny, access, &named) {
            return denied_by(rule);
        }
        match (self.mode, access) {
            (Mode::Full, _) => ALLOWED,
            (Mode::ReadOnly, Access::Write) => Ruling::Deny("the mode is read-only".into()),
            _ => self.objection(access, &path).map_or(ALLOWED, |reason| {
                let rule = self.rule_for_path(access, &path).map(|rule| vec![rule]);
                self.ask(action, reason, rule, Confinement::Unconfined)
            }),
        }
    }

    /// Why this access to a resolved path needs approval, if it does. The reason may go without saying.
    fn objection(&self, access: Access, path: &Path) -> Option<&'static str> {
        let reason = match access {
            Access::Read => self.places.is_secret(path).then_some("it may hold secrets")?,
            Access::Write if self.places.is_protected(path) => return Some("it is protected"),
            Access::Write if !path.starts_with(&self.places.paths.workspace) => "outside the workspace",
            Access::Write => (self.mode != Mode::Auto).then_some("")?,
        };
        (!self.allow.iter().any(|rule| rule.covers_path(access, path))).then_some(reason)
    }

    fn rule_for_path(&self, access: Access, path: &Path) -> Option<String> {
        let never_by_rule = access == Access::Write && self.places.is_protected(path);
        rules::for_path(access, path, self.places).filter(|_| !never_by_rule)
    }

    /// "Always" offers `rules` where they fit on a line and read back, and else only this very action.
    fn ask(&self, action: &Action, reason: &str, rules: Option<Vec<String>>, confinement: Confinement) -> Ruling {
        let fit = |rules: &Vec<String>| {
            (1..=LONGEST_OFFER).contains(&rules.concat().len()) && !rules.concat().contains(char::is_control)
        };
        let parse = |rule: &String| Rule::parse_answered(rule, "", self.places).ok();
        let rules = rules.filter(fit).and_then(|rules| rules.iter().map(parse).collect());
        let scope = rules.map_or_else(|| GrantScope::Conversation(action.clone()), GrantScope::Project);
        Ruling::Ask { reason: reason.into(), always: Some(Grant(scope)), confinement, by_rule: false }
    }
}

/// A restriction holds for a symlink's name as for its target. An edit shows content, so `read` rules cover it too.
pub fn path_restriction<'r>(rules: &'r [Rule], access: Access, named: &Path) -> Option<&'r Rule> {
    let resolved = resolve(named);
    let link = named.parent().zip(named.file_name()).map(|(folder, name)| resolve(folder).join(name));
    let covers = |rule: &Rule, path| rule.covers_path(access, path) || rule.covers_path(Access::Read, path);
    rules.iter().find(|rule| covers(rule, &resolved) || link.as_deref().is_some_and(|link| covers(rule, link)))
}

fn asked_by(rule: &Rule) -> String {
    format!("the rule `{rule}` asks")
}

fn denied_by(rule: &Rule) -> Ruling {
    Ruling::Deny(format!("the user's rule `{rule}` forbids this"))
}
