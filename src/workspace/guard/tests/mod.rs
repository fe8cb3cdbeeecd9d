//! Rulings, with a sandbox that is only said to be there or not.

mod commands;
mod generated;
mod hosts;
mod paths;

use std::fs;
use std::path::PathBuf;

use super::*;

struct Setting {
    root: tempfile::TempDir,
    places: Places,
    mode: Mode,
    allow: Vec<Rule>,
    deny: Vec<Rule>,
    ask: Vec<Rule>,
    sandboxed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Verdict {
    Runs,
    Asks,
    Denied,
}

impl Setting {
    fn new(mode: Mode) -> Self {
        let root = tempfile::tempdir().unwrap();
        let (workspace, home) = (resolve(&root, "project"), resolve(&root, "home"));
        [&workspace, &home].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let config_dir = home.join(".config/steerline");
        let (config_file, data) = (config_dir.join("config.toml"), home.join("data"));
        let places =
            Places::new(Paths { cwd: workspace.clone(), workspace, home, config_dir, config_file, data }.into());
        Self { root, places, mode, allow: Vec::new(), deny: Vec::new(), ask: Vec::new(), sandboxed: true }
    }

    fn rules(&self, rules: &[&str], effect: RuleEffect) -> Vec<Rule> {
        rules.iter().map(|rule| Rule::parse(rule, effect, "a test", &self.places).unwrap()).collect()
    }

    fn allow(self, rules: &[&str]) -> Self {
        Self { allow: self.rules(rules, RuleEffect::Allow), ..self }
    }

    fn deny(self, rules: &[&str]) -> Self {
        Self { deny: self.rules(rules, RuleEffect::Restrict), ..self }
    }

    fn ask(self, rules: &[&str]) -> Self {
        Self { ask: self.rules(rules, RuleEffect::Restrict), ..self }
    }

    fn path(&self, name: &str) -> PathBuf {
        resolve(&self.root, "project").join(name)
    }

    fn ruling(&self, action: &Action) -> Ruling {
        let Self { mode, places, allow, deny, ask, sandboxed, .. } = self;
        Judge {
            mode: *mode,
            places,
            allow,
            deny,
            ask,
            network_is_open: false,
            sandbox_fit: &|_| if *sandboxed { SandboxFit::Tight } else { SandboxFit::Missing },
            waive_sandbox: &|| false,
        }
        .rule_on(action)
    }

    fn verdict(&self, action: &Action) -> Verdict {
        match self.ruling(action) {
            Ruling::Allow(_) => Verdict::Runs,
            Ruling::Ask { .. } => Verdict::Asks,
            Ruling::Deny(_) => Verdict::Denied,
        }
    }

    #[track_caller]
    fn expect(&self, verdict: Verdict, action: fn(&str) -> Action, subjects: &[&str]) {
        let found = subjects.iter().map(|subject| (subject, self.verdict(&action(subject))));
        let wrong: Vec<_> = found.filter(|(_, found)| *found != verdict).collect();
        assert!(wrong.is_empty(), "expected {verdict:?}, but: {wrong:#?}");
    }

    fn offer(&self, action: &Action) -> Grant {
        match self.ruling(action) {
            Ruling::Ask { always: Some(grant), .. } => grant,
            ruling => panic!("{action:?} offers no rule: {ruling:?}"),
        }
    }
}

fn resolve(root: &tempfile::TempDir, name: &str) -> PathBuf {
    root.path().canonicalize().unwrap().join(name)
}

fn run(command: &str) -> Action {
    Action::Run { command: command.into(), unsandboxed: false }
}

fn unsandboxed(command: &str) -> Action {
    Action::Run { command: command.into(), unsandboxed: true }
}

fn read(path: &str) -> Action {
    Action::Read(path.into())
}

fn write(path: &str) -> Action {
    Action::Write(path.into())
}

fn mcp(tool: &str) -> Action {
    Action::Mcp(tool.into())
}

#[test]
fn the_modes_rule_as_their_table_says() {
    use Verdict::*;
    let actions = [read("../x"), write("x"), write("../x"), run("ls"), unsandboxed("ls"), mcp("mcp__a__b")];
    for (mode, sandboxed, expected) in [
        (Mode::ReadOnly, true, [Runs, Denied, Denied, Runs, Asks, Asks]),
        (Mode::ReadOnly, false, [Runs, Denied, Denied, Asks, Asks, Asks]),
        (Mode::Ask, true, [Runs, Asks, Asks, Asks, Asks, Asks]),
        (Mode::Auto, true, [Runs, Runs, Asks, Runs, Asks, Asks]),
        (Mode::Auto, false, [Runs, Runs, Asks, Asks, Asks, Asks]),
        (Mode::Full, false, [Runs; 6]),
    ] {
        let setting = Setting { sandboxed, ..Setting::new(mode) };
        assert_eq!(actions.each_ref().map(|action| setting.verdict(action)), expected, "{mode}, sandbox: {sandboxed}");
    }
}

#[test]
fn an_mcp_rule_covers_a_tool_or_a_whole_server() {
    let setting = Setting::new(Mode::Auto).allow(&["mcp__db", "mcp__web__*", "mcp__fs__get"]).deny(&["mcp__db__drop*"]);
    setting.expect(Verdict::Runs, mcp, &["mcp__db__query", "mcp__web__fetch", "mcp__fs__get"]);
    setting.expect(Verdict::Asks, mcp, &["mcp__db2__query", "mcp__fs__get_all", "mcp__fs__get__all"]);
    setting.expect(Verdict::Denied, mcp, &["mcp__db__drop_table"]);
}

#[test]
fn a_malformed_rule_is_named() {
    let places = Setting::new(Mode::Auto).places;
    for rule in
        ["", "bash(ls", "bash()", "bsah(ls)", "git push", "bash(a && b)", "bash('a)", "read([a)", "mcp__", "mcp__a(b)"]
    {
        let error = Rule::parse(rule, RuleEffect::Allow, "here", &places).unwrap_err().to_string();
        assert!(error.starts_with(&format!("the rule `{rule}` in here is malformed: ")), "{error}");
    }
}
