//! The tools that a model can call: one file each, behind one small trait.

pub mod ask_user;
mod context;
pub mod files;
mod host;
mod lenient;
pub mod shell;
mod synonyms;
pub mod task;

use std::sync::Arc;

use async_trait::async_trait;
use serde::de::DeserializeOwned;

pub use context::{Consent, Context};
pub use host::*;
pub use synonyms::standardize;

use crate::conversation::{Json, ToolResult, ToolSpec};
use crate::protocol::{ToolStatus, ToolView};

/// Every tool that needs only its [`Context`]. `bash`, `task` and `ask_user` are made with what the session has.
/// A small model favours the first in its list, so those that write come last.
pub fn all() -> Vec<Arc<dyn Tool>> {
    let writer = files::Writer::default();
    vec![
        Arc::new(files::Grep),
        Arc::new(files::Read),
        Arc::new(files::Glob),
        Arc::new(files::Write(writer.clone())),
        Arc::new(files::Edit(writer)),
    ]
}

#[async_trait]
pub trait Tool: Send + Sync {
    fn spec(&self) -> ToolSpec;

    /// Calls of such tools run side by side.
    fn only_reads(&self) -> bool {
        false
    }

    /// Never dropped half-way: on a cancel it ends its work promptly, and only then returns.
    async fn run(&self, arguments: &str, context: &Context) -> Result<ToolResult, ToolError>;
}

/// Why a call did nothing. The text goes to the model, so it says what to do instead.
#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    #[error("{0}")]
    Failed(String),
    #[error("{0}")]
    Refused(String),
    #[error("Interrupted before it did anything.")]
    Cancelled,
}

impl From<ToolError> for ToolResult {
    fn from(error: ToolError) -> Self {
        let result = |status| Self::new(status, error.to_string());
        match error {
            ToolError::Failed(_) => result(ToolStatus::Failed),
            ToolError::Refused(_) => result(ToolStatus::Refused),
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
