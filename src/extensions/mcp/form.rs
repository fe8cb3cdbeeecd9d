//! This module turns the fields of a server's form into questions, and the answers into values of the right type.

use rmcp::model::ElicitationSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::protocol::{Choice, ChoiceOption, InputType, SurveyForm};
use crate::util::json;
use crate::util::text::one_line;

const MAX_LABEL_CHARS: usize = 200;
/// A survey joins the labels of several picked options with this.
const SEPARATOR: &str = ", ";

/// This is one field of a form.
pub struct FormField {
    pub name: String,
    is_required: bool,
    schema: FieldSchema,
    /// The label and the value of each option. A field without options is typed.
    options: Vec<(String, Value)>,
}

/// This is the part of JSON Schema that MCP allows for a field. The library has a type for each of nine forms.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FieldSchema {
    #[serde(rename = "type")]
    kind: String,
    title: Option<String>,
    description: Option<String>,
    format: String,
    default: Option<Value>,
    #[serde(alias = "minLength", alias = "minItems")]
    minimum: Option<f64>,
    #[serde(alias = "maxLength", alias = "maxItems")]
    maximum: Option<f64>,
    #[serde(rename = "enum")]
    values: Vec<String>,
    enum_names: Option<Vec<String>>,
    #[serde(alias = "anyOf")]
    one_of: Vec<TitledValue>,
    items: Option<Box<FieldSchema>>,
}

#[derive(Deserialize)]
struct TitledValue {
    #[serde(rename = "const")]
    value: String,
    title: String,
}

/// Returns the fields in the order that the server gave them.
pub fn fields(form: &ElicitationSchema) -> Vec<FormField> {
    let mut fields = Vec::from_iter(form.properties.iter().map(|(name, schema)| {
        let schema: FieldSchema = serde_json::to_value(schema).and_then(serde_json::from_value).unwrap_or_default();
        let is_required = form.required.iter().flatten().any(|required| required == name);
        FormField { name: name.clone(), is_required, options: schema.options(), schema }
    }));
    fields.sort_by_key(|field| form.property_order.iter().flatten().position(|name| *name == field.name));
    fields
}

impl FieldSchema {
    /// An answer comes back as labels, so they are made distinct, and free of the separator.
    fn options(&self) -> Vec<(String, Value)> {
        if self.kind == "boolean" {
            return vec![("Yes".into(), true.into()), ("No".into(), false.into())];
        }
        let list = self.items.as_deref().unwrap_or(self);
        let labels = list.enum_names.as_ref().filter(|names| names.len() == list.values.len()).unwrap_or(&list.values);
        let titled = list.one_of.iter().map(|option| (&option.title, &option.value));
        let mut options: Vec<(String, Value)> = Vec::new();
        for (label, value) in labels.iter().zip(&list.values).chain(titled) {
            let mut label = one_line(label, MAX_LABEL_CHARS).replace(SEPARATOR, "; ");
            if label.is_empty() || options.iter().any(|(earlier, _)| *earlier == label) {
                label += &format!(" ({})", options.len() + 1);
            }
            options.push((label, value.as_str().into()));
        }
        options
    }
}

impl FormField {
    pub fn question(&self) -> (String, SurveyForm) {
        let mut text = self.title();
        text.extend(self.schema.description.iter().map(|about| format!(": {}", one_line(about, 1000))));
        match &self.schema.default {
            Some(default) => text += &format!(" [default: {}]", self.label_of(default)),
            None if self.is_required => text += " [required]",
            None => {}
        }
        if self.options.is_empty() {
            let kind = match (self.schema.kind.as_str(), self.schema.format.as_str()) {
                ("number" | "integer", _) => InputType::Number,
                (_, "email") => InputType::Email,
                (_, "date") => InputType::Date,
                _ => InputType::Text,
            };
            let example = if self.schema.format == "date-time" { "2030-01-31T14:00:00Z" } else { "" };
            return (text, SurveyForm::Input { kind, placeholder: example.into() });
        }
        let options =
            self.options.iter().map(|(label, _)| ChoiceOption { label: label.clone(), description: "".into() });
        let several = self.schema.kind == "array";
        (text, SurveyForm::Choice(Choice { options: options.collect(), several, allow_other: false }))
    }

    /// Returns the value to send, which for a skipped field is its default. The error is a sentence for the user.
    pub fn value(&self, answer: Option<&str>) -> Result<Option<Value>, String> {
        let needs = |what: &str| format!("{} needs {what}.", self.title());
        let Some(answer) = answer else {
            let default = self.schema.default.clone();
            return if self.is_required && default.is_none() { Err(needs("an answer")) } else { Ok(default) };
        };
        let picked = self.options.iter().filter(|(label, _)| answer.split(SEPARATOR).any(|picked| picked == label));
        let mut picked: Vec<_> = picked.map(|(_, value)| value.clone()).collect();
        let number = answer.trim().parse().ok().filter(|number: &f64| number.is_finite());
        let (size, unit, value) = match (self.schema.kind.as_str(), self.schema.format.as_str()) {
            ("array", _) => (picked.len() as f64, " options", picked.into()),
            _ if !self.options.is_empty() => return Ok(picked.pop()),
            ("integer", _) => {
                let whole: i64 = answer.trim().parse().map_err(|_| needs("a whole number"))?;
                (whole as f64, "", whole.into())
            }
            ("number", _) => number.map(|number| (number, "", number.into())).ok_or_else(|| needs("a number"))?,
            (_, "uri") if url::Url::parse(answer).is_err() => return Err(needs("an address with its scheme")),
            (_, "date-time") if answer.parse::<jiff::Timestamp>().is_err() => {
                return Err(needs("a date, a time and a zone"));
            }
            _ => (answer.chars().count() as f64, " characters", Value::from(answer)),
        };
        match (self.schema.minimum, self.schema.maximum) {
            (Some(least), _) if size < least => Err(needs(&format!("at least {least}{unit}"))),
            (_, Some(most)) if size > most => Err(needs(&format!("at most {most}{unit}"))),
            _ => Ok(Some(value)),
        }
    }

    fn title(&self) -> String {
        one_line(self.schema.title.as_deref().unwrap_or(&self.name), MAX_LABEL_CHARS)
    }

    fn label_of(&self, value: &Value) -> String {
        match (value, self.options.iter().find(|(_, option)| option == value)) {
            (_, Some((label, _))) => label.clone(),
            (Value::Array(all), _) => all.iter().map(|one| self.label_of(one)).collect::<Vec<_>>().join(SEPARATOR),
            _ => one_line(&json::text(value.clone()), MAX_LABEL_CHARS),
        }
    }
}
