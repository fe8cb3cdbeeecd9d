//! The model, effort and mode of a session, which are logged so that it comes back as it was left.

use super::Engine;
use super::runs::RunOwner;
use crate::session::log::{KeptSettings, LogEvent};

/// Which settings were given on the command line. They win over those of a resumed session.
#[derive(Clone, Copy, Default)]
pub struct GivenFlags {
    pub model: bool,
    pub effort: bool,
    pub mode: bool,
}

impl Engine {
    /// Logs the settings in force, if the log has others.
    pub(super) fn log_settings(&mut self) {
        let model = &self.services.model;
        let (effort, mode) = (model.chosen_effort().map(Into::into), self.services.guard.mode());
        let settings = KeptSettings { model: model.name().into(), effort, mode };
        if self.session.state.settings.as_ref() != Some(&settings) {
            self.session.record(RunOwner::Foreground, LogEvent::Settings(settings));
        }
    }

    /// On a terminal, takes on the settings of the session that has just been resumed. Scripts rely on getting the
    /// configured ones, so they are only warned. Returns the warnings.
    pub(super) fn restore_settings(&mut self) -> Vec<String> {
        let (state, flags) = (&self.session.state, self.services.flags);
        // A log of 0.2.0 has only the model.
        let model = state.settings.as_ref().map_or(&state.foreground.conversation.epoch().model, |kept| &kept.model);
        let model =
            Some(model.clone()).filter(|name| !flags.model && !name.is_empty() && name != self.services.model.name());
        let effort = state.settings.as_ref().and_then(|kept| kept.effort.clone()).filter(|_| !flags.effort);
        let current = self.services.guard.mode();
        let mode = state.settings.as_ref().map(|kept| kept.mode).filter(|mode| !flags.mode && *mode < current);
        if !self.services.attended {
            let now = self.services.model.name();
            let model =
                model.map(|name| format!("This session used the model {name}, and now uses {now}. --model sets it."));
            let mode =
                mode.map(|mode| format!("This session was in {mode} mode, and is now in {current}. --mode sets it."));
            return model.into_iter().chain(mode).collect();
        }
        mode.into_iter().for_each(|mode| self.services.guard.set_mode(mode));
        let mut warnings = Vec::new();
        let flagged_effort = self.services.model.chosen_effort().filter(|_| flags.effort).map(str::to_owned);
        match model.map(|name| (self.services.resolve(&name), name)) {
            Some((Ok(model), _)) => self.services.model = model,
            Some((Err(reason), name)) => {
                warnings.push(format!("This session used {name}, which can't be used now. {reason}"))
            }
            None => {}
        }
        match flagged_effort.or(effort).map(|level| self.services.model.with_effort(&level)) {
            Some(Ok(model)) => self.services.model = model,
            Some(Err(error)) => warnings.push(error.to_string()),
            None => {}
        }
        warnings
    }
}
