//! Questions that the user's own command led to: confirmations, numbered lists and the lines of `/batch`.

use super::Posed;
use crate::engine::Engine;
use crate::engine::lifecycle::Destination;
use crate::protocol::QuestionKind;
use crate::store::undo::Plan;

pub enum Own {
    Confirm {
        text: String,
        intent: Intent,
    },
    Pick(Pick),
    /// The lines so far.
    Batch(Vec<String>),
}

/// What a yes would do.
pub enum Intent {
    Leave(Destination),
    Undo(Plan),
}

pub struct Pick {
    pub what: Picking,
    /// Each value, with its line in the list.
    pub choices: Vec<(String, String)>,
}

pub enum Picking {
    Model,
    Session,
}

impl Own {
    pub(super) fn pose(&self) -> Posed {
        match self {
            Self::Confirm { text, .. } => Posed::new(QuestionKind::Confirm, text.trim_end(), true),
            Self::Pick(pick) => {
                Posed::new(QuestionKind::Pick, crate::text::numbered(pick.choices.iter().map(|(_, line)| line)), true)
            }
            Self::Batch(lines) => {
                let hint = if lines.is_empty() { "One task a line. An empty line starts them." } else { "" };
                Posed::new(QuestionKind::BatchLine, hint, true)
            }
        }
    }
}

impl Engine {
    pub(in crate::engine) fn ask_confirmation(&mut self, text: String, intent: Intent) {
        self.ask_own(Own::Confirm { text, intent });
    }

    pub(in crate::engine) fn ask_pick(&mut self, pick: Pick) {
        self.ask_own(Own::Pick(pick));
    }

    pub(in crate::engine) fn ask_for_batch(&mut self) {
        self.ask_own(Own::Batch(Vec::new()));
    }

    fn ask_own(&mut self, own: Own) {
        self.dismiss_question();
        self.withdraw_question();
        self.questions.own = Some(own);
    }

    pub(super) async fn answer_own(&mut self, own: Own, line: String) {
        let word = line.trim().to_lowercase();
        match own {
            Own::Confirm { intent, .. } => match (word.as_str(), intent) {
                ("y" | "yes", Intent::Leave(to)) => self.leave(to),
                ("y" | "yes", Intent::Undo(plan)) => self.apply_undo(plan).await,
                ("" | "n" | "no", _) => {}
                _ => self.refuse(line, "That was taken as no."),
            },
            Own::Pick(_) if word.is_empty() => {}
            Own::Pick(pick) => self.answer_pick(pick, line.trim()).await,
            Own::Batch(lines) if word.is_empty() => self.start_batch(&lines.join("\n")).await,
            Own::Batch(mut lines) => {
                lines.push(line);
                self.questions.own = Some(Own::Batch(lines));
            }
        }
    }

    /// A number from the list, or a value typed out.
    async fn answer_pick(&mut self, pick: Pick, answer: &str) {
        let value = match answer.parse::<usize>().map(|number| pick.choices.get(number.wrapping_sub(1))) {
            Ok(Some((value, _))) => value.clone(),
            Ok(None) => {
                self.warn(format!("Pick a number from 1 to {}, or press Enter to leave it.", pick.choices.len()));
                return self.ask_pick(pick);
            }
            Err(_) => answer.to_owned(),
        };
        match pick.what {
            Picking::Model => self.set_model(Some(value)),
            Picking::Session => self.resume(Some(value)).await,
        }
    }
}
