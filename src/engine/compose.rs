//! Turns a typed line into a message: a custom command is expanded, and each `@PATH` is attached.

use std::sync::Arc;

use super::Engine;
use super::slow_command::OnCancel;
use crate::agent::fit_image;
use crate::agent::plugin::CustomCommands;
use crate::config::Paths;
use crate::model::Model;
use crate::protocol::{MCP_PREFIX, Upload};
use crate::session::conversation::{UserKind, UserMessage};
use crate::tools::files::attachments;

/// What composing needs from the engine, so that it can run off the actor.
pub struct Composer {
    commands: Option<Arc<dyn CustomCommands>>,
    paths: Arc<Paths>,
    model: Model,
}

impl Composer {
    /// Returns the message, and warnings about its attachments.
    /// Only the line as typed can attach a file, not the text that a command expands to. Blocks.
    pub fn compose(&self, text: &str, uploads: Vec<Upload>) -> Result<(UserMessage, Vec<String>), String> {
        let mut message = UserMessage::new(UserKind::Prompt, text);
        let mut warnings;
        (message.attachments, warnings) = attachments(text, uploads, &self.paths).map_err(|error| error.to_string())?;
        for attachment in &mut message.attachments {
            warnings.extend(fit_image(attachment, self.model.image_limits())?);
        }
        if let Some(reason) = message.media().find_map(|attachment| self.model.refuses(attachment)) {
            return Err(reason);
        }
        let expansion = self.commands.as_ref().and_then(|commands| commands.expand(text));
        let unknown = || {
            text.strip_prefix('/')?
                .starts_with(MCP_PREFIX)
                .then(|| Err("Unknown command. There are no MCP servers.".into()))
        };
        if let Some(expansion) = expansion.or_else(unknown) {
            message.typed = Some(std::mem::replace(&mut message.text, expansion?));
        }
        Ok((message, warnings))
    }
}

impl Engine {
    pub(super) fn composer(&self) -> Composer {
        let (commands, model) = (self.services.plugins.commands.clone(), self.services.model.clone());
        Composer { commands, paths: self.session.workspace.paths.clone(), model }
    }

    /// Calls `then` with the message, or with the reason why there is none. A cancel hands `typed` back instead.
    pub(super) fn compose(
        &mut self,
        text: String,
        typed: String,
        then: impl FnOnce(&mut Self, Result<UserMessage, String>) + 'static,
    ) {
        self.compose_with(Vec::new(), text, typed, then);
    }

    /// The same, for a message that comes with files.
    pub(super) fn compose_with(
        &mut self,
        uploads: Vec<Upload>,
        text: String,
        typed: String,
        then: impl FnOnce(&mut Self, Result<UserMessage, String>) + 'static,
    ) {
        if !text.starts_with('/') && !text.contains('@') && uploads.is_empty() {
            return then(self, Ok(UserMessage::new(UserKind::Prompt, text)));
        }
        let composer = self.composer();
        self.after_blocking(
            move || composer.compose(&text, uploads),
            OnCancel::HandBack(vec![typed]),
            |engine, composed| {
                let message = composed.map(|composed| engine.warn_about(composed));
                then(engine, message);
            },
        );
    }

    /// Shows the warnings that came with a message, and returns the message.
    pub(super) fn warn_about(&mut self, (message, warnings): (UserMessage, Vec<String>)) -> UserMessage {
        warnings.into_iter().for_each(|warning| self.warn(warning));
        message
    }
}
