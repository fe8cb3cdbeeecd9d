//! Puts the engine's questions to an editor. A choice becomes a permission request, and free text becomes a form.

use agent_client_protocol::v1::schema::{
    CreateElicitationRequest, ElicitationAction, ElicitationContentValue, ElicitationFormMode,
    ElicitationPropertySchema, ElicitationSchema, ElicitationSessionScope, PermissionOption, PermissionOptionKind,
    RequestPermissionOutcome, RequestPermissionRequest, SessionUpdate, StringPropertySchema, ToolCall, ToolCallContent,
    ToolCallId, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields,
};
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, ready};

use PermissionOptionKind::{AllowAlways, AllowOnce, RejectOnce};

use super::calls;
use super::diff::EditorDiff;
use super::updates::Updates;
use crate::frontend::input::answer::{AnswerAction, AnswerRow, always_allows, choice};
use crate::frontend::render::{approval_text, question_text, visible};
use crate::protocol::{
    Answer, ApprovalRequest, ApprovalSubject, CallNumber, CallRef, Choice, Command, Decision, Event, PickList, Picked,
    PlanDecision, Question, QuestionBody, QuestionId, StopKey, SurveyForm, SurveyInput, SurveyQuestion, SurveyStep,
};

/// An editor draws a button for each option, so a longer list is printed instead.
const MAX_OPTIONS: usize = 20;
const FORM_FIELD: &str = "answer";

/// What came of a question that was put to the editor.
pub enum QuestionReply {
    Send(Command),
    /// The command closes the question, and the text tells the user why nothing was picked.
    Unanswered(Command, String),
    /// What the user typed does not fit. The text says what would, and the question is put again.
    Invalid(String),
    /// The user has stopped the turn.
    Cancelled,
}

/// The question that the editor has been asked. Dropping it withdraws the request.
pub struct EditorQuestion {
    pub question: Question,
    /// `None` once the editor has replied.
    pub reply: Option<LocalBoxFuture<'static, QuestionReply>>,
    shown_as: Option<QuestionCall>,
}

/// The protocol asks only about tool calls, so a question that belongs to none gets a call of its own.
enum QuestionCall {
    OfTool(CallNumber),
    Own(ToolCallId),
}

/// A question as a list of buttons. The last one refuses.
struct Menu {
    title: String,
    content: Vec<ToolCallContent>,
    options: Vec<(String, PermissionOptionKind, Command)>,
}

impl EditorQuestion {
    /// `was_skipped` says that this survey question has been skipped before, and came back because it needs an answer.
    pub fn ask(question: Question, updates: &mut Updates, has_forms: bool, was_skipped: bool) -> Self {
        let answer = |answer| Command::Answer { id: question.id, answer };
        let at_once = |reply| (ready(reply).boxed_local(), None);
        let on_call = |menu: Menu, number| (menu.ask(calls::id(number), updates), Some(QuestionCall::OfTool(number)));
        let alone = |menu: Menu| {
            // A resumed session counts its questions from the start again.
            let id = ToolCallId::new(format!("question-{:x}", fastrand::u64(..)));
            updates.send(SessionUpdate::ToolCall(ToolCall::new(id.clone(), menu.title.clone())));
            (menu.ask(id.clone(), updates), Some(QuestionCall::Own(id)))
        };
        let (reply, shown_as) = match &question.body {
            QuestionBody::Approval { call: CallRef::Foreground(number), request } => {
                on_call(Menu::approval(question.id, request, updates), *number)
            }
            QuestionBody::Approval { call: CallRef::Task(task), request } => {
                let menu = Menu::approval(question.id, request, updates);
                alone(Menu { title: format!("{task}: {}", menu.title), ..menu })
            }
            QuestionBody::Confirm(_) => alone(Menu {
                title: "Go ahead?".into(),
                content: calls::verbatim(&visible(&question_text(&question))),
                options: vec![
                    ("Yes".into(), AllowOnce, answer(Answer::Confirm(true))),
                    ("No".into(), RejectOnce, answer(Answer::Confirm(false))),
                ],
            }),
            QuestionBody::Plan { .. } => alone(Menu {
                title: "Carry out this plan?".into(),
                content: Vec::new(),
                options: vec![
                    ("Go ahead".into(), AllowOnce, answer(Answer::Plan(PlanDecision::GoAhead))),
                    ("Run it as an isolated task".into(), AllowOnce, answer(Answer::Plan(PlanDecision::Isolated))),
                    ("Drop it".into(), RejectOnce, answer(Answer::Plan(PlanDecision::Drop))),
                ],
            }),
            QuestionBody::Pick(list) if list.labels.len() <= MAX_OPTIONS => alone(Menu::pick(question.id, list)),
            QuestionBody::Pick(_) => {
                updates.show(&Event::Listing(question_text(&question)));
                let advice = "To pick one of these, give it after the command.";
                at_once(QuestionReply::Unanswered(answer(Answer::Pick(None)), advice.into()))
            }
            QuestionBody::BatchLine { .. } => {
                let advice = "In an editor, /batch needs a file with one task a line.";
                at_once(QuestionReply::Unanswered(Command::Cancel(StopKey::CtrlD), advice.into()))
            }
            // An editor that allows every request would otherwise be asked for ever.
            QuestionBody::Survey { .. } if was_skipped => {
                let text = "A question that needs an answer got none, so the rest were skipped too.";
                at_once(QuestionReply::Unanswered(Command::slash("skip", ""), text.into()))
            }
            QuestionBody::Survey { call, question: asked } => {
                let skip = answer(Answer::Survey(SurveyInput::Next));
                match (&asked.form, asked.step) {
                    // A form gives all the lines at once.
                    (_, SurveyStep::NextLine) => at_once(QuestionReply::Send(skip)),
                    (SurveyForm::Choice(choice), SurveyStep::Start) if !(choice.several && has_forms) => {
                        on_call(Menu::choice(question.id, asked, choice, has_forms, skip), *call)
                    }
                    _ if has_forms => (form(&question, asked, skip, updates), None),

                    _ => {
                        let text = format!("This editor has no forms, so a question was skipped: {}", asked.text);
                        at_once(QuestionReply::Unanswered(skip, text))
                    }
                }
            }
        };
        Self { question, reply: Some(reply), shown_as }
    }

