//! Asks the user about a protected path that a command has made, once it is out of harm's way.

use std::path::Path;

use super::report;
use crate::conversation::ToolResult;
use crate::disk::blocking;
use crate::guard::{Planted, Watch};
use crate::tools::{Approval, Approved, Context};

pub async fn review(watch: Watch, result: &mut ToolResult, context: &Context) {
    for planted in blocking(move || watch.set_aside()).await {
        if let Some(outcome) = settle(planted, context).await {
            context.host.warn(&outcome);
            report::advise(result, &outcome);
        }
    }
}

/// What became of it, unless the user keeps it.
async fn settle(planted: Planted, context: &Context) -> Option<String> {
    let name = |path: &Path| path.strip_prefix(&context.paths.cwd).unwrap_or(path).display().to_string();
    let made = format!("{} appeared during the command, and can run programs outside the sandbox", name(&planted.path));
    let aside = match &planted.aside {
        Ok(aside) => name(aside),
        Err(error) => return Some(format!("{made}. It could not be set aside ({error}), so it needs checking.")),
    };
    let text = format!("{made}. It is set aside as {aside}. Put it back?");
    let question = Approval { text, diff: None, always: None, command: None };
    if context.cancel.is_cancelled() || !matches!(context.host.approve(question).await, Approved::Once) {
        return Some(format!("{made}. That was not approved, so it is set aside as {aside}."));
    }
    let error = blocking(move || planted.put_back()).await.err()?;
    Some(format!("{aside} could not be put back: {error}."))
}
