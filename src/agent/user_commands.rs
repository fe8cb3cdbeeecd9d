//! Foreground work other than a turn: `!COMMAND`, `/compact` and session hooks. Esc cancels it as it does a turn.

use std::sync::Arc;
use std::time::Duration;

use super::compaction::CompactionCause;
use super::plugin::HookEvent;
use super::{Run, RunContext, RunReport};
use crate::protocol::{Event, Outcome};
use crate::session::conversation::{Change, Conversation, UserKind, UserMessage};
use crate::tools::Consent;
use crate::tools::shell::Shell;

/// How long SessionEnd hooks may hold up an exit.
const SESSION_END_TIMEOUT: Duration = Duration::from_secs(5);

impl Run {
    /// `/compact`.
    pub async fn compact_for_user(self, conversation: Conversation, keep: String) -> Outcome {
        match self.compact(&conversation, CompactionCause::Asked(keep)).await {
            Ok(true) => {}
            Ok(false) => self.link().emit(Event::info("There is nothing to compact yet.")),
            Err(outcome) => return outcome,
        }
        Outcome::Done
    }
}

impl RunContext {
    /// `!COMMAND`.
    pub async fn run_user_command(self, shell: Arc<Shell>, command: String) -> Outcome {
        let context = Arc::new(self);
        context.link.report(RunReport::CallStarted(0));
        context.learn_secrets().await;
        let mut result = shell.run_for_user(&command, &context.for_call(0, Consent::Given, usize::MAX).0).await;
        context.mask(&mut result);
        context.link.report(RunReport::UserCommandEnded(result.clone()));
        let message =
            UserMessage { typed: Some(format!("!{command}")), ..UserMessage::new(UserKind::Shell, result.text) };
        context.link.record(Change::User(message));
        Outcome::Done
    }

    pub async fn run_session_start_hooks(self, source: &'static str) -> Outcome {
        let result = self.fire(HookEvent::SessionStart { source }, &self.cancel).await;
        result.context.into_iter().for_each(|context| self.link.note(context));
        Outcome::Done
    }

    pub async fn run_session_end_hooks(self, reason: &'static str) -> Outcome {
        let cancel = self.cancel.child_token();
        let mut hooks = std::pin::pin!(self.fire(HookEvent::SessionEnd { reason }, &cancel));
        if tokio::time::timeout(SESSION_END_TIMEOUT, &mut hooks).await.is_err() {
            cancel.cancel();
            hooks.await;
            self.link.emit(Event::warning(format!("A SessionEnd hook was stopped after {SESSION_END_TIMEOUT:?}.")));
        }
        Outcome::Done
    }
}
