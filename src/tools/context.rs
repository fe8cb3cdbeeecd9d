//! What one tool call runs with, and the one way that it gets permission.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::files::ReadTracker;
use super::{Refusal, ToolError, ToolHost, Unanswered};
use crate::protocol::{ApprovalRequest, ApprovalSubject, Decision};
use crate::util::disk::blocking;
use crate::workspace::Workspace;
use crate::workspace::guard::{Action, Grant, Ruling};
use crate::workspace::sandbox::Confinement;

/// Everything that a tool gets from the run that calls it.
#[derive(Clone)]
pub struct ToolContext {
    pub workspace: Workspace,
    /// What this run has seen of each file.
    pub read_tracker: Arc<ReadTracker>,
    pub cancel: CancellationToken,
    pub host: Arc<dyn ToolHost>,
    pub consent: Consent,
}

/// Whether a hook has decided that the user should be asked about a call. It never overrides a denial.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Consent {
    #[default]
    AsRuled,
    Given,
    MustAsk,
}

/// The permission to go ahead with an action.
pub struct Permit {
    pub confinement: Confinement,
    /// The command as the user edited it, to be run instead.
    pub edited: Option<String>,
}

impl ToolContext {
    /// Judges the action and, where the ruling says so, asks the user, showing `diff`.
    pub async fn authorize(&self, action: Action, diff: Option<&str>) -> Result<Permit, ToolError> {
        let permit = self.get_permit(action.clone(), diff).await?;
        if let Action::Write(path) = action {
            let (guard, path) = (self.workspace.guard.clone(), self.workspace.paths.cwd.join(path));
            blocking(move || guard.quarantine().expect_write(&path)).await;
        }
        Ok(permit)
    }

    async fn get_permit(&self, action: Action, diff: Option<&str>) -> Result<Permit, ToolError> {
        let (reason, always, confinement) = match (self.judge(&action).await, self.consent) {
            (Ruling::Deny(reason), _) => return Err(denied(&reason)),
            (Ruling::Allow(confinement), Consent::MustAsk) => ("a hook asks".to_owned(), None, confinement),
            (Ruling::Allow(confinement), _) | (Ruling::Ask { confinement, by_rule: false, .. }, Consent::Given) => {
                return self.permit(confinement, None);
            }
            (Ruling::Ask { reason, always, confinement, .. }, _) => (reason, always, confinement),
        };
        let request = ApprovalRequest {
            subject: subject(&action, diff, &self.workspace),
            reason,
            always: always.as_ref().map(Grant::scope),
        };
        match self.ask(request).await? {
            Decision::Always => {
                let guard = self.workspace.guard.clone();
                if let Some(grant) = always
                    && let Err(error) = blocking(move || guard.grant(grant)).await
                {
                    self.host.warn(&format!("The rule holds for this run, but could not be saved: {error}"));
                }
                self.permit(confinement, None)
            }
            Decision::Edited(command) => {
                let unsandboxed = matches!(action, Action::Run { unsandboxed: true, .. });
                match self.judge(&Action::Run { command: command.clone(), unsandboxed }).await {
                    Ruling::Deny(reason) => Err(denied(&reason)),
                    Ruling::Allow(confinement) | Ruling::Ask { confinement, .. } => {
                        self.permit(confinement, Some(command))
                    }
                }
            }
            _ => {
                self.workspace.guard.note_yes(&action);
                self.permit(confinement, None)
            }
        }
    }

    /// Puts a question to the user. Anything but their approval is an error.
    pub(super) async fn ask(&self, request: ApprovalRequest) -> Result<Decision, ToolError> {
        let reason = request.reason.clone();
        match self.host.approve(request).await {
            // The host sends the user's reason to the model itself, outside the result.
            Ok(Decision::No { .. }) => Err(ToolError::Refused(Refusal::by_user())),
            Ok(approval) => Ok(approval),
            Err(Unanswered::NobodyToAsk) => {
                let blocked = format!(
                    "Blocked: this needs the user's approval{}, and nobody can be asked.",
                    in_brackets(&reason)
                );
                Err(ToolError::Refused(Refusal::new(blocked).advising("Go on without it, and say what is left to do.")))
            }
            Err(Unanswered::Cancelled) => Err(ToolError::Cancelled),
        }
    }

    async fn judge(&self, action: &Action) -> Ruling {
        let (guard, action) = (self.workspace.guard.clone(), action.clone());
        blocking(move || guard.judge(&action)).await
    }

    fn permit(&self, confinement: Confinement, edited: Option<String>) -> Result<Permit, ToolError> {
        if self.cancel.is_cancelled() { Err(ToolError::Cancelled) } else { Ok(Permit { confinement, edited }) }
    }
}

pub(super) fn denied(reason: &str) -> ToolError {
    ToolError::Refused(Refusal::new(format!("Denied: {reason}.")).advising("Do not look for a way around this."))
}

fn subject(action: &Action, diff: Option<&str>, workspace: &Workspace) -> ApprovalSubject {
    let shown = |path| workspace.shown_path(path).display().to_string();
    match action {
        Action::Read(path) => ApprovalSubject::Read { path: shown(path) },
        Action::Write(path) => ApprovalSubject::Write { path: shown(path), diff: diff.map(Into::into) },
        Action::Run { command, .. } => ApprovalSubject::Run { command: command.clone() },
        Action::Net(destination) => ApprovalSubject::Net { host: destination.to_string() },
        Action::Mcp(tool) => ApprovalSubject::Mcp { tool: tool.clone() },
    }
}

fn in_brackets(reason: &str) -> String {
    if reason.is_empty() { String::new() } else { format!(" ({reason})") }
}
