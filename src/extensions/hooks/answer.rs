//! This module interprets a hook's exit code and output, and adds them to the result of all hooks for the event.

use serde::Deserialize;

use super::arguments;
use super::event::Event;
use super::run::Ending;
use super::settings::Hook;
use crate::agent::plugin::{Moment, Verdict};
use crate::extensions::json::Object;
use crate::process::Exit;
use crate::text;
use crate::tools::Consent;

const BLOCKING_EXIT_CODE: i32 = 2;
/// This limits the text that one hook gives the model or the user.
const MAX_TEXT_BYTES: usize = 16 * 1024;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct HookJsonOutput {
    #[serde(rename = "continue")]
    should_continue: Option<bool>,
    stop_reason: Option<String>,
    system_message: Option<String>,
    decision: Option<String>,
    reason: Option<String>,
    hook_specific_output: Option<HookSpecificOutput>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct HookSpecificOutput {
    permission_decision: Option<String>,
    permission_decision_reason: Option<String>,
    updated_input: Option<Object>,
    additional_context: Option<String>,
}

/// Adds one hook's outcome to the result. If hooks disagree, blocking wins over asking, and asking over allowing.
pub fn heed(hook: &Hook, ending: Ending, moment: &Moment, verdict: &mut Verdict) {
    let mut interpreter = OutputInterpreter { hook, moment, verdict };
    match ending {
        Ending::Exited { exit: Exit::Code(0), stdout, .. } => interpreter.output(stdout.trim()),
        Ending::Exited { exit: Exit::Code(BLOCKING_EXIT_CODE), stdout, stderr } => {
            interpreter.block(Some(if stderr.trim().is_empty() { stdout } else { stderr }));
        }
        Ending::Exited { exit, stderr, .. } => {
            let message = text::one_line(text::tail(&stderr, 400), 400);
            interpreter.warn(format!("failed ({exit}): {message}").trim_end_matches([':', ' ']));
        }
        Ending::TimedOut => interpreter.warn(&format!("timed out after {} s", hook.timeout.as_secs_f64())),
        Ending::NotStarted(error) => interpreter.warn(&format!("could not run: {error}")),
        Ending::Unkillable(survivors) => interpreter.warn(&format!("was stopped. {survivors}")),
        Ending::Cancelled => {}
    }
}

struct OutputInterpreter<'a> {
    hook: &'a Hook,
    moment: &'a Moment<'a>,
    verdict: &'a mut Verdict,
}

impl OutputInterpreter<'_> {
    fn output(&mut self, stdout: &str) {
        // A shell's start-up files may print something before the answer.
        let answer = serde_json::from_str::<Object>(stdout).or_else(|error| {
            let last_line = stdout.lines().next_back().filter(|_| !self.takes_plain_text());
            last_line.and_then(|line| serde_json::from_str(line).ok()).ok_or(error)
        });
        match answer.and_then(|object| serde_json::from_value(object.into())) {
            Ok(answer) => self.answer(answer),
            Err(error) if stdout.starts_with('{') => self.warn(&format!("printed JSON that is not valid: {error}")),
            Err(_) if self.takes_plain_text() => self.verdict.context.extend(bounded(Some(stdout.to_owned()))),
            Err(_) => {}
        }
    }

    fn takes_plain_text(&self) -> bool {
        matches!(self.hook.event, Event::SessionStart | Event::UserPromptSubmit)
    }

    fn answer(&mut self, answer: HookJsonOutput) {
        let specific = answer.hook_specific_output.unwrap_or_default();
        self.verdict.warnings.extend(bounded(answer.system_message));
        self.verdict.context.extend(bounded(specific.additional_context));
        if answer.should_continue == Some(false) {
            let reason = bounded(answer.stop_reason).unwrap_or_else(|| format!("{} ended the turn", self.name()));
            self.verdict.halt.get_or_insert(reason);
        }
        if let (Moment::BeforeTool(call), Some(input)) = (self.moment, specific.updated_input) {
            self.verdict.arguments = Some(arguments::ours(&call.name, input));
        }
        let reason = specific.permission_decision_reason.or(answer.reason);
        for decision in [specific.permission_decision, answer.decision].into_iter().flatten() {
            match (decision.to_lowercase().as_str(), self.verdict.consent) {
                ("deny" | "block", _) => return self.block(reason),
                ("ask", _) => self.verdict.consent = Consent::MustAsk,
                ("allow" | "approve", Consent::AsRuled) => self.verdict.consent = Consent::Given,
                ("allow" | "approve" | "", _) => {}
                _ => self.warn(&format!("gave the unknown decision `{}`", text::one_line(&decision, 40))),
            }
        }
    }

    fn block(&mut self, reason: Option<String>) {
        let reason = bounded(reason).unwrap_or_else(|| format!("{} objected, and gave no reason", self.name()));
        match self.hook.event {
            Event::PreToolUse | Event::UserPromptSubmit | Event::Stop | Event::SubagentStop => {
                let reasons: Vec<_> = self.verdict.block.take().into_iter().chain([reason]).collect();
                self.verdict.block = Some(reasons.join("\n"));
            }
            // The call has run, so all that is left is to tell the model.
            Event::PostToolUse | Event::PostToolUseFailure => self.verdict.context.push(reason),
            Event::SessionStart | Event::SessionEnd | Event::PreCompact | Event::Notification => {
                self.warn(&format!("says: {reason}"));
            }
        }
    }

    fn warn(&mut self, what: &str) {
        self.verdict.warnings.push(format!("{} {what}", self.name()));
    }

    fn name(&self) -> String {
        format!("The {} hook `{}`", self.hook.event.name(), text::one_line(&self.hook.command, 80))
    }
}

fn bounded(text: Option<String>) -> Option<String> {
    text.map(|text| text::cut_middle(text.trim(), MAX_TEXT_BYTES)).filter(|text| !text.is_empty())
}
