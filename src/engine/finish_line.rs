//! `/until`: a finish line is a command that must exit 0 before a turn or a task may end.

use std::path::Path;

use super::Engine;
use super::runs::RunOwner;
use crate::agent::{ChangesSoFar, CheckResult, NextStep};
use crate::protocol::{Call, CheckReport, ToolStatus};
use crate::session::conversation::{Change, UserKind, UserMessage};
use crate::util::text::count;

/// The line with which the model can end the work unmet.
const GIVE_UP: &str = "I GIVE UP";

/// The check of one run, and how it has gone so far.
pub struct FinishLine {
    command: String,
    state: CheckState,
    /// How often the model has stopped and been checked.
    attempts: u32,
    is_announced: bool,
    /// What the run had changed by the end of the last check.
    changes: Option<ChangesSoFar>,
}

#[derive(Clone, PartialEq)]
enum CheckState {
    /// The check runs before the model is asked anything.
    First,
    /// The check runs when the model next stops.
    Working,
    Passed,
    /// With the reason for stopping.
    Unmet(String),
}

impl FinishLine {
    pub fn new(command: String) -> Self {
        Self { command, state: CheckState::Working, attempts: 0, is_announced: false, changes: None }
    }

    pub fn command(&self) -> &str {
        &self.command
    }

    pub fn report(&self, folder: &Path) -> CheckReport {
        let files = self.changes.iter().flat_map(|changes| &changes.files);
        let names = files.map(|file| file.strip_prefix(folder).unwrap_or(file));
        CheckReport {
            command: self.command.clone(),
            passed: self.state == CheckState::Passed,
            attempts: self.attempts,
            changed_tests: names.filter(|name| is_test_file(name)).map(|name| name.display().to_string()).collect(),
        }
    }

    /// Why a failed check ends the work, if it does.
    fn why_unmet(&self, check: &CheckResult, answer: &str, max_attempts: u32) -> Option<String> {
        let gave_up = answer.lines().any(|line| line.trim_start_matches(['*', '`', '#', ' ']).starts_with(GIVE_UP));
        Some(match check.result.status {
            ToolStatus::Refused => "Stopped: the check is not allowed to run.".into(),
            _ if self.state == CheckState::First => return None,
            _ if gave_up => "Stopped: the model gave up.".into(),
            _ if self.changes.as_ref() == Some(&check.before) => "Stopped: the last attempt changed nothing.".into(),
            _ if self.attempts >= max_attempts => {
                format!("Stopped by until.max_attempts after {}.", count(self.attempts as usize, "attempt"))
            }
            _ => return None,
        })
    }
}

impl Engine {
    /// `/until`.
    pub(super) fn set_finish_line(&mut self, command: String) {
        let mut line = FinishLine::new(command);
        match &self.session.foreground {
            Some(turn) if turn.takes_steers() && turn.planning.is_none() => {
                self.list(format!("This turn goes on until `{}` passes.", line.command));
            }
            Some(_) => return self.refuse(format!("/until {}", line.command), "Wait for the running work to end."),
            None => {
                line.state = CheckState::First;
                self.session.wakes.clear();
                self.start_turn(None);
            }
        }
        if let Some(turn) = &mut self.session.foreground {
            turn.handle.finish_line = Some(line);
        }
        self.log_turn_terms();
    }

    /// What a run with a finish line does next, unless that is simply another round.
    pub(super) fn next_for_finish_line(&mut self, owner: RunOwner, has_more_to_do: bool) -> Option<NextStep> {
        let (handle, _) = self.session.run_at(owner)?;
        let line = handle.finish_line.as_mut()?;
        match &line.state {
            CheckState::First => {}
            // A steer that came during the last check is followed, and its work is checked too.
            _ if !handle.inbox.is_empty() => {
                line.state = CheckState::Working;
                return None;
            }
            CheckState::Working if has_more_to_do => return None,
            CheckState::Working => {}
            CheckState::Passed => return Some(NextStep::Done),
            CheckState::Unmet(reason) => return Some(NextStep::Limited(reason.clone())),
        }
        let (command, number) = (line.command.clone(), self.session.state.outputs.next_number());
        let call = Call::check(number, &command);
        match (owner, &mut self.session.foreground) {
            (RunOwner::Task(id), _) => self.session.state.tasks.begin_call(id, call),
            (RunOwner::Foreground, turn) => turn.iter_mut().for_each(|turn| turn.calls = vec![call.clone()]),
        }
        Some(NextStep::Check { shell: self.services.shell.clone(), command })
    }

    /// Tells the model of the finish line, once.
    pub(super) fn announce_finish_line(&mut self, owner: RunOwner) {
        let line = self.session.run_at(owner).and_then(|(handle, _)| handle.finish_line.as_mut());
        if let Some(line) = line.filter(|line| !line.is_announced) {
            line.is_announced = true;
            let note = format!(
                "The user has set a finish line: the work is done when `{}` exits 0. steerline runs that each time you \
                 stop. Fix the real cause, and don't weaken the check or its tests. If it can't be done, say why, and \
                 end with the line: {GIVE_UP}",
                line.command
            );
            self.session.note(owner, note);
        }
    }

    pub(super) fn judge_check(&mut self, owner: RunOwner, check: CheckResult) {
        let max_attempts = self.services.config.until.max_attempts.get();
        let Some((handle, _)) = self.session.run_at(owner) else { return };
        let Some(line) = &mut handle.finish_line else { return };
        line.attempts += u32::from(line.state != CheckState::First);
        line.state = match check.result.status {
            ToolStatus::Done => CheckState::Passed,
            _ => line.why_unmet(&check, &handle.answer, max_attempts).map_or(CheckState::Working, CheckState::Unmet),
        };
        line.changes = Some(check.after);
        let (state, typed) = (line.state.clone(), Some(line.command.clone()));
        if state != CheckState::Passed {
            self.announce_finish_line(owner);
            let output = UserMessage { typed, ..UserMessage::new(UserKind::Check, check.result.text) };
            self.session.record(owner, Change::User(output));
        }
        if state == CheckState::Working {
            self.session.note(owner, "That is the finish line, and it fails. Keep working until it passes.");
        }
    }
}

/// Whether a path looks like a test, or like the settings of a test runner.
fn is_test_file(path: &Path) -> bool {
    const WORDS: [&str; 12] = [
        "test",
        "tests",
        "spec",
        "specs",
        "conftest",
        "pytest",
        "jest",
        "vitest",
        "testdata",
        "fixtures",
        "snapshots",
        "snap",
    ];
    let path = path.to_string_lossy();
    path.split(|c: char| !c.is_alphanumeric())
        .any(|word| WORDS.contains(&word.to_lowercase().as_str()) || word.ends_with("Test") || word.ends_with("Tests"))
}

#[cfg(test)]
mod tests {
    use super::is_test_file;

    #[test]
    fn tests_are_known_by_the_usual_names() {
        for name in ["tests/a.py", "a/test_b.py", "b_test.go", "c.spec.ts", "__tests__/d.js", "src/FooTest.java"] {
            assert!(is_test_file(name.as_ref()), "{name}");
        }
        for name in ["src/latest.rs", "contest.py", "inspect.c"] {
            assert!(!is_test_file(name.as_ref()), "{name}");
        }
    }
}