    /// Whether the reply moves on from this survey question with no answer.
    pub fn is_skipped_by(&self, reply: &QuestionReply) -> bool {
        let (QuestionReply::Send(command) | QuestionReply::Unanswered(command, _)) = reply else { return false };
        matches!(&self.question.body, QuestionBody::Survey { question, .. } if question.step != SurveyStep::NextLine)
            && matches!(command, Command::Answer { answer: Answer::Survey(SurveyInput::Next), .. })
    }

    /// Shows that the question is no longer open, and returns it.
    pub fn close(self, updates: &Updates) -> Question {
        match self.shown_as {
            Some(QuestionCall::OfTool(number)) => updates.resume_call(number),
            Some(QuestionCall::Own(id)) => {
                updates.update_call(id, ToolCallUpdateFields::new().status(ToolCallStatus::Completed));
            }
            None => {}
        }
        self.question
    }
}

impl Menu {
    fn approval(id: QuestionId, request: &ApprovalRequest, updates: &Updates) -> Self {
        let decide = |decision| Command::Answer { id, answer: Answer::Approval(decision) };
        let (content, yes) = match &request.subject {
            ApprovalSubject::Write { path, diff: Some(hunks) } => {
                (EditorDiff::read(hunks, path, &updates.folder).content, "Allow")
            }
            // A title may be cut short or read as Markdown, and nothing of a command may be hidden.
            ApprovalSubject::Run { command } => (calls::verbatim(&visible(command)), "Allow"),
            ApprovalSubject::Net { .. } => (Vec::new(), "Allow for this conversation"),
            _ => (Vec::new(), "Allow"),
        };
        let always = always_allows(request).map(|what| format!("Always allow {}", visible(&what)));
        let options = [
            Some((yes.into(), AllowOnce, decide(Decision::Once))),
            always.map(|label| (label, AllowAlways, decide(Decision::Always))),
            Some(("Refuse".into(), RejectOnce, decide(Decision::No { reason: String::new() }))),
        ];
        let title = visible(&approval_text(request)).replacen('\n', " ", 1);
        Self { title, content, options: options.into_iter().flatten().collect() }
    }

    fn pick(id: QuestionId, list: &PickList) -> Self {
        let pick = |picked| Command::Answer { id, answer: Answer::Pick(picked) };
        let items = list.labels.iter().enumerate().map(|(index, label)| {
            let mark = if list.current == Some(index) { " (current)" } else { "" };
            (format!("{label}{mark}"), AllowOnce, pick(Some(Picked::Index(index))))
        });
        let title = if list.title.is_empty() { "Which one?".into() } else { list.title.clone() };
        Self { title, content: Vec::new(), options: items.chain([("None".into(), RejectOnce, pick(None))]).collect() }
    }

