//! An open question, with its own buffer and clocks, and what is left of one that closed under the user's hands.

use std::time::{Duration, Instant};

use crate::protocol::Question;
use crate::terminal::draft::Draft;

/// The keyboard silence after which an answer row goes live.
const GUARD: Duration = Duration::from_millis(500);
/// For this long after a question closes by itself, and after each key since, typing is a late answer.
const LATE: Duration = Duration::from_secs(2);
/// When a screen with no countdown gets its one warning.
const WARNING: Duration = Duration::from_secs(10);

pub struct Open {
    pub question: Question,
    pub answer: Draft,
    gate: Gate,
    /// The timeout counts from here.
    clock: Instant,
    pub warned: bool,
    /// The user pressed a key that cancels it.
    pub dismissed: bool,
    /// A command has printed below it.
    pub buried: bool,
}

enum Gate {
    Shut {
        until: Instant,
    },
    OpenSince(Instant),
    /// The user asked for the question, so whatever they have typed since is meant for it.
    Open,
}

impl Open {
    pub fn new(question: Question, last_key: Option<Instant>, now: Instant) -> Self {
        let until = last_key.map_or(now, |at| at + GUARD);
        let gate = if question.expected { Gate::Open } else { Gate::Shut { until } };
        let answer = Draft::new(&question.initial);
        Self { question, answer, gate, clock: now, warned: false, dismissed: false, buried: false }
    }

    pub fn is_live(&self) -> bool {
        !matches!(self.gate, Gate::Shut { .. })
    }

    /// Whether a key pressed at this time is part of the answer.
    pub fn takes(&self, at: Instant) -> bool {
        match self.gate {
            Gate::Shut { .. } => false,
            Gate::OpenSince(since) => at >= since,
            Gate::Open => true,
        }
    }

    pub fn key_pressed(&mut self, at: Instant) {
        self.clock = self.clock.max(at);
        // A key from before the row was drawn shows that the keyboard was not silent after all.
        if !self.takes(at) {
            self.gate = Gate::Shut { until: at + GUARD };
        }
    }

    pub fn tick(&mut self, now: Instant) {
        if matches!(self.gate, Gate::Shut { until } if until <= now) {
            self.gate = Gate::OpenSince(now);
        }
    }

    pub fn seconds_left(&self, now: Instant) -> Option<u64> {
        let left = (self.clock + self.question.timeout?).saturating_duration_since(now);
        Some(left.as_secs() + u64::from(left.subsec_nanos() > 0))
    }

    pub fn warning_time(&self) -> Option<Instant> {
        let timeout = self.question.timeout.filter(|_| !self.warned)?;
        Some(self.clock + timeout - WARNING.min(timeout / 2))
    }

    /// When its row next changes.
    pub fn deadline(&self, counts_down: bool, now: Instant) -> Option<Instant> {
        match self.gate {
            Gate::Shut { until } => Some(until),
            _ if counts_down => {
                let next = Duration::from_secs(self.seconds_left(now)?.checked_sub(1)?);
                Some(self.clock + self.question.timeout? - next)
            }
            _ => self.warning_time(),
        }
    }
}

/// Catches an answer that comes too late, so that it is taken for neither a message nor the next answer.
pub struct Late {
    pub answer: Draft,
    pub until: Instant,
}

impl Late {
    pub fn new(now: Instant) -> Self {
        Self { answer: Draft::default(), until: now + LATE }
    }

    pub fn key_pressed(&mut self, at: Instant) {
        self.until = at + LATE;
    }
}
