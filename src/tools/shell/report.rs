//! A command's result in words. Ours go in brackets, on lines after the command's own output.

use super::running::CommandOutcome;
use crate::protocol::ToolStatus;
use crate::session::conversation::ToolResult;

pub fn of(outcome: CommandOutcome, output: String) -> ToolResult {
    let mut result = ToolResult::done(output);
    match outcome {
        CommandOutcome::Exited(exit) | CommandOutcome::LeftBehind(exit) if exit.success() => {}
        CommandOutcome::Exited(exit) | CommandOutcome::LeftBehind(exit) => {
            result.status = ToolStatus::Failed;
            note(&mut result, &exit.to_string());
        }
        CommandOutcome::TimedOut(limit) => {
            result.status = ToolStatus::Failed;
            note(&mut result, &format!("timed out after {} s and was killed", limit.as_secs_f64()));
            advise(&mut result, "if it needs longer, raise `timeout` or set `background`");
        }
        CommandOutcome::Cancelled => {
            result.status = ToolStatus::Interrupted;
            advise(&mut result, "interrupted by the user and killed; it may have done part of its work");
        }
    }
    result
}

/// For the model, and for the user too unless it follows advice.
pub fn note(result: &mut ToolResult, text: &str) {
    if !result.text.is_empty() && !result.text.ends_with('\n') {
        result.text.push('\n');
    }
    result.text += &format!("[{text}]");
}

/// For the model only.
pub fn advise(result: &mut ToolResult, text: &str) {
    result.view = Some(result.shown());
    note(result, text);
}
