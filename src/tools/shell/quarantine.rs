//! Asks the user about each protected path that a command has made, after it has been moved aside.

use std::path::Path;

use super::report;
use crate::protocol::{ApprovalRequest, ApprovalSubject, Decision};
use crate::session::conversation::ToolResult;
use crate::tools::ToolContext;
use crate::util::disk::blocking;
use crate::workspace::sandbox::{ProtectedPathWatch, QuarantinedPath};

pub async fn review(watch: ProtectedPathWatch, result: &mut ToolResult, context: &ToolContext) {
    for path in blocking(move || watch.set_aside()).await {
        if let Some(outcome) = offer_to_restore(path, context).await {
            context.host.warn(&outcome);
            report::advise(result, &outcome);
        }
    }
}

/// Returns a sentence on what became of the path, or `None` if the user had it put back.
async fn offer_to_restore(found: QuarantinedPath, context: &ToolContext) -> Option<String> {
    const REASON: &str = "appeared during the command, and can run programs outside the sandbox";
    let name = |path: &Path| path.strip_prefix(&context.workspace.paths.cwd).unwrap_or(path).display().to_string();
    let path = name(&found.path);
    let aside = match &found.aside {
        Ok(aside) => name(aside),
        Err(error) => {
            return Some(format!("{path} {REASON}. It could not be set aside ({error}), so it needs checking."));
        }
    };
    let subject = ApprovalSubject::Restore { path: path.clone(), quarantine: aside.clone() };
    let request = ApprovalRequest { subject, reason: REASON.into(), always: None };
    if context.cancel.is_cancelled() || context.host.approve(request).await != Ok(Decision::Once) {
        return Some(format!("{path} {REASON}. That was not approved, so it is set aside as {aside}."));
    }
    let error = blocking(move || found.put_back()).await.err()?;
    Some(format!("{aside} could not be put back: {error}."))
}
