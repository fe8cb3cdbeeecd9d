//! Open questions. One is shown at a time, under an id of its own each time it is put, so an answer
//! can only ever reach the question that it was typed at.

mod approval;
mod own;
mod survey;

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

pub use own::{Intent, Pick, Picking};

use self::approval::OpenApproval;
use self::own::Own;
use self::survey::OpenSurvey;
use super::{Engine, Presence};
use crate::protocol::{Event, Question, QuestionId, QuestionKind, SurveyAnswer};
use crate::tools::Approved;

#[derive(Default)]
pub struct Questions {
    /// What the user's own command led to. It comes before any question of the run.
    own: Option<Own>,
    of_run: VecDeque<OfRun>,
    shown: Option<Shown>,
}

enum OfRun {
    Approval(OpenApproval),
    Survey(Box<OpenSurvey>),
}

struct Shown {
    id: QuestionId,
    clock: Option<(Duration, Instant)>,
}

impl Questions {
    pub fn deadline(&self) -> Option<Instant> {
        self.shown.as_ref()?.clock.map(|(allowed, since)| since + allowed)
    }
}

/// A question without its id.
struct Posed {
    kind: QuestionKind,
    text: String,
    diff: Option<String>,
    initial: String,
    expected: bool,
}

impl Posed {
    fn new(kind: QuestionKind, text: impl Into<String>, expected: bool) -> Self {
        Self { kind, text: text.into(), diff: None, initial: String::new(), expected }
    }
}

impl Engine {
    pub(super) fn present_question(&mut self) {
        if self.questions.shown.is_some() {
            return;
        }
        let absence = (self.presence == Presence::Detached).then(|| self.absence_allowed());
        let survey_time = Duration::from_secs(self.kit.config.survey.timeout_secs.unsigned_abs());
        let (posed, timeout) = match (&mut self.questions.own, self.questions.of_run.front_mut()) {
            (Some(own), _) => (own.pose(), None),
            (None, Some(OfRun::Approval(approval))) => (approval.pose(), absence),
            (None, Some(OfRun::Survey(survey))) => (survey.pose(survey_time), Some(survey_time)),
            (None, None) => return,
        };
        let id = QuestionId(self.next_id());
        self.questions.shown = Some(Shown { id, clock: timeout.map(|allowed| (allowed, Instant::now())) });
        let Posed { kind, text, diff, initial, expected } = posed;
        self.outbox.push(Event::Asked(Question { id, kind, text, diff, initial, expected, timeout }));
    }

    /// Takes the question off the screen. If it is still open, it is put again.
    pub(super) fn withdraw_question(&mut self) {
        if let Some(shown) = self.questions.shown.take() {
            self.outbox.push(Event::Settled(shown.id));
        }
    }

    pub(super) async fn answer(&mut self, id: QuestionId, text: String) {
        if self.questions.shown.as_ref().is_none_or(|shown| shown.id != id) {
            return self.warn(format!("That question had closed, so this answer was not used: {text}"));
        }
        self.withdraw_question();
        if let Some(own) = self.questions.own.take() {
            return self.answer_own(own, text).await;
        }
        match self.questions.of_run.pop_front() {
            Some(OfRun::Approval(approval)) => {
                if let Some(again) = approval.answer(&text) {
                    self.questions.of_run.push_front(OfRun::Approval(again));
                }
            }
            Some(OfRun::Survey(mut open)) => {
                open.survey.answer(&text);
                self.go_on_with_survey(open);
            }
            None => {}
        }
    }

    pub(super) fn restart_clock(&mut self, id: QuestionId) {
        if let Some(Shown { clock: Some((_, since)), .. }) =
            self.questions.shown.as_mut().filter(|shown| shown.id == id)
        {
            *since = Instant::now();
        }
    }

    pub(super) fn time_out(&mut self) {
        self.withdraw_question();
        if let Some(question) = self.questions.of_run.pop_front() {
            self.tell("The question timed out, and nothing was picked.");
            question.end(Approved::NobodyToAsk, &SurveyAnswer::TimedOut);
        }
    }

    /// Closes a question that the user asked for, and says whether there was one.
    pub(super) fn dismiss_question(&mut self) -> bool {
        let Some(own) = self.questions.own.take() else { return false };
        self.withdraw_question();
        if let Own::Batch(prompts) = own
            && !prompts.is_empty()
        {
            self.outbox.push(Event::Dropped(prompts));
        }
        true
    }

    pub(super) fn cancel_run_questions(&mut self) {
        self.take_run_questions().for_each(|question| question.end(Approved::Cancelled, &SurveyAnswer::Cancelled));
    }

    /// The run has moved to the background, where nobody answers.
    pub(super) fn block_run_questions(&mut self) {
        for question in self.take_run_questions() {
            match question {
                OfRun::Approval(approval) => approval.end(Approved::NobodyToAsk),
                OfRun::Survey(survey) => survey.block(),
            }
        }
    }

    fn take_run_questions(&mut self) -> impl Iterator<Item = OfRun> + use<> {
        if self.questions.own.is_none() {
            self.withdraw_question();
        }
        std::mem::take(&mut self.questions.of_run).into_iter()
    }
}

impl OfRun {
    fn end(self, approved: Approved, rest: &SurveyAnswer) {
        match self {
            Self::Approval(approval) => approval.end(approved),
            Self::Survey(survey) => survey.end(rest),
        }
    }
}
