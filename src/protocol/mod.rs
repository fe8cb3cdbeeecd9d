//! All that crosses between a front end and the engine, as plain serde data.

mod call;
mod changes;
mod command;
mod event;
mod question;
pub mod slash;
mod survey;
mod values;

pub use call::*;
pub use changes::*;
pub use command::*;
pub use event::*;
pub use question::*;
pub use survey::*;
pub use values::*;

use tokio::sync::mpsc;

/// How many events may wait for a front end before the engine slows its runs down.
const EVENT_BUFFER: usize = 64;

/// A front end's side of the two channels.
pub struct FrontPort {
    pub commands: mpsc::UnboundedSender<Command>,
    pub events: mpsc::Receiver<Event>,
}

/// The engine's side of the two channels.
pub struct EnginePort {
    pub commands: mpsc::UnboundedReceiver<Command>,
    pub events: mpsc::Sender<Event>,
}

/// Commands are unbounded so that a cancel never waits; events are bounded so that memory is.
pub fn ports() -> (FrontPort, EnginePort) {
    let (command_sender, commands) = mpsc::unbounded_channel();
    let (event_sender, events) = mpsc::channel(EVENT_BUFFER);
    (FrontPort { commands: command_sender, events }, EnginePort { commands, events: event_sender })
}
