//! `/followup-behavior`, `/survey` and `/mode`.

use crate::config;
use crate::disk::blocking;
use crate::engine::Engine;
use crate::protocol::{Delivery, Mode};

impl Engine {
    pub(super) async fn set_followup_behavior(&mut self, value: Option<Delivery>) {
        if let Some(value) = value {
            self.kit.config.settings.followup_behavior = value;
            self.save(&["settings", "followup_behavior"], value.to_string().into()).await;
        }
        let value = self.kit.config.settings.followup_behavior;
        let meaning = match value {
            Delivery::Steer => "joins it",
            Delivery::FollowUp => "waits for the next",
        };
        self.list(format!("Follow-up behavior: {value} (a message sent during a turn {meaning})"));
    }

    pub(super) async fn set_survey(&mut self, value: Option<bool>) {
        if let Some(value) = value {
            self.kit.config.survey.enabled = value;
            self.save(&["survey", "enabled"], value.into()).await;
        }
        let config::Survey { enabled, max_questions, timeout_secs } = self.kit.config.survey;
        let state = if enabled { "on" } else { "off" };
        self.list(format!(
            "Surveys: {state} (enabled = {enabled}, max_questions = {max_questions}, timeout_secs = {timeout_secs})"
        ));
    }

    async fn save(&mut self, key: &'static [&str], value: toml_edit::Value) {
        let file = self.kit.paths.config_file.clone();
        if let Err(error) = blocking(move || config::save(&file, key, value)).await {
            self.warn(format!("The setting holds for this run, but could not be saved: {error}"));
        }
    }

    pub(super) fn set_mode(&mut self, mode: Option<Mode>) {
        match mode {
            Some(mode) => {
                self.kit.guard.set_mode(mode);
                self.list(format!("Mode: {mode}"));
            }
            None => self.list(format!("Mode: {} (of {})", self.kit.guard.mode(), Mode::WORDS.join(", "))),
        }
    }
}
