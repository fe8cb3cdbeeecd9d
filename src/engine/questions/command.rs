//! Questions that the user's own command led to: confirmations, numbered lists and the lines of `/batch`.

use crate::engine::Engine;
use crate::engine::slow_command::Continuation;
use crate::engine::tasks::BlockedReview;
use crate::protocol::{Answer, CallRef, Confirmation, PickList, Picked, QuestionBody};
use crate::workspace::undo::{GitConsent, UndoPlan};

/// A question about a command of the user's, with what to do on each answer.
pub enum CommandQuestion {
    Confirm {
        about: Confirmation,
        on_yes: Continuation,
    },
    /// `on_pick` gets the item of `values` that was picked, or the name that was typed.
    Pick {
        list: PickList,
        values: Vec<String>,
        on_pick: fn(&mut Engine, String),
    },
    Blocked(BlockedReview),
    Plan(crate::engine::plan::OpenPlan),
    Undo(Box<UndoPlan>),
    /// The lines so far.
    Batch(crate::protocol::slash::TaskOptions, Vec<String>),
}

impl CommandQuestion {
    pub(super) fn body(&self) -> QuestionBody {
        match self {
            Self::Confirm { about, .. } => QuestionBody::Confirm(about.clone()),
            Self::Undo(plan) => QuestionBody::Confirm(Confirmation::Undo { plan: plan.to_string() }),
            Self::Pick { list, .. } => QuestionBody::Pick(list.clone()),
            Self::Blocked(review) => {
                QuestionBody::Approval { call: CallRef::Task(review.task), request: review.open[0].clone() }
            }
            Self::Plan(plan) => QuestionBody::Plan { text: plan.text.clone(), is_edited: plan.is_edited },
            Self::Batch(_, lines) => QuestionBody::BatchLine { so_far: lines.len() },
        }
    }
}

impl Engine {
    pub(in crate::engine) fn ask(&mut self, question: CommandQuestion) {
        self.dismiss_question();
        self.withdraw_question();
        self.questions.of_command = Some(question);
    }

    pub(in crate::engine) fn confirm(&mut self, about: Confirmation, on_yes: impl FnOnce(&mut Self) + 'static) {
        self.ask(CommandQuestion::Confirm { about, on_yes: Box::new(on_yes) });
    }

    pub(super) fn answer_command_question(&mut self, question: CommandQuestion, answer: Answer) {
        match (question, answer) {
            (CommandQuestion::Confirm { on_yes, .. }, Answer::Confirm(true)) => on_yes(self),
            (CommandQuestion::Pick { on_pick, .. }, Answer::Pick(Some(Picked::Name(name)))) => on_pick(self, name),
            (CommandQuestion::Pick { mut values, on_pick, .. }, Answer::Pick(Some(Picked::Index(index))))
                if index < values.len() =>
            {
                on_pick(self, values.swap_remove(index));
            }
            (CommandQuestion::Undo(plan), Answer::Confirm(true)) => self.apply_undo(*plan, GitConsent::Given),
            (CommandQuestion::Undo(plan), Answer::Assumed) => self.apply_undo(*plan, GitConsent::Assumed),
            (CommandQuestion::Confirm { .. } | CommandQuestion::Undo(_), Answer::Confirm(false))
            | (CommandQuestion::Pick { .. }, Answer::Pick(None)) => {}
            (CommandQuestion::Blocked(review), Answer::Approval(decision)) => self.decide_blocked(review, decision),
            (CommandQuestion::Plan(plan), Answer::Plan(decision)) => self.decide_plan(plan, decision),
            (CommandQuestion::Batch(options, lines), Answer::BatchLine(None)) => {
                self.start_batch(options, &lines.join("\n"))
            }
            (CommandQuestion::Batch(options, mut lines), Answer::BatchLine(Some(line))) => {
                lines.push(line);
                self.questions.of_command = Some(CommandQuestion::Batch(options, lines));
            }
            // The answer doesn't fit the question, which is asked again.
            (question, _) => self.questions.of_command = Some(question),
        }
    }
}
