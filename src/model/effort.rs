//! This module decides how hard a model is asked to think.

use super::client::Model;
use super::known::ThinkingStyle;
use super::providers::Vendor;
use crate::protocol::Api;

/// This word gives up an earlier choice of effort.
const DEFAULT: &str = "default";

/// This says that a model does not take an effort level.
#[derive(Debug, thiserror::Error)]
pub enum EffortError {
    #[error("{0} has no effort setting.")]
    NoLevels(String),
    #[error("{model} has no effort `{level}`. It takes {}.", .levels.join(", "))]
    UnknownLevel { model: String, level: String, levels: Vec<&'static str> },
}

impl Model {
    /// The effort that requests ask for: the user's choice, then the config's, then the vendor's advice. `None` leaves
    /// it to the server.
    pub fn effort(&self) -> Option<&str> {
        self.chosen_effort().or(self.settings.reasoning_effort.as_deref()).or_else(|| self.advised_effort())
    }

    /// The effort that `--effort` or `/effort` set.
    pub fn chosen_effort(&self) -> Option<&str> {
        self.chosen_effort.as_deref()
    }

    /// The levels that the model takes, if the catalogue has it.
    pub fn effort_levels(&self) -> Option<Vec<&'static str>> {
        self.known.map(|known| known.efforts())
    }

    /// A model that the catalogue lacks gets the level as it is given.
    pub fn with_effort(&self, level: &str) -> Result<Self, EffortError> {
        let (level, model) = (level.trim(), self.name().to_owned());
        let level = match self.effort_levels() {
            _ if level.is_empty() || level.eq_ignore_ascii_case(DEFAULT) => None,
            None => Some(level),
            Some(levels) if levels.is_empty() => return Err(EffortError::NoLevels(model)),
            Some(levels) => match levels.iter().find(|known| known.eq_ignore_ascii_case(level)) {
                Some(known) => Some(*known),
                None => return Err(EffortError::UnknownLevel { model, level: level.to_owned(), levels }),
            },
        };
        Ok(Self { chosen_effort: level.map(Into::into), ..self.clone() })
    }

    /// Turns thinking on for the models that would otherwise not think, and whose makers advise it for coding.
    fn advised_effort(&self) -> Option<&'static str> {
        let known = self.known?;
        let level = match (known.vendor, self.endpoint.api) {
            // In its own dialect, Claude's thinking is turned on without naming an effort.
            (Vendor::Anthropic, Api::Chat) if known.thinking == ThinkingStyle::Adaptive => "high",
            // On Chat, OpenAI's newer models refuse tools together with reasoning.
            (Vendor::OpenAi, Api::Responses) if known.efforts().contains(&"none") => "medium",
            (Vendor::Mistral, _) if self.endpoint.vendor == Vendor::Mistral => "high",
            _ => return None,
        };
        known.efforts().contains(&level).then_some(level)
    }
}
