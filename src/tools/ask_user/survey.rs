//! A survey in progress: which question is next, what has been answered, and the result so far.

use std::time::Duration;

use super::choice::Picked;
use super::input::InputType;
use super::questions::{Batch, Form, Question};
use crate::conversation::ToolResult;
use crate::protocol::{SurveyAnswer, SurveyItem, ToolStatus, ToolView};
use crate::text::count;

const MAX_ANSWER_BYTES: usize = 64 * 1024;

pub struct Survey {
    questions: Vec<Question>,
    /// One for each valid question, cut or not. An answer stays when the user goes back past it.
    answers: Vec<Option<SurveyAnswer>>,
    current: usize,
    stage: Stage,
    notes: Vec<String>,
    unread: usize,
    /// What to print instead of the whole question, which is still on the screen.
    aside: Option<String>,
}

enum Stage {
    Fresh,
    /// The options that were picked along with Other.
    Other(Vec<String>),
    Lines(String),
}

impl Survey {
    pub(super) fn new(Batch { questions, notes, unread }: Batch) -> Self {
        Self {
            answers: vec![None; questions.len()],
            questions,
            current: 0,
            stage: Stage::Fresh,
            notes,
            unread,
            aside: None,
        }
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

    /// What to print above the answer row.
    pub fn pose(&mut self, timeout: Duration) -> String {
        if let Some(aside) = self.aside.take() {
            return aside;
        }
        let Some(question) = self.questions.get(self.current) else { return String::new() };
        let seconds = timeout.as_secs();
        let back = if self.current > 0 { ", /back goes back" } else { "" };
        let heading = match self.questions.len() {
            1 => format!("Question ({seconds} s; Enter skips)"),
            total => format!(
                "Question {} of {total} ({seconds} s; Enter skips, /skip skips the rest{back})",
                self.current + 1
            ),
        };
        let details = match (&question.form, &self.stage) {
            (_, Stage::Other(_)) => "\nYour own answer:".to_owned(),
            (Form::Choice(choice), _) => format!("\n{}", choice.listing()),
            (Form::Input { kind, placeholder }, _) => match (kind.hint(), placeholder.as_str()) {
                ("", "") => String::new(),
                (hint, "") => format!(" ({hint})"),
                ("", example) => format!(" (e.g. {example})"),
                (hint, example) => format!(" ({hint}; e.g. {example})"),
            },
        };
        let earlier = match &self.answers[self.current] {
            Some(SurveyAnswer::Given(answer)) => format!("\nEnter keeps your answer: {answer}"),
            _ => String::new(),
        };
        format!("{heading}\n{}{details}{earlier}", question.text)
    }

    pub fn answer(&mut self, line: &str) {
        let Some(question) = self.questions.get(self.current) else { return };
        let typed = line.trim();
        let so_far = if let Stage::Lines(lines) = &self.stage { lines.len() } else { 0 };
        if so_far + line.len() > MAX_ANSWER_BYTES {
            self.aside = Some(format!("That is too long: an answer holds {} KiB.", MAX_ANSWER_BYTES / 1024));
            return;
        }
        let read = match (&question.form, &mut self.stage) {
            _ if typed.is_empty() => return self.advance(None),
            (_, Stage::Other(picked)) => Ok([picked.as_slice(), &[typed.to_owned()]].concat().join(", ")),
            (_, Stage::Lines(lines)) => {
                *lines += &format!("\n{}", line.trim_end());
                Err(String::new())
            }
            (Form::Input { kind: InputType::Textarea, .. }, stage) => {
                *stage = Stage::Lines(line.trim_end().to_owned());
                Err(String::new())
            }
            (Form::Input { kind, .. }, _) => kind.read(typed),
            (Form::Choice(choice), stage) => choice.pick(typed).and_then(|Picked { labels, other }| {
                if other {
                    *stage = Stage::Other(labels);
                    return Err("Your own answer:".into());
                }
                Ok(labels.join(", "))
            }),
        };
        match read {
            Ok(answer) => self.advance(Some(answer)),
            Err(aside) => self.aside = Some(aside),
        }
    }

    pub fn back(&mut self) {
        match self.stage {
            Stage::Fresh if self.current == 0 => self.aside = Some("This is the first question.".into()),
            Stage::Fresh => self.current -= 1,
            Stage::Other(_) | Stage::Lines(_) => self.stage = Stage::Fresh,
        }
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
            // With no valid question, as opposed to none left to ask, the call itself was at fault.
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
            Stage::Other(picked) if !picked.is_empty() => Some(picked.join(", ")),
            Stage::Lines(lines) => Some(lines.clone()),
            Stage::Fresh | Stage::Other(_) => None,
        }
    }

    fn advance(&mut self, answer: Option<String>) {
        let given = answer.or_else(|| self.partial()).map(SurveyAnswer::Given);
        let slot = &mut self.answers[self.current];
        *slot = given.or(slot.take()).or(Some(SurveyAnswer::Skipped));
        self.stage = Stage::Fresh;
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
