//! Runs the tool calls of one reply, and notices a model that keeps repeating itself.

use std::hash::{DefaultHasher, Hash, Hasher};

use futures_util::future::join_all;

use super::endings::CUT_OFF_NOTE;
use super::plugin::HookEvent;
use super::run::halted;
use super::toolbox::RoundTools;
use super::{CANCELLED, Run, RunReport, Step};
use crate::model::{Completion, ReplyEnding};
use crate::protocol::{Outcome, ToolStatus};
use crate::session::conversation::{Change, Remark, ToolCall, ToolResult};
use crate::tools::{ToolError, standardize};

const MAX_SIDE_BY_SIDE: usize = 8;
const REPEATS_TO_WARN: u32 = 3;
const REPEATS_TO_STOP: u32 = 6;

/// Counts how often in a row the same calls have had the same results.
#[derive(Default)]
pub(super) struct RepeatedCalls {
    fingerprint: u64,
    length: u32,
}

impl Run {
    pub(super) async fn run_calls(&mut self, completion: &Completion, tools: &RoundTools) -> Step {
        let calls: Vec<_> = completion.reply.calls().enumerate().collect();
        let only_reads = |(_, call): &(usize, &ToolCall)| tools.find(&call.name).is_ok_and(|tool| tool.only_reads());
        let groups =
            calls.chunk_by(|a, b| only_reads(a) && only_reads(b)).flat_map(|group| group.chunks(MAX_SIDE_BY_SIDE));
        let mut results = Vec::new();
        for group in groups.collect::<Vec<_>>() {
            self.unless_cancelled(self.link().request(RunReport::BeforeTool)).await?.ok_or(CANCELLED)?;
            for result in join_all(group.iter().map(|(index, call)| self.run_call(*index, call, tools))).await {
                results.push(result?);
            }
        }
        if self.context.cancel.is_cancelled() {
            return Err(CANCELLED);
        }
        if completion.ending == ReplyEnding::CutOff {
            self.link().note(CUT_OFF_NOTE);
        }
        (self.has_run_tools, self.was_empty) = (true, false);
        self.was_refused = results.iter().any(|result| result.status == ToolStatus::Refused);
        self.notice_repeats(completion.reply.calls().zip(&results))
    }

    async fn run_call(&self, index: usize, call: &ToolCall, tools: &RoundTools) -> Step<ToolResult> {
        self.link().report(RunReport::CallStarted(index));
        let call = &standardize(call);
        let before = self.run_hooks(HookEvent::BeforeTool(call)).await?;
        let call = ToolCall { arguments: before.arguments.unwrap_or_else(|| call.arguments.clone()), ..call.clone() };
        let context = self.context.for_call(index, before.consent);
        self.context.learn_secrets().await;
        let tool = tools.find(&call.name).and_then(|tool| self.context.refuse_masks(tool, &call.arguments));
        let attempt = match (&before.block, tool) {
            (Some(_), _) => Err(ToolError::Refused("A hook refused this.".into())),
            (None, Err(error)) => Err(error),
            (None, Ok(tool)) => crate::tools::run(tool, &call.arguments, &context).await,
        };
        let mut result = attempt.unwrap_or_else(ToolResult::from);
        self.context.mask(&mut result);
        result.remarks.extend(before.block.map(Remark::HookRefusal));
        if self.context.hooks.is_some() {
            // A crash during a slow hook must not lose what the tool did.
            self.link().record(Change::Provisional { index, result: result.clone() });
        }
        let after = self.context.fire(HookEvent::AfterTool(&call, &result), &self.context.cancel).await;
        let feedback = before.context.into_iter().chain(after.block).chain(after.context);
        result.remarks.extend(feedback.map(Remark::HookFeedback));
        self.link().record(Change::Result { index, result: result.clone() });
        after.halt.map_or(Ok(result), |reason| Err(halted(&reason)))
    }

    fn notice_repeats<'a>(&mut self, batch: impl Iterator<Item = (&'a ToolCall, &'a ToolResult)>) -> Step {
        let mut hasher = DefaultHasher::new();
        batch.for_each(|(call, result)| (&call.name, &call.arguments, &result.text).hash(&mut hasher));
        let fingerprint = hasher.finish();
        let length = if fingerprint == self.repeated_calls.fingerprint { self.repeated_calls.length + 1 } else { 1 };
        self.repeated_calls = RepeatedCalls { fingerprint, length };
        if length >= REPEATS_TO_WARN {
            self.link().note(format!(
                "You have made the same call {length} times in a row, with the same result. Repeating it will not \
                 help: do something else, or tell the user what is in the way."
            ));
        }
        if length >= REPEATS_TO_STOP {
            return Err(Outcome::Limited(format!(
                "Stopped: the model repeated the same call {length} times, with the same result."
            )));
        }
        Ok(())
    }
}
