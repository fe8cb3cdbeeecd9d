//! `/followup-behavior`, `/survey` and `/mode`.

use crate::config;
use crate::engine::Engine;
use crate::engine::slow_command::OnCancel;
use crate::protocol::{Delivery, Event, Mode};

impl Engine {
    pub(super) fn set_followup_behavior(&mut self, value: Option<Delivery>) {
        if let Some(value) = value {
            self.services.config.settings.followup_behavior = value;
            self.save(&["settings", "followup_behavior"], value.to_string().into());
        }
        let value = self.services.config.settings.followup_behavior;
        let meaning = match value {
            Delivery::Steer => "joins it",
            Delivery::FollowUp => "waits for the next",
        };
        self.list(format!("Follow-up behavior: {value} (a message sent during a turn {meaning})"));
    }

    pub(super) fn set_survey(&mut self, value: Option<bool>) {
        if let Some(value) = value {
            self.services.config.survey.enabled = value;
            self.save(&["survey", "enabled"], value.into());
        }
        let config::SurveyConfig { enabled, max_questions, timeout_secs } = self.services.config.survey;
        let state = if enabled { "on" } else { "off" };
        self.list(format!(
            "Surveys: {state} (enabled = {enabled}, max_questions = {max_questions}, timeout_secs = {timeout_secs})"
        ));
    }

    fn save(&mut self, key: &'static [&str], value: toml_edit::Value) {
        let file = self.session.workspace.paths.config_file.clone();
        self.after_blocking(
            move || config::save(&file, key, value),
            OnCancel::Finish,
            |engine, saved| {
                if let Err(error) = saved {
                    engine.warn(format!("The setting holds for this run, but could not be saved: {error}"));
                }
            },
        );
    }

    pub(super) fn set_mode(&mut self, mode: Option<Mode>) {
        match mode {
            Some(mode) => {
                self.session.workspace.guard.set_mode(mode);
                self.outbox.push(Event::ModeChanged(mode));
                self.log_settings();
            }
            None => self.list(format!("Mode: {} (of {})", self.session.workspace.guard.mode(), Mode::WORDS.join(", "))),
        }
    }
}
