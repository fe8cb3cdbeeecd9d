//! A survey's questions and answers. A survey is a list of questions that the model asks the user.

use serde::{Deserialize, Serialize};

/// The question that a survey has come to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SurveyQuestion {
    /// Its place in the survey, from 1.
    pub number: usize,
    pub total: usize,
    pub text: String,
    pub form: SurveyForm,
    pub step: SurveyStep,
    /// The answer that the user gave before going back to this question.
    pub earlier: Option<String>,
}

/// The kind of answer that a survey question takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SurveyForm {
    Input { kind: InputType, placeholder: String },
    Choice(Choice),
}

/// The kind of value that the user is asked to type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum InputType {
    Text,
    Url,
    Number,
    Date,
    Email,
    /// Text of several lines.
    Textarea,
}

/// The options of a multiple-choice question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub options: Vec<ChoiceOption>,
    /// Whether more than one may be picked.
    pub several: bool,
    /// Whether the user may give an answer of their own.
    pub allow_other: bool,
}

/// One option of a multiple-choice question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChoiceOption {
    pub label: String,
    pub description: String,
}

/// How far the user has got with an answer that takes more than one input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SurveyStep {
    Start,
    /// "Other" was picked, and its text is still to come.
    OwnAnswer,
    /// A text of several lines has begun.
    NextLine,
}

/// What the user entered at a survey question.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SurveyInput {
    /// Moves on, keeping whatever has been answered so far.
    Next,
    Text(String),
    /// Indices into the options. `other` is set if the user wants to add an answer of their own.
    Options {
        indices: Vec<usize>,
        other: bool,
    },
}

/// One question of a finished survey, with what became of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SurveyItem {
    pub question: String,
    pub answer: SurveyAnswer,
}

/// The answer to a survey question, or the reason why there is none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SurveyAnswer {
    Given(String),
    Skipped,
    TimedOut,
    Cancelled,
}
