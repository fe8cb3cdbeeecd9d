//! What a line means when it is typed at a question.

pub mod choice;
mod date;
mod value;

use crate::protocol::{
    AlwaysScope, Answer, ApprovalRequest, ApprovalSubject, Decision, PickList, Picked, PlanDecision, QuestionBody,
    SurveyForm, SurveyInput, SurveyQuestion, SurveyStep,
};

/// The kinds of row in which an answer is typed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AnswerRow {
    Approval,
    /// The command of an approval, which the user has chosen to edit.
    EditCommand,
    Survey,
    Confirm,
    Plan,
    Pick,
    BatchLine,
}

/// What a front end should do about a line that was typed at a question.
#[derive(Debug, PartialEq)]
pub enum AnswerAction {
    Answer(Answer),
    /// The line was neither yes nor no. It counts as no, and goes back to the user in case it was a message.
    TakenAsNo,
    /// The question stays open in its first row. The text says what would work.
    Invalid(String),
    /// The user wants to edit this command before it runs.
    Edit(String),
    /// The user wants to rewrite this plan in their editor.
    EditPlan(String),
}

/// The keys of a question about a plan.
pub const PLAN_KEYS: &str = "y go ahead, e edit it, b run it as an isolated task, n drop it, or type feedback";

impl AnswerRow {
    /// The row that a question starts with.
    pub fn of(question: &QuestionBody) -> Self {
        match question {
            QuestionBody::Approval { .. } => Self::Approval,
            QuestionBody::Survey { .. } => Self::Survey,
            QuestionBody::Confirm(_) => Self::Confirm,
            QuestionBody::Plan { .. } => Self::Plan,
            QuestionBody::Pick(_) => Self::Pick,
            QuestionBody::BatchLine { .. } => Self::BatchLine,
        }
    }

    pub fn prompt(self) -> &'static str {
        match self {
            Self::Approval => "allow> ",
            Self::EditCommand => "command> ",
            Self::Survey => "answer> ",
            Self::Confirm => "[y/N] ",
            Self::Plan => "plan> ",
            Self::Pick => "number> ",
            Self::BatchLine => "batch> ",
        }
    }

    /// Whether a line that starts with a slash can be a command here. In the other rows it is a path or a prompt.
    pub fn takes_commands(self) -> bool {
        !matches!(self, Self::EditCommand | Self::BatchLine)
    }

    pub fn read(self, question: &QuestionBody, line: &str) -> AnswerAction {
        let answer = match question {
            QuestionBody::Approval { request, .. } => return self.read_approval(request, line.trim()),
            QuestionBody::Confirm(_) => match yes_or_no(line) {
                None if !line.trim().is_empty() => return AnswerAction::TakenAsNo,
                answer => Ok(Answer::Confirm(answer == Some(true))),
            },
            QuestionBody::Survey { question, .. } => read_survey(question, line).map(Answer::Survey),
            QuestionBody::Plan { text, .. } => match line.to_lowercase().replace([',', '.', '!'], "").trim() {
                "" | "?" => Err(PLAN_KEYS.into()),
                "e" | "edit" => return AnswerAction::EditPlan(text.clone()),
                words if is_only_agreement(words) => Ok(PlanDecision::GoAhead),
                "b" => Ok(PlanDecision::Isolated),
                "n" | "no" => Ok(PlanDecision::Drop),
                _ => Ok(PlanDecision::Feedback(line.trim().into())),
            }
            .map(Answer::Plan),
            QuestionBody::Pick(list) => read_pick(list, line.trim()).map(Answer::Pick),
            QuestionBody::BatchLine { .. } => Ok(Answer::BatchLine((!line.trim().is_empty()).then(|| line.into()))),
        };
        answer.map_or_else(AnswerAction::Invalid, AnswerAction::Answer)
    }

    fn read_approval(self, request: &ApprovalRequest, line: &str) -> AnswerAction {
        let decision = match (line.to_lowercase().as_str(), request.command()) {
            ("", _) => None,
            _ if self == Self::EditCommand => Some(Decision::Edited(line.into())),
            ("?", _) => return AnswerAction::Invalid(approval_help(request)),
            ("y" | "yes", _) => Some(Decision::Once),
            ("a" | "always", _) => Some(Decision::Always),
            ("e" | "edit", Some(command)) => return AnswerAction::Edit(command.into()),
            ("e" | "edit", None) => None,
            ("n" | "no", _) => Some(Decision::No { reason: String::new() }),
            _ => Some(Decision::No { reason: line.into() }),
        };
        match decision.filter(|decision| request.offers(decision)) {
            Some(decision) => AnswerAction::Answer(Answer::Approval(decision)),
            None => AnswerAction::Invalid(approval_keys(request)),
        }
    }
}

