//! One request to the model: fitting the conversation to it, streaming the reply, and recovering.

use async_trait::async_trait;

use super::compaction::Cause;
use super::toolbox::Tools;
use super::{Link, Report, Round, Run, Step, prompt};
use crate::conversation::{Body, Change, Conversation, Epoch, Reply, UserKind, UserMessage};
use crate::disk::blocking;
use crate::model::{Completion, ErrorKind, Listener, ModelError, Progress, Request};
use crate::protocol::{Event, Outcome};

impl Run {
    /// `None` means that the conversation had to change first, so the round begins again.
    pub(super) async fn ask_model(&mut self, round: Round, tools: &Tools) -> Step<Option<Completion>> {
        if self.compact_if_due(&round).await? {
            return Ok(None);
        }
        let mut conversation = round.conversation;
        self.bring_up_to_date(&mut conversation, tools).await;

        let mut stream = Stream { link: self.link(), text: String::new() };
        let request = Request { conversation: &conversation, allow_tools: true, cache_key: &self.around.session.0 };
        match self.unless_cancelled(self.model.ask(request, &mut stream)).await {
            Ok(Ok(completion)) => {
                self.link().record(Change::Reply(completion.reply.clone()));
                self.account(&completion, true);
                self.overflowed = false;
                Ok(Some(completion))
            }
            Ok(Err(error)) => self.recover(&conversation, &error).await.map(|()| None),
            Err(cancelled) => {
                // The user has read this much, so the model should know that it said it.
                if !stream.text.trim().is_empty() {
                    self.link().record(Change::Reply(Reply { blocks: vec![Body::Text(stream.text).into()] }));
                }
                Err(cancelled)
            }
        }
    }

    pub(super) fn account(&self, completion: &Completion, fills: bool) {
        self.link().report(Report::Used { usage: completion.usage, cost: self.model.cost(&completion.usage), fills });
    }

    /// Starts a new epoch only where the old one no longer fits. A change of mode is appended.
    async fn bring_up_to_date(&self, conversation: &mut Conversation, tools: &Tools) {
        let record = |conversation: &mut Conversation, change: Change| {
            self.link().record(change.clone());
            conversation.apply(change);
        };
        let epoch = conversation.epoch();
        if epoch.model != self.model.name() || epoch.tools != tools.specs || !prompt::fits(&epoch.system, &self.system)
        {
            let (lasting, around) = (self.system.clone(), self.around.clone());
            let system = blocking(move || prompt::complete(&lasting, &around.paths, &around.guard)).await;
            record(
                conversation,
                Change::Epoch(Epoch { model: self.model.name().into(), system, tools: tools.specs.clone() }),
            );
        }
        if let Some(news) = prompt::mode_news(conversation, self.around.guard.mode()) {
            record(conversation, Change::User(UserMessage::note(news)));
        }
    }

    /// Mends the conversation where it is at fault, so that it never fails for good.
    async fn recover(&mut self, conversation: &Conversation, error: &ModelError) -> Step {
        let failed = Outcome::Failed(error.to_string());
        match error.kind() {
            ErrorKind::Overflow => {
                if !std::mem::replace(&mut self.overflowed, true) && self.compact(conversation, Cause::Overflow).await?
                {
                    return Ok(());
                }
                self.link().record(Change::Withdrawn);
                Err(failed)
            }
            ErrorKind::Media if conversation.entries().iter().any(|entry| entry.has_media()) => {
                self.link().record(Change::MediaDropped);
                let mut unanswered = conversation.unanswered();
                if unanswered.any(|message| message.kind == UserKind::Prompt && message.media().next().is_some()) {
                    return Err(failed);
                }
                self.link().emit(Event::warning(format!("Going on without images and PDFs. {error}")));
                Ok(())
            }
            ErrorKind::Reasoning if conversation.entries().iter().any(|entry| entry.has_reasoning()) => {
                self.link().record(Change::Epoch(conversation.epoch().clone()));
                self.link().emit(Event::warning("The server refused its earlier reasoning. Going on without it."));
                Ok(())
            }
            ErrorKind::Media | ErrorKind::Reasoning | ErrorKind::Other => Err(failed),
        }
    }
}

struct Stream<'a> {
    link: &'a Link,
    text: String,
}

#[async_trait]
impl Listener for Stream<'_> {
    async fn hear(&mut self, progress: Progress) {
        self.link.emit(match progress {
            Progress::Text(text) => {
                self.text += &text;
                Event::Text(text)
            }
            Progress::Reasoning(text) => Event::Reasoning(text),
            Progress::Retrying { reason, wait } => {
                self.text.clear();
                Event::Retrying { reason, wait }
            }
            Progress::Warning(text) => Event::warning(text),
        });
        self.link.wait_for_room().await;
    }
}
