//! `/usage`.

use crate::agent::ContextParts;
use crate::engine::Engine;
use crate::engine::slow_command::OnCancel;

impl Engine {
    pub(super) fn show_usage(&mut self) {
        let (usage, held, model) =
            (self.session.state.usage.clone(), self.session.state.foreground.tokens(), self.services.model.clone());
        let parts = ContextParts::of(&self.session.state.foreground.conversation);
        let is_priced = model.is_priced();
        self.after(
            async move { usage.describe(held, &parts, model.window().await, is_priced) },
            OnCancel::Abandon,
            Self::list,
        );
    }
}
