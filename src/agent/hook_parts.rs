//! This module fires the hooks of a tool call once for each of its parts, and combines what they decide.

use tokio_util::sync::CancellationToken;

use super::plugin::{HookContext, HookEvent, HookResult, Hooks};
use crate::session::conversation::{ToolCall, ToolResult};
use crate::tools::{Consent, parts};

const CANNOT_REWRITE: &str = "A hook rewrote part of this call in a way that one call can't express. Make each change \
    in a call of its own.";

pub async fn fire(
    hooks: &dyn Hooks,
    event: HookEvent<'_>,
    context: &HookContext<'_>,
    cancel: &CancellationToken,
) -> HookResult {
    let (call, result) = match event {
        HookEvent::BeforeTool(call) => (call, None),
        HookEvent::AfterTool(call, result) => (call, Some(result)),
        _ => return hooks.fire(event, context, cancel).await,
    };
    let Some(mut split) = parts::split(call) else { return hooks.fire(event, context, cancel).await };
    let (mut combined, mut is_rewritten) = (None, false);
    let mut result = result.cloned();
    for part in &mut split {
        let event = result.as_ref().map_or(HookEvent::BeforeTool(part), |result| HookEvent::AfterTool(part, result));
        let mut decided = hooks.fire(event, context, cancel).await;
        // The next part's hooks work on the new output, so that they don't bring back what was taken out.
        if let Some((result, output)) = result.as_mut().zip(decided.output.as_ref()) {
            result.text.clone_from(output);
        }
        if let Some(arguments) = decided.arguments.take() {
            (*part, is_rewritten) = (ToolCall { arguments, ..part.clone() }, true);
        }
        combined = Some(match combined {
            Some(earlier) => combine(earlier, decided),
            None => decided,
        });
    }
    let mut combined = combined.unwrap_or_default();
    if is_rewritten {
        combined.arguments = parts::join(call, &split);
        combined.block = combined.block.or_else(|| combined.arguments.is_none().then(|| CANNOT_REWRITE.into()));
    }
    combined
}

/// Whether any hook gets the result of the call, and may replace its output.
pub fn is_reviewed(hooks: &dyn Hooks, call: &ToolCall, result: &ToolResult, context: &HookContext<'_>) -> bool {
    let parts = parts::split(call).unwrap_or_else(|| vec![call.clone()]);
    parts.iter().any(|part| hooks.waits_for(&HookEvent::AfterTool(part, result), context))
}

/// One part is enough to block the call or to ask about it, but only all of them together allow it.
fn combine(mut all: HookResult, next: HookResult) -> HookResult {
    all.block = all.block.or(next.block);
    all.halt = all.halt.or(next.halt);
    all.output = next.output.or(all.output);
    all.consent = match (all.consent, next.consent) {
        (Consent::MustAsk, _) | (_, Consent::MustAsk) => Consent::MustAsk,
        (Consent::Given, Consent::Given) => Consent::Given,
        _ => Consent::AsRuled,
    };
    for (texts, more) in [(&mut all.context, next.context), (&mut all.warnings, next.warnings)] {
        let new: Vec<_> = more.into_iter().filter(|text| !texts.contains(text)).collect();
        texts.extend(new);
    }
    all
}
