//! Keeps an open question's text next to its answer row, and shows it only once.

use crate::frontend::input::answer::AnswerRow;
use crate::frontend::render::{Renderer, question_text, visible};
use crate::protocol::Question;

/// The open question, and where its text stands.
pub struct QuestionDisplay {
    pub question: Question,
    pub place: QuestionPlace,
}

/// Where the text of an open question is shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum QuestionPlace {
    /// It is the last thing that was printed.
    Printed,
    /// Other lines were printed below it, so it is repeated in the live rows, and printed again with its answer.
    Buried,
    /// It is only in the live rows. A pipe's reader will print it with its answer.
    Live,
    /// On a plain screen beside a pipe, its first line leads the answer row, which can be erased. The rest is printed.
    FirstLineInPrompt,
}

impl QuestionDisplay {
    /// The question as it is put a second time.
    pub fn repeated(&self) -> Question {
        let mut question = self.question.clone();
        question.body.drop_diff();
        question
    }

    /// The first line of an approval or a confirmation, and a space. Other questions are lists, and give nothing.
    pub fn first_line(&self) -> String {
        let asks = matches!(AnswerRow::of(&self.question.body), AnswerRow::Approval | AnswerRow::Confirm);
        question_text(&self.question)
            .lines()
            .next()
            .filter(|_| asks)
            .map(|line| visible(line) + " ")
            .unwrap_or_default()
    }

    /// The text that stands above the answer row for as long as the question is open.
    pub fn live_text(&self, renderer: &Renderer) -> String {
        match self.place {
            QuestionPlace::Printed | QuestionPlace::FirstLineInPrompt => String::new(),
            QuestionPlace::Buried => renderer.question_alone(&self.repeated()),
            QuestionPlace::Live => renderer.question_alone(&self.question),
        }
    }
}
