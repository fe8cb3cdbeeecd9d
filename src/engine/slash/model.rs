//! `/model`.

use crate::engine::Engine;
use crate::engine::commands::Aside;
use crate::engine::questions::{Pick, Picking};

impl Engine {
    pub(in crate::engine) fn set_model(&mut self, name: Option<String>) {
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

    pub(in crate::engine) fn offer_models(&mut self, mut names: Vec<String>) {
        let current = self.kit.model.name().to_owned();
        if !names.contains(&current) {
            names.insert(0, current.clone());
        }
        let label = |name: &String| if *name == current { format!("{name} (current)") } else { name.clone() };
        let choices = names.iter().map(|name| (name.clone(), label(name))).collect();
        self.ask_pick(Pick { what: Picking::Model, choices });
    }
}
