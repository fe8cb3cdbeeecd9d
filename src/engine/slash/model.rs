//! `/model` and `/effort`.

use crate::engine::Engine;
use crate::engine::questions::CommandQuestion;
use crate::engine::slow_command::OnCancel;
use crate::protocol::{Event, PickList};

impl Engine {
    pub(in crate::engine) fn set_model(&mut self, name: Option<String>) {
        let Some(name) = name else {
            let catalog = self.services.catalog.clone();
            return self.after(async move { catalog.list().await }, OnCancel::Abandon, Self::offer_models);
        };
        match self.services.resolve(&name) {
            Ok(model) => {
                let is_delayed = self.session.foreground.is_some();
                self.outbox.push(Event::ModelChanged { model: model.name().into(), is_delayed });
                let chosen = self.services.model.chosen_effort().map(|level| model.with_effort(level));
                let model = chosen
                    .transpose()
                    .unwrap_or_else(|error| {
                        self.warn(error.to_string());
                        None
                    })
                    .unwrap_or(model);
                let earlier = std::mem::replace(&mut self.services.model, model);
                self.log_settings();
                if earlier.effort() != self.services.model.effort() {
                    self.announce_effort();
                }
            }
            Err(reason) => self.warn(reason),
        }
    }

    pub(super) fn set_effort(&mut self, level: Option<String>) {
        let model = &self.services.model;
        let Some(level) = level else {
            let choices = match model.effort_levels() {
                Some(levels) if levels.is_empty() => format!(" ({} has no levels)", model.name()),
                Some(levels) => format!(" (of {})", levels.join(", ")),
                None => String::new(),
            };
            return self.list(format!("Effort: {}{choices}", model.effort().unwrap_or("the server's default")));
        };
        match model.with_effort(&level) {
            Ok(model) => {
                self.services.model = model;
                self.announce_effort();
            }
            Err(error) => self.warn(error.to_string()),
        }
    }

    fn announce_effort(&mut self) {
        self.log_settings();
        let (effort, is_delayed) = (self.services.model.effort().map(Into::into), self.session.foreground.is_some());
        self.outbox.push(Event::EffortChanged { effort, is_delayed });
    }

    fn offer_models(&mut self, mut names: Vec<String>) {
        let current = self.services.model.name().to_owned();
        if !names.contains(&current) {
            names.insert(0, current.clone());
        }
        let current = names.iter().position(|name| *name == current);
        let list = PickList { title: String::new(), labels: names.clone(), current, takes_names: true };
        self.ask(CommandQuestion::Pick { list, values: names, on_pick: |engine, name| engine.set_model(Some(name)) });
    }
}
