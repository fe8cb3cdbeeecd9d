//! One ruling: deny rules first, then the mode, then allow rules.

mod command;

use std::path::Path;

use super::rules::{self, Access, Rule, RuleEffect};
use super::{Action, Grant, GrantScope, Ruling};
use crate::protocol::Mode;
use crate::workspace::places::{Places, resolve};
use crate::workspace::sandbox::Confinement;

const ALLOWED: Ruling = Ruling::Allow(Confinement::Unconfined);
/// A longer rule would drown the question that offers it.
const LONGEST_OFFER: usize = 300;

/// Applies the mode and the rules to one action.
pub struct Judge<'a> {
    pub mode: Mode,
    pub places: &'a Places,
    pub allow: &'a [Rule],
    pub deny: &'a [Rule],
    /// Asked only when a command needs one.
    pub sandbox_works: &'a dyn Fn(Confinement) -> bool,
}

impl Judge<'_> {
    pub fn rule_on(&self, action: &Action) -> Ruling {
        match action {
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

    pub fn hides(&self, path: &Path) -> bool {
        self.deny.iter().any(|rule| rule.covers_path(Access::Read, path))
            || self.mode != Mode::Full && self.objection(Access::Read, path).is_some()
    }

    fn file(&self, action: &Action, access: Access, named: &Path) -> Ruling {
        let named = self.places.paths.cwd.join(named);
        let path = resolve(&named);
        if let Some(rule) = self.denial(access, &named, &path) {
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

    /// A deny rule holds for a symlink's name as for its target. An edit shows content, so `read` rules bar it too.
    fn denial(&self, access: Access, named: &Path, resolved: &Path) -> Option<&Rule> {
        let link = named.parent().zip(named.file_name()).map(|(folder, name)| resolve(folder).join(name));
        let covers = |rule: &Rule, path| rule.covers_path(access, path) || rule.covers_path(Access::Read, path);
        self.deny.iter().find(|rule| covers(rule, resolved) || link.as_deref().is_some_and(|link| covers(rule, link)))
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
        let parse = |rule: &String| Rule::parse(rule, RuleEffect::Allow, "", self.places).ok();
        let rules = rules.filter(fit).and_then(|rules| rules.iter().map(parse).collect());
        let scope = rules.map_or_else(|| GrantScope::Conversation(action.clone()), GrantScope::Project);
        Ruling::Ask { reason: reason.into(), always: Some(Grant(scope)), confinement }
    }
}

fn denied_by(rule: &Rule) -> Ruling {
    Ruling::Deny(format!("the user's rule `{rule}` forbids this"))
}
