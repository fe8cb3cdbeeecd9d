//! A reply while it arrives. Every dialect builds one, and it is made safe to keep in one place.

use std::collections::HashSet;

use serde::de::IgnoredAny;

use super::error::Fault;
use super::{Completion, Progress};
use crate::conversation::{Block, Body, CallId, Conversation, Entry, Json, Reply, ToolCall};
use crate::protocol::Usage;

const MAX_REPLY_BYTES: usize = 8 << 20;
const MAX_BLOCKS: usize = 2000;

#[derive(Default)]
pub struct Draft {
    pub usage: Usage,
    /// Set once the server has said why the reply ended.
    pub ending: Option<Ending>,
    blocks: Vec<Block>,
    bytes: usize,
    /// What the listener has yet to hear.
    news: Vec<Progress>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Finished,
    /// The server says "finished" at the output cap too, so only the reply itself can tell.
    Unsure,
    CutOff,
    Filtered,
}

/// A block of a [`Draft`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place(usize);

impl Draft {
    pub fn open_text(&mut self) -> Place {
        self.open(Body::Text(String::new()))
    }

    pub fn open_reasoning(&mut self) -> Place {
        self.open(Body::Reasoning(String::new()))
    }

    pub fn open_call(&mut self, id: String, name: String) -> Place {
        self.bytes += id.len() + name.len();
        self.open(Body::Call(ToolCall { id: CallId(id), name, arguments: String::new() }))
    }

    fn open(&mut self, body: Body) -> Place {
        self.blocks.push(body.into());
        Place(self.blocks.len() - 1)
    }

    /// Adds to a block's text, or to a call's arguments.
    pub fn append(&mut self, place: Place, more: &str) {
        if more.is_empty() {
            return;
        }
        self.bytes += more.len();
        let body = &mut self.blocks[place.0].body;
        match (&*body, self.news.last_mut()) {
            (Body::Text(_), Some(Progress::Text(news))) | (Body::Reasoning(_), Some(Progress::Reasoning(news))) => {
                news.push_str(more);
            }
            (Body::Text(_), _) => self.news.push(Progress::Text(more.to_owned())),
            (Body::Reasoning(_), _) => self.news.push(Progress::Reasoning(more.to_owned())),
            (Body::Call(_), _) => {}
        }
        content(body).push_str(more);
    }

    /// Takes a block's whole content, of which deltas may have brought some or all.
    pub fn settle(&mut self, place: Place, whole: &str) {
        let body = &mut self.blocks[place.0].body;
        match (whole.strip_prefix(content(body).as_str()), body) {
            (Some(rest), _) => self.append(place, rest),
            (None, Body::Call(call)) if !whole.is_empty() => call.arguments = whole.to_owned(),
            (None, _) => {}
        }
    }

    pub fn call(&mut self, place: Place) -> Option<&mut ToolCall> {
        match &mut self.blocks[place.0].body {
            Body::Call(call) => Some(call),
            _ => None,
        }
    }

    pub fn set_opaque(&mut self, place: Place, opaque: Json) {
        self.bytes += opaque.0.len();
        self.blocks[place.0].opaque = Some(opaque);
    }

    pub fn has_begun(&self) -> bool {
        self.bytes > 0
    }

    pub fn has_news(&self) -> bool {
        !self.news.is_empty()
    }

    pub fn take_news(&mut self) -> Vec<Progress> {
        std::mem::take(&mut self.news)
    }

    pub fn check_size(&self) -> Result<(), Fault> {
        if self.bytes > MAX_REPLY_BYTES {
            return Err(Fault::TooLarge(format!("{} MiB a reply", MAX_REPLY_BYTES >> 20)));
        }
        if self.blocks.len() > MAX_BLOCKS {
            return Err(Fault::TooLarge(format!("{MAX_BLOCKS} calls and other parts a reply")));
        }
        Ok(())
    }

    /// The reply as it can follow `conversation`.
    pub fn complete(self, conversation: &Conversation, output_cap: Option<u64>) -> Completion {
        let Self { usage, ending, mut blocks, .. } = self;
        let cut_off = match ending {
            Some(Ending::CutOff) => true,
            Some(Ending::Unsure) => output_cap.is_some_and(|cap| usage.output >= cap) || ends_in_half_a_call(&blocks),
            _ => false,
        };
        let stopped_early = cut_off || ending == Some(Ending::Filtered);
        blocks.retain(|block| match &block.body {
            Body::Call(call) if stopped_early => serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok(),
            Body::Call(call) => !(call.name.is_empty() && call.arguments.is_empty()),
            Body::Text(text) => !text.is_empty(),
            Body::Reasoning(text) => !text.is_empty() || block.opaque.is_some(),
        });
        mend_calls(&mut blocks, conversation);
        Completion { reply: Reply { blocks }, usage, cut_off }
    }
}

fn content(body: &mut Body) -> &mut String {
    match body {
        Body::Text(text) | Body::Reasoning(text) => text,
        Body::Call(call) => &mut call.arguments,
    }
}

fn ends_in_half_a_call(blocks: &[Block]) -> bool {
    let Some(Block { body: Body::Call(call), .. }) = blocks.last() else { return false };
    !call.arguments.is_empty() && serde_json::from_str::<IgnoredAny>(&call.arguments).is_err_and(|error| error.is_eof())
}

/// Some servers give no ids, or the same ones in every reply, and others refuse a history like that.
fn mend_calls(blocks: &mut [Block], conversation: &Conversation) {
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
