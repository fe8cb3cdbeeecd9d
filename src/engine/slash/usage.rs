//! `/usage`.

use crate::engine::Engine;
use crate::engine::commands::Aside;
use crate::protocol::{Event, Usage};

impl Engine {
    pub(super) fn show_usage(&mut self) {
        let (ledger, held, model) = (self.session.ledger.clone(), self.session.thread.tokens(), self.kit.model.clone());
        let is_priced = model.cost(&Usage::default()).is_some();
        self.asides
            .spawn(async move { Aside::Show(Event::Listing(ledger.describe(held, model.window().await, is_priced))) });
    }
}
