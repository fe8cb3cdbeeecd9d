//! Runs the tool calls of one reply, and fits their results to the model.

use futures_util::future::join_all;
use tokio::time::Instant;

use super::context_usage::share_of_window;
use super::endings::CUT_OFF_NOTE;
use super::images::fit_images;
use super::plugin::{HookEvent, HookResult};
use super::run::halted;
use super::toolbox::RoundTools;
use super::{CANCELLED, Run, RunReport, Step};
use crate::model::{Completion, ReplyEnding};
use crate::protocol::ToolStatus;
use crate::session::conversation::{Change, Remark, ToolCall, ToolResult};
use crate::tools::{Refusal, ToolError, standardize};
use crate::util::disk::blocking;
use crate::util::text::cut_middle;

const UNREVIEWED: &str = "The call ran. Its output is left out, because a hook that checks it did not finish.";
const MAX_SIDE_BY_SIDE: usize = 8;
/// What the results of one reply may take together, in percent of the window. They must fit beside a summary, or they
/// would be compacted away unseen.
const RESULTS_SHARE: u64 = 33;
const MIN_RESULT_BYTES: usize = 1000;
/// A tool that keeps to its share may still add a line or two, such as where to read on.
const FOOTER_BYTES: usize = 600;

impl Run {
    pub(super) async fn run_calls(&mut self, completion: &Completion, tools: &RoundTools) -> Step {
        let calls: Vec<_> = completion.reply.calls().enumerate().collect();
        let only_reads = |(_, call): &(usize, &ToolCall)| tools.find(&call.name).is_ok_and(|tool| tool.only_reads());
        let groups =
            calls.chunk_by(|a, b| only_reads(a) && only_reads(b)).flat_map(|group| group.chunks(MAX_SIDE_BY_SIDE));
        let mut room = share_of_window(self.unless_cancelled(self.model.window()).await?, RESULTS_SHARE) as usize;
        let (mut results, began) = (Vec::new(), Instant::now());
        for group in groups.collect::<Vec<_>>() {
            self.unless_cancelled(self.link().request(RunReport::BeforeTool)).await?.ok_or(CANCELLED)?;
            let share = (room / (calls.len() - results.len())).max(MIN_RESULT_BYTES);
            for result in join_all(group.iter().map(|(index, call)| self.run_call(*index, call, tools, share))).await {
                let result = result?;
                room = room.saturating_sub(result.text.len());
                results.push(result);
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
        self.notice_repeats(completion.reply.calls().zip(&results), began.elapsed())
    }

    async fn run_call(&self, index: usize, call: &ToolCall, tools: &RoundTools, share: usize) -> Step<ToolResult> {
        self.link().report(RunReport::CallStarted(index));
        let call = &standardize(&tools.with_own_names(call));
        let before = self.run_hooks(HookEvent::BeforeTool(call)).await?;
        let call = ToolCall { arguments: before.arguments.unwrap_or_else(|| call.arguments.clone()), ..call.clone() };
        let (context, refusals) = self.context.for_call(index, before.consent, share);
        self.context.learn_secrets().await;
        let tool = tools.find(&call.name).and_then(|tool| self.context.refuse_masks(tool, &call.arguments));
        let attempt = match (&before.block, tool) {
            (Some(_), _) => Err(ToolError::Refused(Refusal::new("A hook refused this."))),
            (None, Err(error)) => Err(error),
            (None, Ok(tool)) => crate::tools::run(tool, &call.arguments, &context).await,
        };
        let mut result = attempt.unwrap_or_else(ToolResult::from);
        // A command that could not be started has not ended its own.
        context.end_command(result.status).await;
        self.context.mask(&mut result);
        result.remarks.extend(refusals.try_iter().chain(before.block.map(Remark::HookRefusal)));
        let after = self.review(index, &call, &mut result).await;
        if self.context.hooks.is_some() {
            context.adopt_hook_edits().await;
        }
        result = self.fit_result(result, share).await;
        let feedback = before.context.into_iter().chain(after.block).chain(after.context);
        result.remarks.extend(feedback.map(Remark::HookFeedback));
        self.link().record(Change::Result { index, result: result.clone() });
        after.halt.map_or(Ok(result), |reason| Err(halted(&reason)))
    }

    /// Runs the hooks that follow a call. They may replace its output, as one that takes out secrets does.
    async fn review(&self, index: usize, call: &ToolCall, result: &mut ToolResult) -> HookResult {
        let (context, event) = (&self.context, HookEvent::AfterTool(call, result));
        let is_reviewed = context
            .hooks
            .as_deref()
            .is_some_and(|hooks| super::hook_parts::is_reviewed(hooks, call, result, &context.for_hooks()));
        if is_reviewed {
            // After a crash during a slow hook, the model must know that the call ran.
            self.link().record(Change::Provisional { index, result: ToolResult::new(result.status, UNREVIEWED) });
        }
        let mut after = context.fire(event, &context.cancel).await;
        let unreviewed = (is_reviewed && context.cancel.is_cancelled()).then(|| UNREVIEWED.to_owned());
        if let Some(text) = unreviewed.or(after.output.take()) {
            (result.text, result.media) = (text, Vec::new());
        }
        after
    }

    async fn fit_result(&self, mut result: ToolResult, share: usize) -> ToolResult {
        if result.text.len() > share.saturating_add(FOOTER_BYTES) && !result.is_survey() {
            result.text =
                cut_middle(&result.text, share) + "\n[Cut to fit the context window. Ask for less at a time.]";
        }
        if result.media.is_empty() {
            return result;
        }
        let limits = self.model.image_limits();
        blocking(move || fit_images(result, limits)).await
    }
}
