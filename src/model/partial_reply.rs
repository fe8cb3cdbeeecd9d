//! This module collects a reply while it streams, for every dialect, and makes it valid as history.

use std::collections::HashSet;

use serde::de::IgnoredAny;

use super::error::RequestError;
use super::request::{Completion, ReplyEnding, ReplyProgress};
use super::think_tags::ThinkTagSplitter;
use crate::protocol::Usage;
use crate::session::conversation::{Block, Body, CallId, Conversation, Entry, Json, Reply, ToolCall};
use crate::util::text::head;
use crate::util::text::one_line;

/// The listener hears of a call each time its arguments have grown by this much.
const CALL_PROGRESS_BYTES: usize = 256;

const MAX_REFUSAL_CHARS: usize = 1000;
const MAX_REPLY_BYTES: usize = 8 << 20;
const MAX_BLOCKS: usize = 2000;

/// This is the part of a reply that has arrived so far.
#[derive(Default)]
pub struct PartialReply {
    pub usage: Usage,
    /// In US dollars.
    pub reported_cost: Option<f64>,
    /// The thinking blocks hold notes for the user, which are passed on whole and not as reasoning.
    pub reasoning_is_notes: bool,
    /// Set once the server has said why the reply ended.
    pub finish_reason: Option<FinishReason>,
    blocks: Vec<Block>,
    bytes: usize,
    /// These are the deltas that have not yet been passed to the listener.
    deltas: Vec<ReplyProgress>,
    think_tags: ThinkTagSplitter,
    /// The explanation that came with a refusal.
    refusal: String,
}

/// This is why the server ended a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FinishReason {
    Finished,
    /// The server says "finished" at the output cap too, so only the reply itself shows whether it was cut off.
    MaybeCutOff,
    CutOff,
    WindowFull,
    Filtered,
    Refused,
    /// Holds the provider's word for why it gave up.
    Broken(&'static str),
}

/// This identifies a block of a [`PartialReply`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockIndex(usize);

impl PartialReply {
    pub fn open_text(&mut self) -> BlockIndex {
        self.open(Body::Text(String::new()))
    }

    pub fn open_reasoning(&mut self) -> BlockIndex {
        self.open(Body::Reasoning(String::new()))
    }

    pub fn open_call(&mut self, id: String, name: String) -> BlockIndex {
        self.bytes += id.len() + name.len();
        self.open(Body::Call(ToolCall { id: CallId(id), name, arguments: String::new() }))
    }

    fn open(&mut self, body: Body) -> BlockIndex {
        self.blocks.push(body.into());
        BlockIndex(self.blocks.len() - 1)
    }

    /// Adds to a block's text, or to a call's arguments.
    pub fn append(&mut self, block: BlockIndex, more: &str) {
        if more.is_empty() {
            return;
        }
        self.bytes += more.len();
        let body = &mut self.blocks[block.0].body;
        match (&*body, self.deltas.last_mut()) {
            (Body::Reasoning(_), _) if self.reasoning_is_notes => {}
            (Body::Text(_), Some(ReplyProgress::Text(last)))
            | (Body::Reasoning(_), Some(ReplyProgress::Reasoning(last))) => {
                last.push_str(more);
            }
            (Body::Text(_), _) => self.deltas.push(ReplyProgress::Text(more.to_owned())),
            (Body::Reasoning(_), _) => self.deltas.push(ReplyProgress::Reasoning(more.to_owned())),
            (Body::Call(call), _) => {
                let bytes = call.arguments.len() + more.len();
                if bytes / CALL_PROGRESS_BYTES > call.arguments.len() / CALL_PROGRESS_BYTES {
                    let start = [&call.arguments, more].map(|text| head(text, CALL_PROGRESS_BYTES)).concat();
                    self.deltas.pop_if(|last| matches!(last, ReplyProgress::Call { .. }));
                    self.deltas.push(ReplyProgress::Call { tool: call.name.clone(), start, bytes });
                }
            }
        }
        content(body).push_str(more);
    }

    /// Marks the end of a block.
    pub fn close(&mut self, block: BlockIndex) {
        if let Body::Reasoning(note) = &self.blocks[block.0].body
            && self.reasoning_is_notes
            && !note.trim().is_empty()
        {
            self.deltas.push(ReplyProgress::Note(note.trim().to_owned()));
        }
    }

    /// Sets a block's final content. Only the part that earlier deltas did not bring becomes a new delta.
    pub fn set_content(&mut self, block: BlockIndex, whole: &str) {
        let body = &mut self.blocks[block.0].body;
        match (whole.strip_prefix(content(body).as_str()), body) {
            (Some(rest), _) => self.append(block, rest),
            (None, Body::Call(call)) if !whole.is_empty() => call.arguments = whole.to_owned(),
            (None, _) => {}
        }
    }

    pub fn call(&mut self, block: BlockIndex) -> Option<&mut ToolCall> {
        match &mut self.blocks[block.0].body {
            Body::Call(call) => Some(call),
            _ => None,
        }
    }

    pub fn set_opaque(&mut self, block: BlockIndex, opaque: Json) {
        self.bytes += opaque.0.len();
        self.blocks[block.0].opaque = Some(opaque);
    }

    /// Adds to the explanation of a refusal. A reply that has one is refused, whatever its finish reason.
    pub fn add_refusal(&mut self, more: &str) {
        self.bytes += more.len();
        self.refusal += more;
    }

