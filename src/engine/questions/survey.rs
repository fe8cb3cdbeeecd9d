//! Puts a survey to the user, within the turn's limit on questions, and logs each answer as it comes.

use std::ops::RangeInclusive;

use tokio::sync::oneshot;

use super::RunQuestion;
use crate::config;
use crate::engine::Engine;
use crate::engine::runs::RunOwner;
use crate::protocol::{CallNumber, SurveyAnswer, SurveyInput, ToolStatus};
use crate::session::conversation::{Change, ToolResult};
use crate::tools::ToolError;
use crate::tools::ask_user::{Survey, nobody_can_answer};

const SURVEY_QUESTIONS: RangeInclusive<i64> = 1..=10;
const SURVEY_SECONDS: RangeInclusive<i64> = 10..=600;

type SurveySender = oneshot::Sender<Result<ToolResult, ToolError>>;

/// A survey that has not been finished yet.
pub struct OpenSurvey {
    pub survey: Survey,
    pub(super) call: CallNumber,
    /// The call's place in its reply.
    index: usize,
    reply: SurveySender,
    /// Whether the user's last line was meant for it.
    pub(super) is_under_way: bool,
}

impl OpenSurvey {
    pub(super) fn end(self, rest: &SurveyAnswer) {
        let _ = self.reply.send(Ok(self.survey.result(rest)));
    }

    pub(super) fn block(self) {
        let mut result = self.survey.result(&SurveyAnswer::Cancelled);
        result.text += &format!("\nBlocked: this work was moved to the background. {}", nobody_can_answer());
        let _ = self.reply.send(Ok(ToolResult { status: ToolStatus::Refused, ..result }));
    }
}

impl Engine {
    pub(in crate::engine) fn clamp_survey_settings(&mut self) {
        let config::SurveyConfig { max_questions, timeout_secs, .. } = self.services.config.survey;
        self.services.config.survey.max_questions = self.clamped("max_questions", max_questions, SURVEY_QUESTIONS);
        self.services.config.survey.timeout_secs = self.clamped("timeout_secs", timeout_secs, SURVEY_SECONDS);
    }

    fn clamped(&mut self, key: &str, given: i64, range: RangeInclusive<i64>) -> i64 {
        let (least, most) = range.into_inner();
        let value = given.clamp(least, most);
        if value != given {
            self.warn(format!("survey.{key} is {given}, outside {least}-{most}. Using {value}."));
        }
        value
    }

    pub(in crate::engine) fn ask_survey(
        &mut self,
        owner: RunOwner,
        index: usize,
        mut survey: Survey,
        reply: SurveySender,
    ) {
        let may_ask = if survey.is_of_server { self.services.attended } else { self.services.can_survey() };
        let call = self.foreground_call(owner, index).filter(|_| may_ask).map(|call| call.number);
        let (Some(call), Some(foreground)) = (call, &mut self.session.foreground) else {
            return drop(reply.send(Err(nobody_can_answer())));
        };
        let allowed = self.services.config.survey.max_questions.unsigned_abs() as usize;
        if !survey.is_of_server {
            foreground.questions_asked += survey.limit(allowed.saturating_sub(foreground.questions_asked));
        }
        self.keep_asking(Box::new(OpenSurvey { survey, call, index, reply, is_under_way: false }));
    }

    pub(super) fn answer_survey(&mut self, mut open: Box<OpenSurvey>, input: SurveyInput) {
        if let Err(error) = open.survey.answer(input) {
            self.tell(error.to_string());
        }
        open.is_under_way = true;
        self.keep_asking(open);
    }

    fn keep_asking(&mut self, open: Box<OpenSurvey>) {
        // What the user tells a server is not for the model.
        if !open.survey.is_of_server {
            let result = open.survey.result(&SurveyAnswer::Cancelled);
            self.session.record(RunOwner::Foreground, Change::Provisional { index: open.index, result });
        }
        if open.survey.is_over() {
            open.end(&SurveyAnswer::Skipped);
        } else {
            self.questions.of_run.push_front(RunQuestion::Survey(open));
        }
    }

    pub(in crate::engine) fn skip_survey(&mut self) {
        if let Some(open) = self.take_survey() {
            open.end(&SurveyAnswer::Skipped);
        }
    }

    pub(in crate::engine) fn back_in_survey(&mut self) {
        if let Some(mut open) = self.take_survey() {
            if !open.survey.back() {
                self.tell("This is the first question.");
            }
            open.is_under_way = true;
            self.keep_asking(open);
        }
    }

    fn take_survey(&mut self) -> Option<Box<OpenSurvey>> {
        let is_shown = self.questions.of_command.is_none();
        match self.questions.of_run.pop_front_if(|question| is_shown && matches!(question, RunQuestion::Survey(_))) {
            Some(RunQuestion::Survey(open)) => {
                self.withdraw_question();
                Some(open)
            }
            _ => {
                self.tell("No survey is open.");
                None
            }
        }
    }
}
