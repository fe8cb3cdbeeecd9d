//! A survey in progress: which question is next, what has been answered, and the result so far.

use super::questions::{ModelQuestion, QuestionBatch};
use crate::protocol::{
    InputType, SurveyAnswer, SurveyForm, SurveyInput, SurveyItem, SurveyQuestion, SurveyStep, ToolStatus, ToolView,
};
use crate::session::conversation::ToolResult;
use crate::util::text::count;

const MAX_ANSWER_BYTES: usize = 64 * 1024;

/// The questions of one `ask_user` call, with the answers so far.
pub struct Survey {
    questions: Vec<ModelQuestion>,
    /// One for each valid question, cut or not. An answer stays when the user goes back past it.
    answers: Vec<Option<SurveyAnswer>>,
    current: usize,
    stage: PartialAnswer,
    notes: Vec<String>,
    unread: usize,
    /// An MCP server needs its answers to go on, so `survey.enabled` and the turn's limit do not apply to it.
    pub is_of_server: bool,
}

/// The error for an answer that is over the limit. The question stays open.
#[derive(Debug, thiserror::Error)]
#[error("That is too long: an answer holds {} KiB.", MAX_ANSWER_BYTES / 1024)]
pub struct AnswerTooLong;

/// What has been entered so far of an answer that takes more than one input.
enum PartialAnswer {
    Fresh,
    /// The options that were picked along with Other.
    Other(Vec<String>),
    Lines(String),
}

impl Survey {
    pub(super) fn new(QuestionBatch { questions, notes, unread }: QuestionBatch) -> Self {
        Self {
            answers: vec![None; questions.len()],
            questions,
            current: 0,
            stage: PartialAnswer::Fresh,
            notes,
            unread,
            is_of_server: false,
        }
    }

    /// Makes a survey of an MCP server's questions, each with its text and its form.
    pub fn of_server(questions: Vec<(String, SurveyForm)>) -> Self {
        let questions = questions.into_iter().map(|(text, form)| ModelQuestion { text, form }).collect();
        Self { is_of_server: true, ..Self::new(QuestionBatch { questions, ..QuestionBatch::default() }) }
    }

    /// Cuts the survey to what is left of the turn's questions, and returns how many it takes.
    pub fn limit(&mut self, left: usize) -> usize {
        let cut = self.questions.len().saturating_sub(left) + self.unread;
        if left == 0 {
            self.notes.push(
                "The limit on questions for this turn is used up. Decide for yourself, and say what you assumed."
                    .into(),
            );
        } else if cut > 0 {
            let cut = count(cut, "more question");
            self.notes.push(format!("Cut by the limit on questions for this turn: {cut}. Decide those for yourself."));
        }
        self.questions.truncate(left);
        self.questions.len()
    }

    pub fn is_over(&self) -> bool {
        self.current >= self.questions.len()
    }

    /// The question to ask next, or `None` when the survey is over.
    pub fn question(&self) -> Option<SurveyQuestion> {
        let ModelQuestion { text, form } = self.questions.get(self.current)?.clone();
        let step = match self.stage {
            PartialAnswer::Fresh => SurveyStep::Start,
            PartialAnswer::Other(_) => SurveyStep::OwnAnswer,
            PartialAnswer::Lines(_) => SurveyStep::NextLine,
        };
        let earlier = match &self.answers[self.current] {
            Some(SurveyAnswer::Given(answer)) => Some(answer.clone()),
            _ => None,
        };
        Some(SurveyQuestion { number: self.current + 1, total: self.questions.len(), text, form, step, earlier })
    }

