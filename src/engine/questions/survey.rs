//! Puts a survey to the user, within the turn's limit on questions, and logs each answer as it comes.

use std::ops::RangeInclusive;
use std::time::Duration;

use tokio::sync::oneshot;

use super::{OfRun, Posed};
use crate::config;
use crate::conversation::{Change, ToolResult};
use crate::engine::Engine;
use crate::engine::runs::Home;
use crate::protocol::{QuestionKind, SurveyAnswer, ToolStatus};
use crate::tools::ToolError;
use crate::tools::ask_user::{Survey, nobody_can_answer};

const SURVEY_QUESTIONS: RangeInclusive<i64> = 1..=10;
const SURVEY_SECONDS: RangeInclusive<i64> = 10..=600;

type Reply = oneshot::Sender<Result<ToolResult, ToolError>>;

pub struct OpenSurvey {
    pub survey: Survey,
    /// Which call of the reply asked.
    call: usize,
    reply: Reply,
    /// Whether the user's last line was meant for it.
    is_under_way: bool,
}

impl OpenSurvey {
    pub(super) fn pose(&mut self, timeout: Duration) -> Posed {
        Posed::new(QuestionKind::Survey, self.survey.pose(timeout), std::mem::take(&mut self.is_under_way))
    }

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
        let config::Survey { max_questions, timeout_secs, .. } = self.kit.config.survey;
        self.kit.config.survey.max_questions = self.clamped("max_questions", max_questions, SURVEY_QUESTIONS);
        self.kit.config.survey.timeout_secs = self.clamped("timeout_secs", timeout_secs, SURVEY_SECONDS);
    }

    fn clamped(&mut self, key: &str, given: i64, range: RangeInclusive<i64>) -> i64 {
        let (least, most) = range.into_inner();
        let value = given.clamp(least, most);
        if value != given {
            self.warn(format!("survey.{key} is {given}, outside {least}-{most}. Using {value}."));
        }
        value
    }

    pub(in crate::engine) fn ask_survey(&mut self, home: Home, call: usize, mut survey: Survey, reply: Reply) {
        let (Home::Foreground, true, Some(foreground)) = (home, self.kit.can_survey(), &mut self.session.foreground)
        else {
            return drop(reply.send(Err(nobody_can_answer())));
        };
        let allowed = self.kit.config.survey.max_questions.unsigned_abs() as usize;
        foreground.questions_asked += survey.limit(allowed.saturating_sub(foreground.questions_asked));
        self.keep_asking(Box::new(OpenSurvey { survey, call, reply, is_under_way: false }));
    }

    pub(super) fn go_on_with_survey(&mut self, mut open: Box<OpenSurvey>) {
        open.is_under_way = true;
        self.keep_asking(open);
    }

    fn keep_asking(&mut self, open: Box<OpenSurvey>) {
        let result = open.survey.result(&SurveyAnswer::Cancelled);
        self.session.record(Home::Foreground, Change::Provisional { index: open.call, result });
        if open.survey.is_over() {
            open.end(&SurveyAnswer::Skipped);
        } else {
            self.questions.of_run.push_front(OfRun::Survey(open));
        }
    }

    pub(in crate::engine) fn skip_survey(&mut self) {
        if let Some(open) = self.take_survey() {
            open.end(&SurveyAnswer::Skipped);
        }
    }

    pub(in crate::engine) fn back_in_survey(&mut self) {
        if let Some(mut open) = self.take_survey() {
            open.survey.back();
            self.go_on_with_survey(open);
        }
    }

    fn take_survey(&mut self) -> Option<Box<OpenSurvey>> {
        let is_shown = self.questions.own.is_none();
        match self.questions.of_run.pop_front_if(|question| is_shown && matches!(question, OfRun::Survey(_))) {
            Some(OfRun::Survey(open)) => {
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