    fn choice(id: QuestionId, asked: &SurveyQuestion, choice: &Choice, has_forms: bool, skip: Command) -> Self {
        let pick =
            |indices, other| Command::Answer { id, answer: Answer::Survey(SurveyInput::Options { indices, other }) };
        let items = choice.options.iter().enumerate().map(|(index, option)| {
            let label = format!("{}: {}", option.label, option.description).trim_end_matches([':', ' ']).to_owned();
            (label, AllowOnce, pick(vec![index], false))
        });
        let other = (choice.allow_other && has_forms).then(|| ("Other".into(), AllowOnce, pick(Vec::new(), true)));
        let options = items.chain(other).chain([("Skip".into(), RejectOnce, skip)]).collect();
        Self { title: asked.text.clone(), content: Vec::new(), options }
    }

    fn ask(self, call: ToolCallId, updates: &Updates) -> LocalBoxFuture<'static, QuestionReply> {
        let Self { title, content, mut options } = self;
        let fields = ToolCallUpdateFields::new().status(ToolCallStatus::Pending).title(title).content(content);
        let buttons = options.iter().enumerate();
        let buttons = buttons.map(|(index, (label, kind, _))| PermissionOption::new(index.to_string(), label, *kind));
        let request = RequestPermissionRequest::new(
            updates.session.clone(),
            ToolCallUpdate::new(call, fields),
            buttons.collect(),
        );
        let response = updates.editor.send_request(request).block_task();
        async move {
            let problem = match response.await.map(|response| response.outcome) {
                Ok(RequestPermissionOutcome::Selected(picked)) => match picked.option_id.0.parse::<usize>() {
                    Ok(index) if index < options.len() => return QuestionReply::Send(options.swap_remove(index).2),
                    _ => format!("`{}` is not one of the options", picked.option_id),
                },
                Ok(_) => return QuestionReply::Cancelled,
                Err(error) => error.message,
            };
            let text = format!("The editor gave no answer, which counts as no: {problem}");
            options.pop().map_or(QuestionReply::Cancelled, |(.., refusal)| QuestionReply::Unanswered(refusal, text))
        }
        .boxed_local()
    }
}

/// Asks for one text, which is read as if it had been typed in a terminal.
fn form(
    question: &Question,
    asked: &SurveyQuestion,
    skip: Command,
    updates: &Updates,
) -> LocalBoxFuture<'static, QuestionReply> {
    let (message, hint) = match &asked.form {
        SurveyForm::Choice(options) if asked.step == SurveyStep::Start => {
            (format!("{}\n{}", asked.text, choice::listing(options)), None)
        }
        SurveyForm::Input { placeholder, .. } if !placeholder.is_empty() => {
            (asked.text.clone(), Some(format!("For example: {placeholder}")))
        }
        _ => (asked.text.clone(), None),
    };
    let mut schema = ElicitationSchema::new();
    let field = StringPropertySchema::new().title("Your answer").description(hint);
    schema.properties.insert(FORM_FIELD.into(), ElicitationPropertySchema::String(field));
    let mode = ElicitationFormMode::new(ElicitationSessionScope::new(updates.session.clone()), schema);
    let response = updates.editor.send_request(CreateElicitationRequest::new(mode, message)).block_task();
    let Question { id, body, .. } = question.clone();
    async move {
        let typed = match response.await.map(|response| response.action) {
            Ok(ElicitationAction::Accept(form)) => form.content.and_then(|mut fields| fields.remove(FORM_FIELD)),
            Ok(_) => None,
            Err(error) => {
                return QuestionReply::Unanswered(skip, format!("The editor gave no answer: {}", error.message));
            }
        };
        let Some(ElicitationContentValue::String(line)) = typed else { return QuestionReply::Send(skip) };
        match AnswerRow::Survey.read(&body, &line) {
            AnswerAction::Invalid(problem) => QuestionReply::Invalid(problem),
            AnswerAction::Answer(answer) if !line.trim().is_empty() => {
                QuestionReply::Send(Command::Answer { id, answer })
            }
            _ => QuestionReply::Send(skip),
        }
    }
    .boxed_local()
}
