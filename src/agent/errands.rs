//! Foreground work other than a turn. It is cancelled, and reports, as a turn does.

use std::sync::Arc;
use std::time::Duration;

use super::compaction::Cause;
use super::plugin::Moment;
use super::{Report, Run};
use crate::conversation::{Change, Conversation, UserKind, UserMessage};
use crate::protocol::{Event, Outcome};
use crate::tools::Consent;
use crate::tools::shell::Shell;

/// How long SessionEnd hooks may hold up an exit.
const FAREWELL_TIME: Duration = Duration::from_secs(5);

impl Run {
    /// `!COMMAND`.
    pub async fn run_for_user(self, shell: Arc<Shell>, command: String) -> Outcome {
        self.link().report(Report::CallStarted(0));
        let result = shell.run_for_user(&command, &self.context(0, Consent::Given)).await;
        self.link().report(Report::ShellEnded(result.clone()));
        let message =
            UserMessage { typed: Some(format!("!{command}")), ..UserMessage::new(UserKind::Shell, result.text) };
        self.link().record(Change::User(message));
        Outcome::Done
    }

    /// `/compact`.
    pub async fn compact_for_user(self, conversation: Conversation, keep: String) -> Outcome {
        match self.compact(&conversation, Cause::Asked(keep)).await {
            Ok(true) => {}
            Ok(false) => self.link().emit(Event::info("There is nothing to compact yet.")),
            Err(outcome) => return outcome,
        }
        Outcome::Done
    }

    pub async fn greet(self, source: &'static str) -> Outcome {
        let verdict = self.around.fire(Moment::SessionStart { source }, &self.around.cancel).await;
        verdict.context.into_iter().for_each(|context| self.link().note(context));
        Outcome::Done
    }

    pub async fn take_leave(self, reason: &'static str) -> Outcome {
        let cancel = self.around.cancel.child_token();
        let mut hooks = std::pin::pin!(self.around.fire(Moment::SessionEnd { reason }, &cancel));
        if tokio::time::timeout(FAREWELL_TIME, &mut hooks).await.is_err() {
            cancel.cancel();
            hooks.await;
            self.link().emit(Event::warning(format!("A SessionEnd hook was stopped after {FAREWELL_TIME:?}.")));
        }
        Outcome::Done
    }
}
