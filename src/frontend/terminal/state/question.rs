//! An open question, with its own buffer and clocks, and what is left of one that closed under the user's hands.

use std::time::{Duration, Instant};

use crate::frontend::input::answer::AnswerRow;
use crate::frontend::terminal::draft::Draft;
use crate::protocol::{Question, QuestionBody};

/// The keyboard silence after which an answer row goes live.
const GUARD: Duration = Duration::from_millis(500);
/// An approval waits this much longer while a message is unfinished, since its writer may only be thinking.
const DRAFT_GUARD: Duration = Duration::from_millis(1500);
/// For this long after a question closes by itself, and after each key since, typing is a late answer.
const LATE: Duration = Duration::from_secs(2);
/// When a screen with no countdown gets its one warning.
const WARNING: Duration = Duration::from_secs(10);

/// A question on the screen, with the answer as far as it is typed.
pub struct OpenQuestion {
    pub question: Question,
    pub row: AnswerRow,
    pub answer: Draft,
    gate: AnswerGate,
    /// How long the gate stays shut beyond its time.
    delay: Duration,
    /// The timeout counts from here.
    clock: Instant,
    pub warned: bool,
    /// The user pressed a key that cancels it.
    pub dismissed: bool,
    /// A command has printed below it.
    pub needs_repeating: bool,
}

enum AnswerGate {
    Shut {
        until: Instant,
    },
    OpenSince(Instant),
    /// The user asked for the question, so whatever they have typed since is meant for it.
    Open,
}

impl OpenQuestion {
    pub fn new(question: Question, last_key: Option<Instant>, now: Instant) -> Self {
        let until = last_key.map_or(now, |at| at + GUARD);
        let gate = if question.expected { AnswerGate::Open } else { AnswerGate::Shut { until } };
        let (row, answer) = (AnswerRow::of(&question.body), Draft::default());
        Self {
            question,
            row,
            answer,
            gate,
            delay: Duration::ZERO,
            clock: now,
            warned: false,
            dismissed: false,
            needs_repeating: false,
        }
    }

    /// Whether the answer row holds nothing but the command that was put there for editing.
    pub fn is_unedited(&self) -> bool {
        let QuestionBody::Approval { request, .. } = &self.question.body else { return false };
        self.row == AnswerRow::EditCommand && request.command() == Some(self.answer.text())
    }

    pub fn is_live(&self) -> bool {
        !matches!(self.gate, AnswerGate::Shut { .. })
    }

    /// Whether a key pressed at this time is part of the answer.
    pub fn takes(&self, at: Instant) -> bool {
        match self.gate {
            AnswerGate::Shut { .. } => false,
            AnswerGate::OpenSince(since) => at >= since,
            AnswerGate::Open => true,
        }
    }

    pub fn key_pressed(&mut self, at: Instant) {
        self.clock = self.clock.max(at);
        // A key from before the row was drawn shows that the keyboard was not silent after all.
        if !self.takes(at) {
            self.gate = AnswerGate::Shut { until: at + GUARD };
        }
    }

    pub fn tick(&mut self, now: Instant, has_draft: bool) {
        self.delay = if has_draft && self.row == AnswerRow::Approval { DRAFT_GUARD } else { Duration::ZERO };
        if matches!(self.gate, AnswerGate::Shut { until } if until + self.delay <= now) {
            self.gate = AnswerGate::OpenSince(now);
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
            AnswerGate::Shut { until } => Some(until + self.delay),
            _ if counts_down => {
                let next = Duration::from_secs(self.seconds_left(now)?.checked_sub(1)?);
                Some(self.clock + self.question.timeout? - next)
            }
            _ => self.warning_time(),
        }
    }
}

/// Catches an answer that comes too late, so that it is taken for neither a message nor the next answer.
pub struct LateAnswer {
    pub answer: Draft,
    pub until: Instant,
}

impl LateAnswer {
    pub fn new(now: Instant) -> Self {
        Self { answer: Draft::default(), until: now + LATE }
    }

    pub fn key_pressed(&mut self, at: Instant) {
        self.until = at + LATE;
    }
}
