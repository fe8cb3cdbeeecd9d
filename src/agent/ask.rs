//! One request to the model: fitting the conversation to it, and streaming the reply.

use async_trait::async_trait;

use super::toolbox::RoundTools;
use super::{EngineLink, Round, Run, RunReport, Step, prompt};
use crate::model::{Charge, Completion, ModelError, ModelRequest, ReplyListener, ReplyProgress};
use crate::protocol::Event;
use crate::session::conversation::{Body, Change, Conversation, Epoch, PromptOrigin, Reply};
use crate::util::disk::blocking;

impl Run {
    /// `None` means that the conversation had to change first, so the round begins again.
    pub(super) async fn ask_model(&mut self, round: Round, tools: &RoundTools) -> Step<Option<Completion>> {
        if self.compact_if_due(&round).await? {
            return Ok(None);
        }
        let mut conversation = round.conversation;
        self.bring_up_to_date(&mut conversation, tools).await?;
        match self.request_reply(&conversation).await? {
            Ok(completion) => self.take_reply(completion, &conversation).await,
            Err(error) => self.recover(conversation, &error).await,
        }
    }

    /// Sends the conversation, and shows the reply while it streams.
    pub(super) async fn request_reply(&self, conversation: &Conversation) -> Step<Result<Completion, ModelError>> {
        let mut stream = ReplyForwarder { link: self.link(), text: String::new() };
        let request = ModelRequest { conversation, allow_tools: true, cache_key: &self.context.cache_key };
        let answer = self.unless_cancelled(self.model.ask(request, &mut stream)).await;
        self.model.printed_keys().iter().for_each(|key| self.context.workspace.guard.learn_key(key));
        match answer {
            Ok(answer) => Ok(answer),
            Err(cancelled) => {
                // The user has read this much, so the model should know that it said it.
                if !stream.text.trim().is_empty() {
                    self.link().record(Change::Reply(Reply { blocks: vec![Body::Text(stream.text).into()] }));
                }
                Err(cancelled)
            }
        }
    }

    pub(super) fn account(&self, completion: &Completion) {
        self.link().report(RunReport::Used(completion.charge()));
    }

    /// Tells the model what has changed since the last request. A new date or mode is only appended, which keeps
    /// the prompt cache. Another model, folder, tool list or set of instructions starts a new epoch.
    async fn bring_up_to_date(&self, conversation: &mut Conversation, tools: &RoundTools) -> Step {
        let record = |conversation: &mut Conversation, change: Change| {
            self.link().record(change.clone());
            conversation.apply(change);
        };
        let workspace = self.context.workspace.clone();
        let now = blocking(move || prompt::environment(&workspace)).await;
        let (epoch, told) = (conversation.epoch(), conversation.environment().cloned());
        let is_first_request = epoch.model.is_empty();
        let of_servers = self.toolbox.source.as_ref().map(|source| source.instructions(&tools.specs));
        let text = self.instructions.clone() + &tools.skills + &of_servers.unwrap_or_default();
        let instructions = prompt::fingerprint(&text);
        let prompt_holds = (epoch.origin.as_ref())
            .is_some_and(|origin| origin.instructions == instructions && origin.environment.folder == now.folder);
        if !prompt_holds || epoch.model != self.model.name() || epoch.tools != tools.specs {
            self.context.warn_all(tools.losses.clone());
            let system = self.unless_cancelled(prompt::complete(&text, &now, &self.context.workspace)).await?;
            let origin = Some(PromptOrigin { instructions, environment: now.clone() });
            let epoch = Epoch { model: self.model.name().into(), system, tools: tools.specs.clone(), origin };
            record(conversation, Change::Epoch(epoch));
        }
        for note in self.new_path_instructions(conversation).await {
            record(conversation, Change::User(note));
        }
        // Even after a new system prompt, earlier messages may speak of the old environment.
        if !is_first_request && told.as_ref() != Some(&now) {
            record(
                conversation,
                Change::User(prompt::environment_note(told.as_ref(), &now, &self.context.workspace.guard)),
            );
        }
        Ok(())
    }
}

/// The file that a call's unfinished arguments name.
fn named_path(arguments: &str) -> Option<String> {
    let (_, value) = arguments.split_once("path\":")?;
    serde_json::Deserializer::from_str(value).into_iter().next()?.ok()
}

/// Passes a streaming reply on to the engine, and keeps its text in case the request is cancelled.
struct ReplyForwarder<'a> {
    link: &'a EngineLink,
    text: String,
}

#[async_trait]
impl ReplyListener for ReplyForwarder<'_> {
    fn on_estimate(&mut self, charge: Charge) {
        self.link.report(RunReport::Used(charge));
    }

    async fn on_progress(&mut self, progress: ReplyProgress) {
        self.link.emit(match progress {
            ReplyProgress::Text(text) => {
                self.text += &text;
                Event::Text(text)
            }
            ReplyProgress::Reasoning(text) => Event::Reasoning(text),
            ReplyProgress::Call { tool, start, bytes } => {
                Event::CallStreaming { tool, path: named_path(&start).unwrap_or_default(), bytes }
            }
            ReplyProgress::Retrying { reason, wait } => {
                self.text.clear();
                Event::Retrying { reason, wait }
            }
            ReplyProgress::Note(text) => Event::info(text),
            ReplyProgress::Warning(text) => Event::warning(text),
        });
        self.link.wait_for_room().await;
    }
}
