//! The tools that a model can call: one file each, behind one small trait.

pub mod ask_user;
mod context;
pub mod files;
mod host;
mod info;
mod lenient;
pub mod parts;
mod recording;
pub mod shell;
pub mod task;
mod unknown;

use std::sync::Arc;

use async_trait::async_trait;
use serde::de::DeserializeOwned;

pub use context::{Consent, ToolContext};
pub use host::*;
pub use info::{HookForm, Parameter, ToolInfo};
pub use unknown::{OnUnknown, run};

use crate::protocol::{Call, CallDetail, CallNumber, ToolStatus, ToolView};
use crate::session::conversation::{Json, ToolCall, ToolResult, ToolSpec};

/// The built-in tools that both turns and tasks have, in the order in which the model is told of them.
pub fn all(shell: Arc<shell::Shell>) -> Vec<Arc<dyn Tool>> {
    let writer = files::FileWriter::default();
    vec![
        shell,
        Arc::new(files::Grep),
        Arc::new(files::Read),
        Arc::new(files::Glob),
        Arc::new(files::Write(writer.clone())),
        Arc::new(files::Edit(writer.clone())),
        Arc::new(files::ApplyPatch(writer)),
    ]
}

/// What each built-in tool says about itself, including the two that only turns have.
pub fn built_in() -> impl Iterator<Item = &'static ToolInfo> {
    all(Arc::default()).into_iter().filter_map(|tool| tool.info()).chain([&task::INFO, &ask_user::INFO])
}

pub fn info(name: &str) -> Option<&'static ToolInfo> {
    built_in().find(|tool| tool.name == name)
}

/// The call as its tool describes it.
pub fn describe(call: &ToolCall, number: CallNumber) -> Call {
    let detail = info(&call.name).and_then(|tool| Some((tool.describe)(&tool.standardize(&call.arguments)?)));
    Call { number, tool: call.name.clone(), detail: detail.unwrap_or_else(|| CallDetail::other(&call.arguments)) }
}

/// The call with its arguments under their proper names. Arguments that can't be read are left for the tool to refuse.
pub fn standardize(call: &ToolCall) -> ToolCall {
    let arguments = info(&call.name).and_then(|tool| tool.standardize(&call.arguments));
    ToolCall { arguments: arguments.map_or_else(|| call.arguments.clone(), |all| all.to_json()), ..call.clone() }
}

/// Something that the model can call.
#[async_trait]
pub trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    /// `None` for a tool that is not built in.
    fn info(&self) -> Option<&'static ToolInfo> {
        None
    }

    /// Calls of such tools run side by side.
    fn only_reads(&self) -> bool {
        false
    }

    /// Never dropped half-way: on a cancel it ends its work promptly, and only then returns.
    async fn run(&self, arguments: &str, context: &ToolContext) -> Result<ToolResult, ToolError>;
}

/// Why a call did nothing. The text goes to the model, so it says what to do instead.
#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    #[error("{0}")]
    Failed(String),
    #[error("{}", .0.for_model)]
    Refused(Refusal),
    #[error("Interrupted before it did anything.")]
    Cancelled,
}

/// Why a call was refused, in words for the model and in words for the user.
#[derive(Debug)]
pub struct Refusal {
    for_model: String,
    for_user: String,
}

impl Refusal {
    pub fn new(reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self { for_model: reason.clone(), for_user: reason }
    }

    fn by_user() -> Self {
        Self { for_model: "The user refused this.".into(), for_user: "You refused this.".into() }
    }

    /// Tells only the model what to do instead.
    pub fn advising(self, advice: &str) -> Self {
        Self { for_model: format!("{} {advice}", self.for_model), ..self }
    }
}

impl From<ToolError> for ToolResult {
    fn from(error: ToolError) -> Self {
        let result = |status| Self::new(status, error.to_string());
        match &error {
            ToolError::Failed(_) => result(ToolStatus::Failed),
            ToolError::Refused(Refusal { for_model, for_user }) if for_model == for_user => result(ToolStatus::Refused),
            ToolError::Refused(refusal) => {
                result(ToolStatus::Refused).shown_as(ToolView::Output(refusal.for_user.clone()))
            }
            // The words are for the model. The user reads `Interrupted` once, from the turn's own line.
            ToolError::Cancelled => result(ToolStatus::Interrupted).shown_as(ToolView::Summary(String::new())),
        }
    }
}

pub fn spec(name: &str, description: &str, parameters: serde_json::Value) -> ToolSpec {
    ToolSpec { name: name.into(), description: description.into(), parameters: Json(parameters.to_string()) }
}

/// Reads a call's arguments. Models send nothing at all for `{}`.
pub fn parse<T: DeserializeOwned>(arguments: &str) -> Result<T, ToolError> {
    let parsed = match arguments.trim() {
        "" => serde_json::from_str("{}"),
        object if object.starts_with('{') => serde_json::from_str(object),
        // Serde would fill a struct from an array, which hooks could not read.
        _ => Err(serde::de::Error::custom("they are not a JSON object")),
    };
    parsed.map_err(|error| {
        ToolError::Failed(format!("Invalid arguments: {error}. Call it again with a JSON object that fits its schema."))
    })
}
