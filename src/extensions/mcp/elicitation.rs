//! This module puts a server's request for input to the user, as numbered questions. MCP calls that elicitation.

use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction};

use super::form::{self, FormField};
use crate::protocol::{Choice, ChoiceOption, SurveyAnswer, SurveyForm, ToolView};
use crate::tools::ToolHost;
use crate::tools::ask_user::Survey;
use crate::util::json::JsonObject;
use crate::util::text;

const MAX_MESSAGE_BYTES: usize = 2000;
const MAX_FIELDS: usize = 50;
const DECLINE: &str = "Decline";

/// Returns `None` if this call can't ask anyone, as in a task or a script.
pub async fn ask(server: &str, request: &ElicitRequestParams, host: &dyn ToolHost) -> Option<ElicitResult> {
    let opening = |message: &str| format!("The MCP server {server} asks: {}", text::head(message, MAX_MESSAGE_BYTES));
    match request {
        ElicitRequestParams::FormElicitationParams { message, requested_schema, .. } => {
            let fields = form::fields(requested_schema);
            if fields.len() > MAX_FIELDS {
                host.warn(&format!("The MCP server {server} sent a form of over {MAX_FIELDS} fields; it was declined"));
                return Some(ElicitResult::new(ElicitationAction::Decline));
            }
            fill_in(server, opening(message), fields, host).await
        }
        ElicitRequestParams::UrlElicitationParams { message, url, .. } => {
            let text = format!("{}\nIt wants you to open this address:\n{url}", opening(message));
            let answers = put(vec![consent(text, "I have opened it")], host).await?;
            Some(ElicitResult::new(action(answers.last())))
        }
        _ => Some(ElicitResult::new(ElicitationAction::Decline)),
    }
}

/// Nothing is sent without a yes to the last question. Fields with a wrong answer are asked again.
async fn fill_in(
    server: &str,
    mut opening: String,
    mut open: Vec<FormField>,
    host: &dyn ToolHost,
) -> Option<ElicitResult> {
    let mut content = JsonObject::new();
    loop {
        let mut questions: Vec<_> = open.iter().map(FormField::question).collect();
        let last = match open.len() {
            0 => consent(String::new(), "Accept"),
            _ => consent(format!("Send your answers to {server}?"), "Send"),
        };
        questions.push(last.clone());
        questions[0].0 = format!("{opening}\n{}", questions[0].0).trim_end().to_owned();
        let answers = put(questions, host).await?;
        let has_typed = answers.iter().any(|answer| matches!(answer, SurveyAnswer::Given(_)));
        let action = match answers.last() {
            // `/skip` passes over the last question too, and must not throw away what was typed before it.
            Some(SurveyAnswer::Skipped) if has_typed => action(put(vec![last], host).await?.last()),
            consent => action(consent),
        };
        if action != ElicitationAction::Accept {
            return Some(ElicitResult::new(action));
        }
        let (mut wrong, mut problems) = (Vec::new(), Vec::new());
        for (field, answer) in open.into_iter().zip(&answers) {
            match field.value(if let SurveyAnswer::Given(text) = answer { Some(text) } else { None }) {
                Ok(value) => content.extend(value.map(|value| (field.name, value))),
                Err(problem) => {
                    problems.push(problem);
                    wrong.push(field);
                }
            }
        }
        if wrong.is_empty() {
            return Some(ElicitResult::new(action).with_content(content.into()));
        }
        (open, opening) = (wrong, format!("Nothing was sent to {server} yet. {}", problems.join(" ")));
    }
}

async fn put(questions: Vec<(String, SurveyForm)>, host: &dyn ToolHost) -> Option<Vec<SurveyAnswer>> {
    match host.survey(Survey::of_server(questions)).await.ok()?.view? {
        ToolView::Survey(items) => Some(items.into_iter().map(|item| item.answer).collect()),
        _ => None,
    }
}

fn consent(text: String, yes: &str) -> (String, SurveyForm) {
    let options = [yes, DECLINE].map(|label| ChoiceOption { label: label.into(), description: String::new() });
    (text, SurveyForm::Choice(Choice { options: options.into(), several: false, allow_other: false }))
}

fn action(consent: Option<&SurveyAnswer>) -> ElicitationAction {
    match consent {
        Some(SurveyAnswer::Given(label)) if label != DECLINE => ElicitationAction::Accept,
        Some(SurveyAnswer::Given(_) | SurveyAnswer::Skipped) => ElicitationAction::Decline,
        Some(SurveyAnswer::TimedOut | SurveyAnswer::Cancelled) | None => ElicitationAction::Cancel,
    }
}
