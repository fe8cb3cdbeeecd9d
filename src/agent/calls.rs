//! Runs the calls of one reply, and notices a model that goes round in circles.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use futures_util::future::join_all;

use super::host::CallHost;
use super::input::CUT_OFF_NOTE;
use super::plugin::Moment;
use super::run::halted;
use super::toolbox::Tools;
use super::{CANCELLED, Report, Run, Step};
use crate::conversation::{Change, ToolCall, ToolResult};
use crate::model::Completion;
use crate::protocol::{Outcome, ToolStatus};
use crate::tools::{Consent, Context, ToolError, standardize};

const MAX_SIDE_BY_SIDE: usize = 8;
const REPEATS_TO_WARN: u32 = 3;
const REPEATS_TO_STOP: u32 = 6;

/// How often in a row the same calls have had the same results.
#[derive(Default)]
pub(super) struct Streak {
    fingerprint: u64,
    length: u32,
}

impl Run {
    pub(super) async fn run_calls(&mut self, completion: &Completion, tools: &Tools) -> Step {
        let calls: Vec<_> = completion.reply.calls().enumerate().collect();
        let only_reads = |(_, call): &(usize, &ToolCall)| tools.find(&call.name).is_ok_and(|tool| tool.only_reads());
        let groups =
            calls.chunk_by(|a, b| only_reads(a) && only_reads(b)).flat_map(|group| group.chunks(MAX_SIDE_BY_SIDE));
        let mut results = Vec::new();
        for group in groups.collect::<Vec<_>>() {
            self.unless_cancelled(self.link().request(Report::Gate)).await?.ok_or(CANCELLED)?;
            for result in join_all(group.iter().map(|(index, call)| self.run_call(*index, call, tools))).await {
                results.push(result?);
            }
        }
        if self.around.cancel.is_cancelled() {
            return Err(CANCELLED);
        }
        if completion.cut_off {
            self.link().note(CUT_OFF_NOTE);
        }
        self.was_refused = results.iter().any(|result| result.status == ToolStatus::Refused);
        self.notice_repeats(completion.reply.calls().zip(&results))
    }

    async fn run_call(&self, index: usize, call: &ToolCall, tools: &Tools) -> Step<ToolResult> {
        self.link().report(Report::CallStarted(index));
        let call = &ToolCall { arguments: standardize(&call.name, &call.arguments), ..call.clone() };
        let before = self.consult(Moment::BeforeTool(call)).await?;
        let call = ToolCall { arguments: before.arguments.unwrap_or_else(|| call.arguments.clone()), ..call.clone() };
        let attempt = match (before.block, tools.find(&call.name)) {
            (Some(reason), _) => Err(ToolError::Refused(format!("A hook refused this: {reason}"))),
            (None, Err(unknown)) => Err(unknown),
            (None, Ok(tool)) => tool.run(&call.arguments, &self.context(index, before.consent)).await,
        };
        let mut result = attempt.unwrap_or_else(ToolResult::from);
        if self.around.hooks.is_some() {
            // A crash during a slow hook must not lose what the tool did.
            self.link().record(Change::Provisional { index, result: result.clone() });
        }
        let after = self.around.fire(Moment::AfterTool(&call, &result), &self.around.cancel).await;
        for remark in before.context.iter().chain(&after.block).chain(&after.context) {
            result.text += &format!("\n\nA hook of the user's says: {remark}");
        }
        self.link().record(Change::Result { index, result: result.clone() });
        after.halt.map_or(Ok(result), |reason| Err(halted(&reason)))
    }

    pub(super) fn context(&self, index: usize, consent: Consent) -> Context {
        let host = CallHost { index, around: self.around.clone(), changed_files: self.changed_files.clone() };
        Context {
            paths: self.around.paths.clone(),
            guard: self.around.guard.clone(),
            seen: self.around.seen.clone(),
            cancel: self.around.cancel.child_token(),
            host: Arc::new(host),
            consent,
            is_hooked: self.around.hooks.is_some(),
        }
    }

    fn notice_repeats<'a>(&mut self, batch: impl Iterator<Item = (&'a ToolCall, &'a ToolResult)>) -> Step {
        let mut hasher = DefaultHasher::new();
        batch.for_each(|(call, result)| (&call.name, &call.arguments, &result.text).hash(&mut hasher));
        let fingerprint = hasher.finish();
        let length = if fingerprint == self.streak.fingerprint { self.streak.length + 1 } else { 1 };
        self.streak = Streak { fingerprint, length };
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
