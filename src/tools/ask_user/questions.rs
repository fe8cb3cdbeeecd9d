//! Turns the model's arguments into questions that can be asked. A bad question is dropped without harming the others.

use serde_json::Value;

use crate::protocol::{Choice, ChoiceOption, InputType, SurveyForm};
use crate::tools::lenient;
use crate::util::text::{head, one_line};

/// No turn asks more than ten, so the rest of a longer list is only counted.
const MAX_QUESTIONS_READ: usize = 50;
const MAX_OPTIONS: usize = 20;
const MAX_QUESTION_BYTES: usize = 2000;
const MAX_LABEL_CHARS: usize = 200;

/// One valid question of the model's.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelQuestion {
    pub text: String,
    pub form: SurveyForm,
}

/// The questions of one `ask_user` call.
#[derive(Debug, Default)]
pub struct QuestionBatch {
    pub questions: Vec<ModelQuestion>,
    /// What was dropped or cut, for the model.
    pub notes: Vec<String>,
    /// How many questions came after the most that are read.
    pub unread: usize,
}

pub fn normalise(arguments: &Value) -> QuestionBatch {
    let sent = match field(arguments, &["questions"]) {
        Some(questions) => list(questions),
        None if field(arguments, &["question"]).is_some() => list(arguments),
        None => Vec::new(),
    };
    let mut batch = QuestionBatch { unread: sent.len().saturating_sub(MAX_QUESTIONS_READ), ..QuestionBatch::default() };
    for (index, value) in sent.iter().take(MAX_QUESTIONS_READ).enumerate() {
        let mut remarks = Vec::new();
        match question(value, &mut remarks) {
            Ok(question) => batch.questions.push(question),
            Err(why) => remarks = vec![format!("was dropped: {why}")],
        }
        batch.notes.extend(remarks.iter().map(|remark| format!("Your question {} {remark}.", index + 1)));
    }
    batch
}

fn question(value: &Value, remarks: &mut Vec<String>) -> Result<ModelQuestion, &'static str> {
    let whole = if value.is_string() { scalar(value) } else { text(value, &["question", "text", "prompt", "title"]) };
    if whole.is_empty() {
        return Err("it is blank");
    }
    if whole.len() > MAX_QUESTION_BYTES {
        remarks.push(format!("was cut to {MAX_QUESTION_BYTES} bytes"));
    }
    let kind = text(value, &["kind", "type"]).to_lowercase();
    let options = field(value, &["options", "choices"]).map(list).unwrap_or_default();
    let form = if kind.contains("choice") || kind.contains("select") || (kind != "input" && !options.is_empty()) {
        SurveyForm::Choice(choice(value, &options, kind.starts_with("multi"), remarks)?)
    } else {
        let named = Some(text(value, &["inputtype"])).filter(|name| !name.is_empty()).unwrap_or(kind);
        SurveyForm::Input { kind: input_type(&named), placeholder: label(&text(value, &["placeholder"])) }
    };
    Ok(ModelQuestion { text: head(&whole, MAX_QUESTION_BYTES).to_owned(), form })
}

fn input_type(name: &str) -> InputType {
    match name.to_lowercase().as_str() {
        "url" => InputType::Url,
        "number" | "integer" => InputType::Number,
        "date" => InputType::Date,
        "email" => InputType::Email,
        "textarea" => InputType::Textarea,
        _ => InputType::Text,
    }
}

fn choice(value: &Value, sent: &[Value], several: bool, remarks: &mut Vec<String>) -> Result<Choice, &'static str> {
    let descriptions = field(value, &["optiondescriptions"]).map(list).unwrap_or_default();
    let mut options: Vec<ChoiceOption> = Vec::new();
    for (index, option) in sent.iter().enumerate() {
        let name = if option.is_object() {
            text(option, &["label", "text", "title", "name", "value"])
        } else {
            scalar(option)
        };
        let name = label(&name);
        if name.is_empty() || options.iter().any(|known| known.label.to_lowercase() == name.to_lowercase()) {
            continue;
        }
        if options.len() == MAX_OPTIONS {
            remarks.push(format!("was cut to {MAX_OPTIONS} options"));
            break;
        }
        let description = descriptions.get(index).map_or_else(|| text(option, &["description"]), scalar);
        options.push(ChoiceOption { label: name, description: label(&description) });
    }
    if options.len() < 2 {
        return Err("a choice needs at least two different options");
    }
    let allow_other = flag(value, &["allowother"]).unwrap_or(true);
    if allow_other && options.len() > 2 {
        options.retain(|option| !option.label.eq_ignore_ascii_case("other"));
    }
    Ok(Choice { options, several: flag(value, &["multiselect", "multiple"]).unwrap_or(several), allow_other })
}

/// Looks a key up whatever its case and separators; `names` are lower case without any.
fn field<'a>(object: &'a Value, names: &[&str]) -> Option<&'a Value> {
    let object = object.as_object()?;
    names.iter().find_map(|name| {
        let is_named =
            |key: &str| key.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).eq(name.chars());
        object.iter().find(|(key, value)| is_named(key) && !value.is_null()).map(|(_, value)| value)
    })
}

/// An array, one that was sent as a JSON string, or a lone item.
fn list(value: &Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items.clone(),
        Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| vec![value.clone()]),
        _ => vec![value.clone()],
    }
}

fn scalar(value: &Value) -> String {
    match value {
        Value::String(text) => text.trim().to_owned(),
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        _ => String::new(),
    }
}

fn text(object: &Value, names: &[&str]) -> String {
    field(object, names).map(scalar).unwrap_or_default()
}

fn flag(object: &Value, names: &[&str]) -> Option<bool> {
    field(object, names).filter(|value| !scalar(value).is_empty()).and_then(|value| lenient::flag(value).ok())
}

fn label(text: &str) -> String {
    one_line(text, MAX_LABEL_CHARS)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_spellings_that_models_send_are_understood() {
        let batch = normalise(&json!({"questions": [
            {"question": " Port? ", "inputType": "NUMBER"},
            {"kind": "input", "question": "Name?", "input_type": "colour"},
            {"question": "Store?", "multiSelect": "true", "allowOther": false,
             "options": [{"label": "A", "description": "first"}, "a", 7, null]},
        ]}));
        let option =
            |label: &str, description: &str| ChoiceOption { label: label.into(), description: description.into() };
        let forms: Vec<_> = batch.questions.iter().map(|question| question.form.clone()).collect();
        assert_eq!(batch.questions[0].text, "Port?");
        assert_eq!(
            forms,
            [
                SurveyForm::Input { kind: InputType::Number, placeholder: String::new() },
                SurveyForm::Input { kind: InputType::Text, placeholder: String::new() },
                SurveyForm::Choice(Choice {
                    options: vec![option("A", "first"), option("7", "")],
                    several: true,
                    allow_other: false
                }),
            ]
        );
    }

    #[test]
    fn a_bad_question_is_dropped_alone() {
        let batch = normalise(&json!({"questions": [
            {"question": " "}, {"kind": "choice", "question": "One?", "options": ["x", "X"]}, "Why?",
        ]}));
        assert_eq!(batch.questions.len(), 1);
        assert_eq!(
            batch.notes,
            [
                "Your question 1 was dropped: it is blank.",
                "Your question 2 was dropped: a choice needs at least two different options.",
            ]
        );
    }
}
