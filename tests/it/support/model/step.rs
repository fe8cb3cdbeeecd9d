//! These functions write the scripted model's answers. Each starts a step, and the step's methods add to it in order.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Request, Shared};

/// A step is the scripted model's answer to one request.
#[derive(Clone, Default)]
pub struct Step {
    pub(super) kind: ResponseKind,
    pub(super) actions: Vec<Action>,
    pub(super) headers: Vec<(String, String)>,
    /// Holds back the first byte.
    pub(super) gate: Option<Gate>,
    pub(super) usage: Option<(usize, usize)>,
    pub(super) cached: usize,
    pub(super) cut_off: bool,
}

/// This says whether a step is a streamed reply, an HTTP error, a literal body, or computed from the request.
#[derive(Clone, Default)]
pub(super) enum ResponseKind {
    #[default]
    Reply,
    Error(u16, String),
    Raw(u16),
    Computed(Arc<dyn Fn(&Request) -> Step + Send + Sync>),
}

/// An action is one thing that the server does while it sends a response.
#[derive(Clone)]
pub(super) enum Action {
    Text(String),
    Thought(String),
    Call { name: String, arguments: String },
    Error(String),
    Bytes(Vec<u8>),
    Wait(Gate),
    Pause(Duration),
    Endless(String),
    Break,
}

/// A gate holds a reply back until the test opens it.
#[derive(Clone, Default)]
pub struct Gate(pub(super) Arc<Shared<GateState>>);

/// This records whether a reply has reached a gate, and whether the test has opened it.
#[derive(Default)]
pub(super) struct GateState {
    pub reached: bool,
    pub open: bool,
}

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn open(&self) {
        self.0.change(|gate| gate.open = true);
    }

    /// Waits until a reply is held here.
    #[track_caller]
    pub fn reached(&self) -> &Self {
        self.0.wait("a reply to reach the gate", |gate| gate.reached.then_some(()));
        self
    }
}

/// A reply with nothing in it.
pub fn nothing() -> Step {
    Step::default()
}

pub fn says(text: impl Into<String>) -> Step {
    nothing().says(text)
}

/// Says each piece as a delta of its own.
pub fn streams(pieces: impl IntoIterator<Item = impl Into<String>>) -> Step {
    pieces.into_iter().fold(nothing(), Step::says)
}

pub fn thinks(text: impl Into<String>) -> Step {
    nothing().thinks(text)
}

/// Calls `bash`.
pub fn runs(command: impl Into<String>) -> Step {
    nothing().runs(command)
}

pub fn calls(tool: &str, arguments: Value) -> Step {
    nothing().calls(tool, arguments)
}

/// Never sends a byte.
pub fn hangs() -> Step {
    nothing().after(&Gate::new())
}

/// An HTTP error, in the dialect's shape.
pub fn fails(status: u16, message: &str) -> Step {
    Step { kind: ResponseKind::Error(status, message.to_owned()), ..Step::default() }
}

/// A response with exactly this body.
pub fn raw(status: u16, body: impl Into<Vec<u8>>) -> Step {
    Step { kind: ResponseKind::Raw(status), ..Step::default() }.sends(body)
}

/// A step made when the request comes.
pub fn answers(make: impl Fn(&Request) -> Step + Send + Sync + 'static) -> Step {
    Step { kind: ResponseKind::Computed(Arc::new(make)), ..Step::default() }
}

impl Step {
    fn action(mut self, action: Action) -> Self {
        self.actions.push(action);
        self
    }

    pub fn says(self, text: impl Into<String>) -> Self {
        self.action(Action::Text(text.into()))
    }

    pub fn thinks(self, text: impl Into<String>) -> Self {
        self.action(Action::Thought(text.into()))
    }

    pub fn runs(self, command: impl Into<String>) -> Self {
        self.calls("bash", json!({ "command": command.into() }))
    }

    pub fn calls(self, tool: &str, arguments: Value) -> Self {
        self.calls_raw(tool, &arguments.to_string())
    }

    /// A call with any text for arguments. For half a call, follow it with `hangs`, `breaks` or `cut_off`.
    pub fn calls_raw(self, tool: &str, arguments: &str) -> Self {
        self.action(Action::Call { name: tool.to_owned(), arguments: arguments.to_owned() })
    }

    /// Puts these bytes in the body as they are.
    pub fn sends(self, bytes: impl Into<Vec<u8>>) -> Self {
        self.action(Action::Bytes(bytes.into()))
    }

    /// Holds the stream open at this point until the gate opens.
    pub fn waits(self, gate: &Gate) -> Self {
        self.action(Action::Wait(gate.clone()))
    }

    /// Holds the stream open at this point for good.
    pub fn hangs(self) -> Self {
        self.waits(&Gate::new())
    }

    /// For pacing a stream. To order events, use a gate.
    pub fn pauses(self, time: Duration) -> Self {
        self.action(Action::Pause(time))
    }

    /// Says `text` again and again, 2 ms apart, until steerline hangs up.
    pub fn endlessly(self, text: impl Into<String>) -> Self {
        self.action(Action::Endless(text.into()))
    }

    /// Drops the connection at this point.
    pub fn breaks(self) -> Self {
        self.action(Action::Break)
    }

    /// Ends the stream with an error event.
    pub fn errs(self, message: &str) -> Self {
        self.action(Action::Error(message.to_owned()))
    }

    /// Sends nothing, not even headers, until the gate opens.
    pub fn after(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }

    /// The tokens to report. Unless chosen, they are a quarter of the bytes.
    pub fn usage(self, input: usize, output: usize) -> Self {
        Self { usage: Some((input, output)), ..self }
    }

    /// How many of the input tokens came from the cache.
    pub fn cached(self, tokens: usize) -> Self {
        Self { cached: tokens, ..self }
    }

    /// Ends the reply at the output cap.
    pub fn cut_off(self) -> Self {
        Self { cut_off: true, ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }
}
