//! The approval row: `y`, `a`, `e`, `n`, or a reason to refuse.

use tokio::sync::oneshot;

use super::{OfRun, Posed};
use crate::engine::Engine;
use crate::engine::runs::Home;
use crate::protocol::QuestionKind;
use crate::tools::{Approval, Approved};

pub struct OpenApproval {
    request: Approval,
    reply: oneshot::Sender<Approved>,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Fresh,
    /// The last line was no answer, so the choices are shown again.
    Again,
    Editing,
}

impl Engine {
    pub(in crate::engine) fn ask_approval(&mut self, home: Home, request: Approval, reply: oneshot::Sender<Approved>) {
        let approval = OpenApproval { request, reply, stage: Stage::Fresh };
        if home == Home::Foreground && self.kit.attended {
            self.questions.of_run.push_back(OfRun::Approval(approval));
        } else {
            approval.end(Approved::NobodyToAsk);
        }
    }
}

impl OpenApproval {
    pub(super) fn pose(&mut self) -> Posed {
        let Approval { text, diff, always, command } = &self.request;
        let edit = if command.is_some() { "e edit, " } else { "" };
        let mut choices = format!("y yes, {edit}n no (or say why not)");
        choices.extend(always.iter().map(|rule| format!("\na always allow {rule}")));
        match self.stage {
            Stage::Editing => Posed {
                initial: command.clone().unwrap_or_default(),
                ..Posed::new(QuestionKind::EditCommand, "", true)
            },
            Stage::Again => {
                self.stage = Stage::Fresh;
                Posed::new(QuestionKind::Approval, choices, true)
            }
            Stage::Fresh => {
                Posed { diff: diff.clone(), ..Posed::new(QuestionKind::Approval, format!("{text}\n{choices}"), false) }
            }
        }
    }

    /// Returns itself where it has to be asked again.
    pub(super) fn answer(self, line: &str) -> Option<Self> {
        let line = line.trim();
        let approved = match line.to_lowercase().as_str() {
            "" => return Some(Self { stage: Stage::Again, ..self }),
            _ if self.stage == Stage::Editing => Approved::Edited(line.into()),
            "y" | "yes" => Approved::Once,
            "a" | "always" if self.request.always.is_some() => Approved::Always,
            "e" | "edit" if self.request.command.is_some() => return Some(Self { stage: Stage::Editing, ..self }),
            "a" | "always" | "e" | "edit" => return Some(Self { stage: Stage::Again, ..self }),
            "n" | "no" => Approved::No(String::new()),
            _ => Approved::No(line.into()),
        };
        self.end(approved);
        None
    }

    pub(super) fn end(self, approved: Approved) {
        let _ = self.reply.send(approved);
    }
}
