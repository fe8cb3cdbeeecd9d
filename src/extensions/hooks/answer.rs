//! This module interprets a hook's exit code and output, and adds them to the result of all hooks for the event.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::arguments;
use super::event::HookEventName;
use super::run::HookOutcome;
use super::settings::Hook;
use crate::agent::plugin::{HookEvent, HookResult};
use crate::tools::Consent;
use crate::util::json::JsonObject;
use crate::util::text;
use crate::workspace::process::ProcessExit;

const BLOCKING_EXIT_CODE: i32 = 2;
/// This limits the text that one hook gives the model or the user.
const MAX_TEXT_BYTES: usize = 16 * 1024;
/// This limits the text with which a hook replaces a tool's output.
const MAX_OUTPUT_BYTES: usize = 64 * 1024;

/// Adds one hook's outcome to the result. If hooks disagree, blocking wins over asking, and asking over allowing.
pub fn apply_outcome(hook: &Hook, outcome: &HookOutcome, event: &HookEvent, result: &mut HookResult) {
    let mut interpreter = OutputInterpreter { hook, event, result };
    match outcome {
        HookOutcome::Exited { exit: ProcessExit::Code(0), stdout, .. } => interpreter.output(stdout.trim()),
        HookOutcome::Exited { exit: ProcessExit::Code(BLOCKING_EXIT_CODE), stdout, stderr } => {
            interpreter.block(Some(if stderr.trim().is_empty() { stdout } else { stderr }.clone()));
        }
        HookOutcome::Exited { exit, stderr, .. } => {
            let message = text::one_line(text::tail(stderr, 400), 400);
            interpreter.warn(format!("failed ({exit}): {message}").trim_end_matches([':', ' ']));
        }
        HookOutcome::TimedOut => interpreter.warn(&format!("timed out after {} s", hook.timeout.as_secs_f64())),
        HookOutcome::NotStarted(error) => interpreter.warn(&format!("could not run: {error}")),
        HookOutcome::Unkillable(survivors) => interpreter.warn(&format!("was stopped. {survivors}")),
        HookOutcome::Cancelled => {}
    }
}

pub fn replaces_output(hook: &Hook, outcome: &HookOutcome, event: &HookEvent) -> bool {
    let mut alone = HookResult::default();
    apply_outcome(hook, outcome, event, &mut alone);
    alone.output.is_some()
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
        match answer {
            Ok(answer) => self.answer(answer),
            Err(error) if stdout.starts_with('{') => self.warn(&format!("printed JSON that is not valid: {error}")),
            Err(_) if self.takes_plain_text() => self.result.context.extend(bounded(Some(stdout.to_owned()))),
            Err(_) => {}
        }
    }

    fn takes_plain_text(&self) -> bool {
        matches!(self.hook.event, HookEventName::SessionStart | HookEventName::UserPromptSubmit)
    }

    /// Reads one key of an answer. A bad value is named, and the other keys still count: one may be a refusal.
    fn take<T: DeserializeOwned>(&mut self, answer: &mut JsonObject, key: &str) -> Option<T> {
        let value = serde_json::from_value(answer.shift_remove(key)?);
        value.map_err(|error| self.warn(&format!("gave a bad `{key}`: {error}"))).ok()?
    }

    fn answer(&mut self, mut answer: JsonObject) {
        let answer = &mut answer;
        let specific = &mut self.take::<JsonObject>(answer, "hookSpecificOutput").unwrap_or_default();
        let (message, context) = (self.take(answer, "systemMessage"), self.take(specific, "additionalContext"));
        self.result.warnings.extend(bounded(message));
        self.result.context.extend(bounded(context));
        if self.take(answer, "continue") == Some(false) {
            let reason = bounded(self.take(answer, "stopReason"));
            let reason = reason.unwrap_or_else(|| format!("{} ended the turn", self.name()));
            self.result.halt.get_or_insert(reason);
        }
        if let (HookEvent::BeforeTool(call), Some(input)) = (self.event, self.take(specific, "updatedInput")) {
            self.result.arguments = Some(arguments::ours(&call.name, input));
        }
        let output = self.take(specific, "updatedToolOutput").or_else(|| self.take(specific, "updatedMCPToolOutput"));
        if let (HookEvent::AfterTool(..), Some(output)) = (self.event, output) {
            self.result.output = Some(text::cut_middle(&output_text(output), MAX_OUTPUT_BYTES));
        }
        let reason = self.take(specific, "permissionDecisionReason").or_else(|| self.take(answer, "reason"));
        let decisions: [Option<String>; 2] = [self.take(specific, "permissionDecision"), self.take(answer, "decision")];
        for decision in decisions.into_iter().flatten() {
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

/// A new output is text, or has the form of the `tool_response` that the hook got, or of an MCP result.
fn output_text(output: Value) -> String {
    let parts = match output {
        Value::String(text) => return text,
        Value::Array(blocks) => blocks,
        Value::Object(object) => {
            let keys = ["stdout", "stderr", "output", "text", "content", "file"];
            let parts: Vec<_> = keys.iter().filter_map(|key| object.get(*key).cloned()).collect();
            if parts.is_empty() { vec![Value::Object(object).to_string().into()] } else { parts }
        }
        other => return other.to_string(),
    };
    parts.into_iter().map(output_text).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

fn bounded(text: Option<String>) -> Option<String> {
    text.map(|text| text::cut_middle(text.trim(), MAX_TEXT_BYTES)).filter(|text| !text.is_empty())
}