/// Whether a reply to a plan says yes, and nothing more.
fn is_only_agreement(mut words: &str) -> bool {
    const PHRASES: [&str; 10] = ["yes", "y", "okay", "ok", "go ahead", "go", "do it", "proceed", "looks good", "lgtm"];
    loop {
        let mut rests = PHRASES.iter().filter_map(|phrase| words.strip_prefix(phrase));
        match rests.find(|rest| rest.is_empty() || rest.starts_with(' ')) {
            Some("" | " please") => return true,
            Some(rest) => words = rest.trim_start(),
            None => return false,
        }
    }
}

/// The lines that list the keys of an approval.
pub fn approval_keys(request: &ApprovalRequest) -> String {
    let edit = if request.command().is_some() { "e edit the command, " } else { "" };
    let reach = if matches!(request.subject, ApprovalSubject::Net { .. }) { " for this conversation" } else { "" };
    let keys = format!("y yes{reach}, {edit}n no (or say why not), ? help");
    always_allows(request).map_or_else(|| keys.clone(), |what| format!("{keys}\na always allow {what}"))
}

/// What each answer to an approval leads to.
fn approval_help(request: &ApprovalRequest) -> String {
    let has_diff = matches!(request.subject, ApprovalSubject::Write { diff: Some(_), .. });
    let reach =
        if matches!(request.subject, ApprovalSubject::Net { .. }) { "for this conversation" } else { "this once" };
    let rows = [
        Some(format!("y, yes      allows it {reach}")),
        always_allows(request).map(|what| format!("a, always   allows it, and always allows {what}")),
        request.command().map(|_| "e, edit     lets you change the command, and then runs it".into()),
        has_diff.then(|| "d, diff     shows the whole diff, and asks again".into()),
        Some("n, no       refuses it, and the turn goes on".into()),
        Some("other text  refuses it, and tells the model your reason".into()),
        Some("Esc         refuses it, and stops the turn".into()),
    ];
    rows.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

/// What the answer "always" would allow, if it is on offer.
pub fn always_allows(request: &ApprovalRequest) -> Option<String> {
    let always = match (&request.always, &request.subject) {
        (None, _) => return None,
        (Some(AlwaysScope::Project(rules)), _) => format!("{} in this project", rules.join(", ")),
        (Some(AlwaysScope::Conversation), ApprovalSubject::Run { .. }) => {
            "this exact command in this conversation".into()
        }
        (Some(AlwaysScope::Conversation), ApprovalSubject::Mcp { .. }) => "this tool in this conversation".into(),
        (Some(AlwaysScope::Conversation), _) => "this file in this conversation".into(),
    };
    Some(always)
}

/// `None` for a line that is neither.
pub fn yes_or_no(line: &str) -> Option<bool> {
    match line.trim().to_lowercase().as_str() {
        "y" | "yes" => Some(true),
        "n" | "no" => Some(false),
        _ => None,
    }
}

fn read_survey(question: &SurveyQuestion, line: &str) -> Result<SurveyInput, String> {
    match &question.form {
        _ if line.trim().is_empty() => Ok(SurveyInput::Next),
        SurveyForm::Choice(_) if question.step == SurveyStep::OwnAnswer => Ok(SurveyInput::Text(line.trim().into())),
        SurveyForm::Choice(options) => choice::pick(options, line.trim()),
        SurveyForm::Input { kind, .. } => value::read(*kind, line).map(SurveyInput::Text),
    }
}

fn read_pick(list: &PickList, line: &str) -> Result<Option<Picked>, String> {
    match line.parse::<usize>() {
        _ if line.is_empty() => Ok(None),
        Ok(number) if (1..=list.labels.len()).contains(&number) => Ok(Some(Picked::Index(number - 1))),
        Err(_) if list.takes_names => Ok(Some(Picked::Name(line.into()))),
        _ => Err(format!("Pick a number from 1 to {}, or press Enter to leave it.", list.labels.len())),
    }
}
