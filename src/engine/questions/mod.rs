//! Open questions. One is shown at a time. It gets a new id each time it is asked, so an answer can only reach the
//! question that it was typed at.

mod approval;
mod command;
mod survey;

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

pub use command::CommandQuestion;

use self::approval::OpenApproval;

use self::survey::OpenSurvey;
use super::{Engine, Presence};
use crate::protocol::{Answer, CallRef, Confirmation, Event, Question, QuestionBody, QuestionId, SurveyAnswer, TaskId};
use crate::tools::Unanswered;

/// The questions that wait for the user, and which of them is on the screen.
#[derive(Default)]
pub struct Questions {
    /// What the user's own command led to. It comes before any question of the run.
    of_command: Option<CommandQuestion>,
    of_run: VecDeque<RunQuestion>,
    shown: Option<ShownQuestion>,
}

enum RunQuestion {
    Approval(OpenApproval),
    Survey(Box<OpenSurvey>),
}

struct ShownQuestion {
    id: QuestionId,
    clock: Option<(Duration, Instant)>,
}

impl Questions {
    /// Whether the open question is one of `/new`, `/resume` or `/exit`, or another list to pick from.
    pub fn is_about_leaving(&self) -> bool {
        matches!(
            self.of_command,
            Some(CommandQuestion::Confirm { about: Confirmation::Leave { .. }, .. } | CommandQuestion::Pick { .. })
        )
    }

    pub fn is_about_a_plan(&self) -> bool {
        matches!(self.of_command, Some(CommandQuestion::Plan(_)))
    }

    pub fn any_open(&self) -> bool {
        self.of_command.is_some() || !self.of_run.is_empty()
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.shown.as_ref()?.clock.map(|(allowed, since)| since + allowed)
    }
}

impl Engine {
    pub(super) fn present_question(&mut self) {
        while matches!(self.questions.of_run.front(), Some(RunQuestion::Approval(open)) if open.is_abandoned()) {
            self.questions.of_run.pop_front();
            if self.questions.of_command.is_none() {
                self.withdraw_question();
            }
        }
        if self.questions.shown.is_some() {
            return;
        }
        let absence = (self.presence == Presence::Detached).then(|| self.absence_allowed());
        let survey_time = Duration::from_secs(self.services.config.survey.timeout_secs.unsigned_abs());
        let (body, expected, timeout) = match (&self.questions.of_command, self.questions.of_run.front_mut()) {
            // A plan comes long after its command, so what the user is typing by then is not meant for it.
            (Some(question @ CommandQuestion::Plan(plan)), _) => (question.body(), plan.is_edited, None),
            (Some(question), _) => (question.body(), true, None),
            (None, Some(RunQuestion::Approval(OpenApproval { call, request, .. }))) => {
                (QuestionBody::Approval { call: CallRef::Foreground(*call), request: request.clone() }, false, absence)
            }
            (None, Some(RunQuestion::Survey(open))) => {
                let Some(question) = open.survey.question() else { return };
                let expected = std::mem::take(&mut open.is_under_way);
                (QuestionBody::Survey { call: open.call, question }, expected, Some(survey_time))
            }
            (None, None) => return,
        };
        let id = QuestionId(self.next_id());
        self.questions.shown = Some(ShownQuestion { id, clock: timeout.map(|allowed| (allowed, Instant::now())) });
        self.outbox.push(Event::Asked(Question { id, body, expected, timeout }));
    }

    /// Takes the question off the screen. If it is still open, it is put again.
    pub(super) fn withdraw_question(&mut self) {
        if let Some(shown) = self.questions.shown.take() {
            self.outbox.push(Event::Settled(shown.id));
        }
    }

    pub(super) fn answer(&mut self, id: QuestionId, answer: Answer) {
        if self.questions.shown.as_ref().is_none_or(|shown| shown.id != id) {
            let typed = answer.text().map(|text| format!(": {text}")).unwrap_or_else(|| ".".into());
            return self.warn(format!("That question had closed, so this answer was not used{typed}"));
        }
        self.withdraw_question();
        if let Some(question) = self.questions.of_command.take() {
            return self.answer_command_question(question, answer);
        }
        match (self.questions.of_run.pop_front(), answer) {
            (Some(RunQuestion::Approval(open)), Answer::Approval(decision)) if open.request.offers(&decision) => {
                open.end(Ok(decision));
            }
            (Some(RunQuestion::Survey(open)), Answer::Survey(input)) => self.answer_survey(open, input),
            // The answer doesn't fit the question, which is asked again.
            (Some(question), _) => self.questions.of_run.push_front(question),
            (None, _) => {}
        }
    }

    pub(super) fn restart_clock(&mut self, id: QuestionId) {
        if let Some(ShownQuestion { clock: Some((_, since)), .. }) =
            self.questions.shown.as_mut().filter(|shown| shown.id == id)
        {
            *since = Instant::now();
        }
    }

    pub(super) fn time_out(&mut self) {
        self.withdraw_question();
        if let Some(question) = self.questions.of_run.pop_front() {
            self.tell("The question timed out, and nothing was picked.");
            question.end(Unanswered::NobodyToAsk, &SurveyAnswer::TimedOut);
        }
    }

    /// Closes a question that the user asked for, and says whether there was one.
    pub(super) fn dismiss_question(&mut self) -> bool {
        let Some(question) = self.questions.of_command.take() else { return false };
        self.withdraw_question();
        match question {
            CommandQuestion::Batch(_, prompts) if !prompts.is_empty() => self.outbox.push(Event::Dropped(prompts)),
            _ => {}
        }
        true
    }

    pub(super) fn cancel_run_questions(&mut self) {
        self.take_run_questions().for_each(|question| question.end(Unanswered::Cancelled, &SurveyAnswer::Cancelled));
    }

    /// The run has moved to the background, where nobody answers.
    pub(super) fn block_run_questions(&mut self, task: TaskId) {
        for question in self.take_run_questions() {
            match question {
                RunQuestion::Approval(approval) => {
                    let decision = self.decide_for_task(task, approval.request.clone());
                    approval.end(decision);
                }
                RunQuestion::Survey(survey) => survey.block(),
            }
        }
    }

    fn take_run_questions(&mut self) -> impl Iterator<Item = RunQuestion> + use<> {
        if self.questions.of_command.is_none() {
            self.withdraw_question();
        }
        std::mem::take(&mut self.questions.of_run).into_iter()
    }
}

impl RunQuestion {
    fn end(self, why: Unanswered, rest: &SurveyAnswer) {
        match self {
            Self::Approval(approval) => approval.end(Err(why)),
            Self::Survey(survey) => survey.end(rest),
        }
    }
}
