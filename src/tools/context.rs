//! What one tool call runs with, and the one way that it gets permission.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::files::Seen;
use super::{Approval, Approved, Host, ToolError};
use crate::config::Paths;
use crate::disk::blocking;
use crate::guard::{Action, Confinement, Guard, Ruling};

#[derive(Clone)]
pub struct Context {
    pub paths: Arc<Paths>,
    pub guard: Arc<Guard>,
    /// What this run has seen of each file.
    pub seen: Arc<Seen>,
    pub cancel: CancellationToken,
    pub host: Arc<dyn Host>,
    pub consent: Consent,
    /// Hooks have judged the arguments, so the tool may not take another path for a wrong one.
    pub is_hooked: bool,
}

/// A hook's say on whether to ask. It never overrides a denial.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Consent {
    #[default]
    AsRuled,
    Given,
    MustAsk,
}

pub struct Permit {
    pub confinement: Confinement,
    /// The command as the user edited it, to be run instead.
    pub edited: Option<String>,
}

impl Context {
    /// Judges the action and, where the ruling says so, asks the user, showing `diff`.
    pub async fn authorize(&self, action: Action, diff: Option<&str>) -> Result<Permit, ToolError> {
        let (reason, always, confinement) = match (self.judge(&action).await, self.consent) {
            (Ruling::Deny(reason), _) => return Err(denied(&reason)),
            (Ruling::Allow(confinement), Consent::MustAsk) => ("a hook asks".to_owned(), None, confinement),
            (Ruling::Allow(confinement), _) | (Ruling::Ask { confinement, .. }, Consent::Given) => {
                return self.permit(confinement, None);
            }
            (Ruling::Ask { reason, always, confinement }, _) => (reason, always, confinement),
        };
        let request = Approval {
            text: question(&action, &reason),
            diff: diff.map(str::to_owned),
            always: always.as_ref().map(ToString::to_string),
            command: if let Action::Run { command, .. } = &action { Some(command.clone()) } else { None },
        };
        match self.host.approve(request).await {
            Approved::Once => self.permit(confinement, None),
            Approved::Always => {
                let guard = self.guard.clone();
                if let Some(grant) = always
                    && let Err(error) = blocking(move || guard.grant(grant)).await
                {
                    self.host.warn(&format!("The rule holds for this run, but could not be saved: {error}"));
                }
                self.permit(confinement, None)
            }
            Approved::Edited(command) => {
                let unsandboxed = matches!(action, Action::Run { unsandboxed: true, .. });
                match self.judge(&Action::Run { command: command.clone(), unsandboxed }).await {
                    Ruling::Deny(reason) => Err(denied(&reason)),
                    Ruling::Allow(confinement) | Ruling::Ask { confinement, .. } => {
                        self.permit(confinement, Some(command))
                    }
                }
            }
            Approved::No(reason) if reason.is_empty() => Err(ToolError::Refused("The user refused this.".into())),
            Approved::No(reason) => Err(ToolError::Refused(format!("The user refused this: {reason}"))),
            Approved::NobodyToAsk => Err(ToolError::Refused(format!(
                "Blocked: this needs the user's approval{}, and nobody can be asked. Go on without it, and say what is left to do.",
                in_brackets(&reason)
            ))),
            Approved::Cancelled => Err(ToolError::Cancelled),
        }
    }

    async fn judge(&self, action: &Action) -> Ruling {
        let (guard, action) = (self.guard.clone(), action.clone());
        blocking(move || guard.judge(&action)).await
    }

    fn permit(&self, confinement: Confinement, edited: Option<String>) -> Result<Permit, ToolError> {
        if self.cancel.is_cancelled() { Err(ToolError::Cancelled) } else { Ok(Permit { confinement, edited }) }
    }
}

fn denied(reason: &str) -> ToolError {
    ToolError::Refused(format!("Denied: {reason}. Do not look for a way around this."))
}

fn question(action: &Action, reason: &str) -> String {
    let reason = in_brackets(reason);
    match action {
        Action::Read(path) => format!("Read {}{reason}?", path.display()),
        Action::Write(path) => format!("Write {}{reason}?", path.display()),
        Action::Run { command, .. } => format!("Run this command{reason}?\n{command}"),
        Action::Mcp(tool) => format!("Call {tool}{reason}?"),
    }
}

fn in_brackets(reason: &str) -> String {
    if reason.is_empty() { String::new() } else { format!(" ({reason})") }
}