    pub fn has_begun(&self) -> bool {
        self.bytes > 0
    }

    pub fn is_thinking(&self) -> bool {
        matches!(self.blocks.last(), Some(Block { body: Body::Reasoning(_), .. }))
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn has_deltas(&self) -> bool {
        !self.deltas.is_empty()
    }

    pub fn take_deltas(&mut self) -> Vec<ReplyProgress> {
        let mut pieces = Vec::new();
        let mut split = |pieces: &mut Vec<_>, text: &str, is_last| {
            let (reasoning, answer) = self.think_tags.split(text, is_last);
            pieces.extend((!reasoning.is_empty()).then_some(ReplyProgress::Reasoning(reasoning)));
            pieces.extend((!answer.is_empty()).then_some(ReplyProgress::Text(answer)));
        };
        for delta in self.deltas.drain(..) {
            match delta {
                ReplyProgress::Text(text) => split(&mut pieces, &text, false),
                other => pieces.push(other),
            }
        }
        if self.finish_reason.is_some() {
            split(&mut pieces, "", true);
        }
        pieces
    }

    pub fn check_size(&self) -> Result<(), RequestError> {
        if self.bytes > MAX_REPLY_BYTES {
            return Err(RequestError::TooLarge(format!("{} MiB a reply", MAX_REPLY_BYTES >> 20)));
        }
        if self.blocks.len() > MAX_BLOCKS {
            return Err(RequestError::TooLarge(format!("{MAX_BLOCKS} calls and other parts a reply")));
        }
        Ok(())
    }

    /// Finishes the reply, dropping empty blocks and incomplete calls so that it can be appended to `conversation`.
    pub fn complete(self, conversation: &Conversation, output_cap: Option<u64>) -> Completion {
        let ending = self.ending(output_cap);
        let Self { usage, reported_cost, mut blocks, .. } = self;
        separate_think_tags(&mut blocks);
        let stopped_early = ending != ReplyEnding::Whole;
        blocks.retain(|block| match &block.body {
            Body::Call(call) if stopped_early => serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok(),
            Body::Call(call) => !(call.name.is_empty() && call.arguments.is_empty()),
            Body::Text(text) => !text.is_empty(),
            Body::Reasoning(text) => !text.is_empty() || block.opaque.is_some(),
        });
        repair_calls(&mut blocks, conversation);
        Completion { reply: Reply { blocks }, usage, cost: reported_cost, ending }
    }

    fn ending(&self, output_cap: Option<u64>) -> ReplyEnding {
        let explanation = one_line(&self.refusal, MAX_REFUSAL_CHARS);
        match self.finish_reason {
            _ if !explanation.is_empty() => ReplyEnding::Refused(format!("The model refused: {explanation}")),
            Some(FinishReason::Refused) => ReplyEnding::Refused("The model refused, and gave no reason.".into()),
            Some(FinishReason::Filtered) => {
                ReplyEnding::Refused("The provider's content filter stopped this reply.".into())
            }
            Some(FinishReason::Broken(cause)) => ReplyEnding::Broken(cause),
            Some(FinishReason::WindowFull) => ReplyEnding::WindowFull,
            Some(FinishReason::CutOff) => ReplyEnding::CutOff,
            Some(FinishReason::MaybeCutOff)
                if output_cap.is_some_and(|cap| self.usage.output >= cap) || ends_in_partial_call(&self.blocks) =>
            {
                ReplyEnding::CutOff
            }
            Some(FinishReason::MaybeCutOff | FinishReason::Finished) | None => ReplyEnding::Whole,
        }
    }
}

/// Moves a leading `<think>…</think>` of the first text into a reasoning block of its own.
fn separate_think_tags(blocks: &mut Vec<Block>) {
    let is_text = |block: &Block| matches!(&block.body, Body::Text(text) if !text.trim().is_empty());
    let Some(first) = blocks.iter().position(is_text) else { return };
    let text = content(&mut blocks[first].body);
    let reasoning;
    (reasoning, *text) = ThinkTagSplitter::default().split(text, true);
    blocks.insert(first, Body::Reasoning(reasoning).into());
}

fn content(body: &mut Body) -> &mut String {
    match body {
        Body::Text(text) | Body::Reasoning(text) => text,
        Body::Call(call) => &mut call.arguments,
    }
}

fn ends_in_partial_call(blocks: &[Block]) -> bool {
    let Some(Block { body: Body::Call(call), .. }) = blocks.last() else { return false };
    !call.arguments.is_empty() && serde_json::from_str::<IgnoredAny>(&call.arguments).is_err_and(|error| error.is_eof())
}

/// Gives each call a unique id and JSON arguments. Some servers send no ids or repeat them, and others refuse such a
/// history.
fn repair_calls(blocks: &mut [Block], conversation: &Conversation) {
    let earlier = conversation.entries().iter().filter_map(|entry| match &**entry {
        Entry::Exchange(exchange) => Some(exchange.reply().calls()),
        Entry::User(_) => None,
    });
    let mut taken = HashSet::new();
    for block in blocks {
        let Body::Call(call) = &mut block.body else { continue };
        if call.id.0.is_empty()
            || !taken.insert(call.id.clone())
            || earlier.clone().flatten().any(|old| old.id == call.id)
        {
            call.id = CallId(std::iter::repeat_with(fastrand::alphanumeric).take(9).collect());
        }
        if call.arguments.trim().is_empty() {
            call.arguments = "{}".into();
        }
    }
}
