//! `/usage`.

use crate::engine::Engine;
use crate::engine::slow_command::OnCancel;

impl Engine {
    pub(super) fn show_usage(&mut self) {
        let (usage, held, model) =
            (self.session.state.usage.clone(), self.session.state.foreground.tokens(), self.services.model.clone());
        let is_priced = model.is_priced();
        self.after(async move { usage.describe(held, model.window().await, is_priced) }, OnCancel::Abandon, Self::list);
    }
}
