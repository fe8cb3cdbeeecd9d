//! The settings that slash commands show and change.

use std::ops::RangeInclusive;

use super::Engine;
use super::commands::Aside;
use super::questions::{Pick, Picking};
use crate::config;
use crate::disk::blocking;
use crate::protocol::{Delivery, Mode};

const SURVEY_QUESTIONS: RangeInclusive<i64> = 1..=10;
const SURVEY_SECONDS: RangeInclusive<i64> = 10..=600;

impl Engine {
    pub(super) fn clamp_survey_settings(&mut self) {
        let config::Survey { max_questions, timeout_secs, .. } = self.kit.config.survey;
        self.kit.config.survey.max_questions = self.clamped("max_questions", max_questions, SURVEY_QUESTIONS);
        self.kit.config.survey.timeout_secs = self.clamped("timeout_secs", timeout_secs, SURVEY_SECONDS);
    }

    fn clamped(&mut self, key: &str, given: i64, range: RangeInclusive<i64>) -> i64 {
        let (least, most) = range.into_inner();
        let value = given.clamp(least, most);
        if value != given {
            self.warn(format!("survey.{key} is {given}, outside {least}-{most}. Using {value}."));
        }
        value
    }

    pub(super) async fn set_followup_behavior(&mut self, value: Option<Delivery>) {
        if let Some(value) = value {
            self.kit.config.settings.followup_behavior = value;
            self.save(&["settings", "followup_behavior"], value.to_string().into()).await;
        }
        let value = self.kit.config.settings.followup_behavior;
        let meaning = match value {
            Delivery::Steer => "joins that turn",
            Delivery::FollowUp => "waits for a turn of its own",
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

    pub(super) fn set_model(&mut self, name: Option<String>) {
        let Some(name) = name else {
            let catalog = self.kit.catalog.clone();
            self.asides.spawn(async move { Aside::Models(catalog.list().await) });
            return;
        };
        match self.kit.resolve(&name) {
            Ok(model) => {
                let when = if self.session.foreground.is_some() { ", from the next turn" } else { "" };
                self.list(format!("Model: {}{when}", model.name()));
                self.kit.model = model;
            }
            Err(reason) => self.warn(reason),
        }
    }

    pub(super) fn offer_models(&mut self, mut names: Vec<String>) {
        let current = self.kit.model.name().to_owned();
        if !names.contains(&current) {
            names.insert(0, current.clone());
        }
        let label = |name: &String| if *name == current { format!("{name} (current)") } else { name.clone() };
        let choices = names.iter().map(|name| (name.clone(), label(name))).collect();
        self.ask_pick(Pick { what: Picking::Model, choices });
    }
}
