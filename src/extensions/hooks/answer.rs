//! This module interprets a hook's exit code and output, and adds them to the result of all hooks for the event.

use serde::Deserialize;

use super::arguments;
use super::event::HookEventName;
use super::run::HookOutcome;
use super::settings::Hook;
use crate::agent::plugin::{HookEvent, HookResult};
use crate::extensions::json::JsonObject;
use crate::tools::Consent;
use crate::util::text;
use crate::workspace::process::ProcessExit;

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
    updated_input: Option<JsonObject>,
    additional_context: Option<String>,
}

/// Adds one hook's outcome to the result. If hooks disagree, blocking wins over asking, and asking over allowing.
pub fn apply_outcome(hook: &Hook, outcome: HookOutcome, event: &HookEvent, result: &mut HookResult) {
    let mut interpreter = OutputInterpreter { hook, event, result };
    match outcome {
        HookOutcome::Exited { exit: ProcessExit::Code(0), stdout, .. } => interpreter.output(stdout.trim()),
        HookOutcome::Exited { exit: ProcessExit::Code(BLOCKING_EXIT_CODE), stdout, stderr } => {
            interpreter.block(Some(if stderr.trim().is_empty() { stdout } else { stderr }));
        }
        HookOutcome::Exited { exit, stderr, .. } => {
            let message = text::one_line(text::tail(&stderr, 400), 400);
            interpreter.warn(format!("failed ({exit}): {message}").trim_end_matches([':', ' ']));
        }
        HookOutcome::TimedOut => interpreter.warn(&format!("timed out after {} s", hook.timeout.as_secs_f64())),
        HookOutcome::NotStarted(error) => interpreter.warn(&format!("could not run: {error}")),
        HookOutcome::Unkillable(survivors) => interpreter.warn(&format!("was stopped. {survivors}")),
        HookOutcome::Cancelled => {}
    }
}

struct OutputInterpreter<'a> {
    hook: &'a Hook,
    event: &'a HookEvent<'a>,
    result: &'a mut HookResult,
}

impl OutputInterpreter<'_> {
    fn output(&mut self, stdout: &str) {
        // A shell's start-up files may print something before the answer.
        let answer = serde_json::from_str::<JsonObject>(stdout).or_else(|error| {
            let last_line = stdout.lines().next_back().filter(|_| !self.takes_plain_text());
            last_line.and_then(|line| serde_json::from_str(line).ok()).ok_or(error)
        });
        match answer.and_then(|object| serde_json::from_value(object.into())) {
            Ok(answer) => self.answer(answer),
            Err(error) if stdout.starts_with('{') => self.warn(&format!("printed JSON that is not valid: {error}")),
            Err(_) if self.takes_plain_text() => self.result.context.extend(bounded(Some(stdout.to_owned()))),
            Err(_) => {}
        }
    }

    fn takes_plain_text(&self) -> bool {
        matches!(self.hook.event, HookEventName::SessionStart | HookEventName::UserPromptSubmit)
    }

    fn answer(&mut self, answer: HookJsonOutput) {
        let specific = answer.hook_specific_output.unwrap_or_default();
        self.result.warnings.extend(bounded(answer.system_message));
        self.result.context.extend(bounded(specific.additional_context));
        if answer.should_continue == Some(false) {
            let reason = bounded(answer.stop_reason).unwrap_or_else(|| format!("{} ended the turn", self.name()));
            self.result.halt.get_or_insert(reason);
        }
        if let (HookEvent::BeforeTool(call), Some(input)) = (self.event, specific.updated_input) {
            self.result.arguments = Some(arguments::ours(&call.name, input));
        }
        let reason = specific.permission_decision_reason.or(answer.reason);
        for decision in [specific.permission_decision, answer.decision].into_iter().flatten() {
            match (decision.to_lowercase().as_str(), self.result.consent) {
                ("deny" | "block", _) => return self.block(reason),
                ("ask", _) => self.result.consent = Consent::MustAsk,
                ("allow" | "approve", Consent::AsRuled) => self.result.consent = Consent::Given,
                ("allow" | "approve" | "", _) => {}
                _ => self.warn(&format!("gave the unknown decision `{}`", text::one_line(&decision, 40))),
            }
        }
    }

    fn block(&mut self, reason: Option<String>) {
        let reason = bounded(reason).unwrap_or_else(|| format!("{} objected, and gave no reason", self.name()));
        match self.hook.event {
            HookEventName::PreToolUse
            | HookEventName::UserPromptSubmit
            | HookEventName::Stop
            | HookEventName::SubagentStop => {
                let reasons: Vec<_> = self.result.block.take().into_iter().chain([reason]).collect();
                self.result.block = Some(reasons.join("\n"));
            }
            // The call has run, so all that is left is to tell the model.
            HookEventName::PostToolUse | HookEventName::PostToolUseFailure => self.result.context.push(reason),
            HookEventName::SessionStart
            | HookEventName::SessionEnd
            | HookEventName::PreCompact
            | HookEventName::Notification => {
                self.warn(&format!("says: {reason}"));
            }
        }
    }

    fn warn(&mut self, what: &str) {
        self.result.warnings.push(format!("{} {what}", self.name()));
    }

    fn name(&self) -> String {
        format!("The {} hook `{}`", self.hook.event.name(), text::one_line(&self.hook.command, 80))
    }
}

fn bounded(text: Option<String>) -> Option<String> {
    text.map(|text| text::cut_middle(text.trim(), MAX_TEXT_BYTES)).filter(|text| !text.is_empty())
}
