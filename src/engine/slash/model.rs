//! `/model`.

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
                self.services.model = model;
            }
            Err(reason) => self.warn(reason),
        }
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