    pub fn answer(&mut self, input: SurveyInput) -> Result<(), AnswerTooLong> {
        let Some(question) = self.questions.get(self.current) else { return Ok(()) };
        let so_far = self.partial();
        match (input, &question.form) {
            (SurveyInput::Text(text), _) if text.len() + so_far.as_ref().map_or(0, String::len) > MAX_ANSWER_BYTES => {
                return Err(AnswerTooLong);
            }
            (SurveyInput::Text(line), SurveyForm::Input { kind: InputType::Textarea, .. }) => {
                self.stage = PartialAnswer::Lines(so_far.into_iter().chain([line]).collect::<Vec<_>>().join("\n"));
            }
            (SurveyInput::Text(text), _) => {
                self.advance(Some(so_far.into_iter().chain([text]).collect::<Vec<_>>().join(", ")));
            }
            (SurveyInput::Options { indices, other }, SurveyForm::Choice(choice)) => {
                let options = indices.iter().filter_map(|index| choice.options.get(*index));
                let labels: Vec<_> = options.map(|option| option.label.clone()).collect();
                if other {
                    self.stage = PartialAnswer::Other(labels);
                } else {
                    self.advance((!labels.is_empty()).then(|| labels.join(", ")));
                }
            }
            (SurveyInput::Options { .. }, SurveyForm::Input { .. }) => {}
            (SurveyInput::Next, _) => self.advance(None),
        }
        Ok(())
    }

    /// Drops a half-given answer, or else goes back one question. Returns false at the start of the survey.
    pub fn back(&mut self) -> bool {
        match self.stage {
            PartialAnswer::Fresh if self.current == 0 => return false,
            PartialAnswer::Fresh => self.current -= 1,
            PartialAnswer::Other(_) | PartialAnswer::Lines(_) => self.stage = PartialAnswer::Fresh,
        }
        true
    }

    /// The result if the survey ended now, with `rest` for every question not yet dealt with.
    pub fn result(&self, rest: &SurveyAnswer) -> ToolResult {
        let items: Vec<_> = (self.questions.iter().zip(&self.answers).enumerate())
            .map(|(index, (question, answer))| {
                let partial = self.partial().filter(|_| index == self.current).map(SurveyAnswer::Given);
                let answer = partial.or_else(|| answer.clone()).unwrap_or_else(|| rest.clone());
                SurveyItem { question: question.text.clone(), answer }
            })
            .collect();
        let mut lines: Vec<_> = (1..).zip(&items).map(|(number, item)| transcript_entry(number, item)).collect();
        if items.iter().any(|item| matches!(item.answer, SurveyAnswer::Skipped | SurveyAnswer::TimedOut)) {
            lines.push("Where there is no answer, use your own judgment, and say what you assumed.".into());
        }
        lines.extend(self.notes.iter().cloned());
        if items.is_empty() {
            // `answers` is empty only if the call had no valid question. Otherwise the turn's limit cut them all.
            if self.answers.is_empty() {
                lines.push("Nothing was asked. `questions` lists objects that each have `kind` and `question`.".into());
            }
            return ToolResult::new(ToolStatus::Failed, lines.join("\n"));
        }
        let was_cancelled = items.iter().any(|item| item.answer == SurveyAnswer::Cancelled);
        let status = if was_cancelled { ToolStatus::Interrupted } else { ToolStatus::Done };
        ToolResult::new(status, lines.join("\n")).shown_as(ToolView::Survey(items))
    }

    /// What has been entered of an answer that takes more than one line.
    fn partial(&self) -> Option<String> {
        match &self.stage {
            PartialAnswer::Other(picked) if !picked.is_empty() => Some(picked.join(", ")),
            PartialAnswer::Lines(lines) => Some(lines.clone()),
            PartialAnswer::Fresh | PartialAnswer::Other(_) => None,
        }
    }

    fn advance(&mut self, answer: Option<String>) {
        let given = answer.or_else(|| self.partial()).map(SurveyAnswer::Given);
        let slot = &mut self.answers[self.current];
        *slot = given.or(slot.take()).or(Some(SurveyAnswer::Skipped));
        self.stage = PartialAnswer::Fresh;
        self.current += 1;
    }
}

fn transcript_entry(number: usize, item: &SurveyItem) -> String {
    let answer = match &item.answer {
        SurveyAnswer::Given(answer) => answer,
        SurveyAnswer::Skipped => "(skipped)",
        SurveyAnswer::TimedOut => "(timed out)",
        SurveyAnswer::Cancelled => "(cancelled before an answer)",
    };
    format!("{number}. Q: {}\n   A: {answer}", item.question)
}
