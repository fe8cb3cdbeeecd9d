//! Asks the user about each change that a command made to a protected path, after it has been taken back.

use std::path::Path;

use super::report;
use crate::protocol::{ApprovalRequest, ApprovalSubject, Decision};
use crate::session::conversation::ToolResult;
use crate::tools::ToolContext;
use crate::util::disk::blocking;
use crate::util::text::{one_line, some_of};
use crate::workspace::sandbox::{ProtectedPathWatch, QuarantinedPath};

const MAX_SETTING_CHARS: usize = 200;

/// Also brings up what was taken back from a background command since the last review.
pub async fn review(watch: Option<ProtectedPathWatch>, result: &mut ToolResult, context: &ToolContext) {
    let guard = context.workspace.guard.clone();
    let check = move || {
        watch.into_iter().for_each(ProtectedPathWatch::finish);
        guard.quarantine().take_found()
    };
    for found in blocking(check).await {
        if let Some(outcome) = offer_to_restore(found, context).await {
            context.host.warn(&outcome);
            report::advise(result, &outcome);
        }
    }
}

/// Returns a sentence on what became of the change, or `None` if the user approved it.
async fn offer_to_restore(found: QuarantinedPath, context: &ToolContext) -> Option<String> {
    let name = |path: &Path| path.strip_prefix(&context.workspace.paths.cwd).unwrap_or(path).display().to_string();
    let paths = Vec::from_iter(found.moved.iter().map(|(path, _)| name(path)));
    let path = some_of(paths.clone()).unwrap_or_else(|| name(&found.root));
    let aside = some_of(found.moved.iter().filter_map(|(_, aside)| aside.as_deref().map(name)).collect());
    let reason_within = |setting_chars| {
        let event = match &found.settings {
            Some(settings) => {
                let settings: Vec<_> =
                    settings.describe().iter().map(|setting| one_line(setting, setting_chars)).collect();
                format!("changed ({})", settings.join("; "))
            }
            None if found.is_new => "appeared".into(),
            None if aside.is_none() => "went missing".into(),
            None => "changed".into(),
        };
        format!("{event} during the command, and can run programs outside the sandbox")
    };
    let reason = reason_within(MAX_SETTING_CHARS);
    if let Some(error) = &found.error {
        return Some(format!("{path} {reason}. That could not be taken back ({error}), so it needs checking."));
    }
    // A yes covers every path and the whole of each setting, so the question shortens neither.
    let subject = ApprovalSubject::Restore { path: paths.join(", "), quarantine: aside.clone().unwrap_or_default() };
    let request = ApprovalRequest { subject, reason: reason_within(usize::MAX), always: None };
    if context.cancel.is_cancelled() || context.host.approve(request).await != Ok(Decision::Once) {
        let outcome = aside.map_or_else(|| "restored".into(), |aside| format!("set aside as {aside}"));
        return Some(format!("{path} {reason}. That was not approved, so it is {outcome}."));
    }
    let guard = context.workspace.guard.clone();
    let error = blocking(move || guard.quarantine().approve(&found)).await.err()?;
    Some(format!("The change to {path} could not be made again: {error}."))
}
