//! The words of a question, as they are printed above its answer row.

use crate::frontend::input::answer::{PLAN_KEYS, approval_keys, choice};
use crate::protocol::{
    ApprovalRequest, ApprovalSubject, Confirmation, InputType, LeaveTarget, PickList, Question, QuestionBody,
    SurveyForm, SurveyQuestion, SurveyStep,
};
use crate::util::text::{numbered, some_of};

/// The text may be empty, or have several lines. It does not include an approval's diff.
pub fn question_text(question: &Question) -> String {
    match &question.body {
        QuestionBody::Approval { request, .. } => format!("{}\n{}", approval_text(request), approval_keys(request)),
        QuestionBody::Survey { question: asked, .. } => match asked.step {
            // The question itself is still on the screen.
            SurveyStep::OwnAnswer if question.expected => OWN_ANSWER.into(),
            SurveyStep::NextLine if question.expected => String::new(),
            _ => survey(asked, question.timeout.unwrap_or_default().as_secs()),
        },
        QuestionBody::Confirm(confirmation) => confirm(confirmation),
        QuestionBody::Plan { text, is_edited: true } => format!("{text}\n\nCarry out this plan?\n{PLAN_KEYS}"),
        QuestionBody::Plan { .. } => format!("Carry out this plan?\n{PLAN_KEYS}"),
        QuestionBody::Pick(list) => pick(list),
        QuestionBody::BatchLine { so_far: 0 } => "Type one task on each line. An empty line starts them.".into(),
        QuestionBody::BatchLine { .. } => String::new(),
    }
}

const OWN_ANSWER: &str = "Your own answer:";

/// The question of an approval, without its keys.
pub fn approval_text(ApprovalRequest { subject, reason, .. }: &ApprovalRequest) -> String {
    let why = if reason.is_empty() { String::new() } else { format!(" ({reason})") };
    match subject {
        ApprovalSubject::Read { path } => format!("Read {path}{why}?"),
        ApprovalSubject::Write { path, .. } => format!("Write {path}{why}?"),
        ApprovalSubject::Run { command } => format!("Run this command{why}?\n{command}"),
        ApprovalSubject::Mcp { tool } => format!("Call {tool}{why}?"),
        ApprovalSubject::Net { host } => format!("Connect to {host}{why}?"),
        ApprovalSubject::Restore { path, quarantine } if quarantine.is_empty() => {
            format!("{path} {reason}. It has been restored. Remove it again?")
        }
        ApprovalSubject::Restore { path, quarantine } => {
            format!("{path} {reason}. It is set aside as {quarantine}. Put it back?")
        }
    }
}

fn confirm(confirmation: &Confirmation) -> String {
    match confirmation {
        Confirmation::Leave { to, cancels } => {
            let question = match to {
                LeaveTarget::NewConversation => "Start a new conversation?",
                LeaveTarget::OtherConversation => "Resume the other conversation?",
                LeaveTarget::Exit => "Exit?",
            };
            format!("{question} This will cancel {cancels}.")
        }
        Confirmation::Rewind { message, chat, files, cancels } => {
            let conversation = match chat {
                true => format!("The conversation goes back to just before \"{message}\", which becomes your draft."),
                false => "The conversation stays as it is.".into(),
            };
            let cancels = cancels.as_ref().map(|work| format!("\nThis will cancel {work}.")).unwrap_or_default();
            format!("{conversation}\n{}{cancels}", files.as_deref().unwrap_or("The files stay as they are."))
        }
        Confirmation::Keep { task, conflicts, protected } => {
            // Each protected path is named, since the user consents to it.
            let protected = (!protected.is_empty()).then(|| {
                format!("{task} changes the protected {}, which can make programs run later.\n", protected.join(", "))
            });
            let question = match some_of(conflicts.clone()) {
                Some(names) => format!(
                    "{task} conflicts with the workspace in {names}. Nothing has been changed.\nMerge it with conflict markers?"
                ),
                None => "Merge it?".into(),
            };
            protected.unwrap_or_default() + &question
        }
        Confirmation::Drop { task } => format!("Discard the change of {task}? That can't be undone."),
        Confirmation::Undo { plan: text } | Confirmation::Setup { text } => text.trim_end().into(),
    }
}

fn pick(PickList { title, labels, current, .. }: &PickList) -> String {
    let mark = |index| if Some(index) == *current { " (current)" } else { "" };
    let list = numbered(labels.iter().enumerate().map(|(index, label)| format!("{label}{}", mark(index))));
    if title.is_empty() { list } else { format!("{title}\n{list}") }
}

fn survey(SurveyQuestion { number, total, text, form, step, earlier }: &SurveyQuestion, seconds: u64) -> String {
    let back = if *number > 1 { ", /back goes back" } else { "" };
    let heading = match total {
        1 => format!("Question ({seconds} s; Enter skips)"),
        _ => format!("Question {number} of {total} ({seconds} s; Enter skips, /skip skips the rest{back})"),
    };
    let details = match form {
        _ if *step == SurveyStep::OwnAnswer => format!("\n{OWN_ANSWER}"),
        SurveyForm::Choice(options) => format!("\n{}", choice::listing(options)),
        SurveyForm::Input { kind, placeholder } => match (hint(*kind), placeholder.as_str()) {
            ("", "") => String::new(),
            (hint, "") => format!(" ({hint})"),
            ("", example) => format!(" (e.g. {example})"),
            (hint, example) => format!(" ({hint}; e.g. {example})"),
        },
    };
    let earlier = earlier.as_ref().map(|answer| format!("\nEnter keeps your answer: {answer}")).unwrap_or_default();
    format!("{heading}\n{text}{details}{earlier}")
}

fn hint(kind: InputType) -> &'static str {
    match kind {
        InputType::Text => "",
        InputType::Url => "a URL",
        InputType::Number => "a number",
        InputType::Date => "a date",
        InputType::Email => "an email address",
        InputType::Textarea => "several lines; end with an empty line",
    }
}
