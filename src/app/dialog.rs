//! Talks to the front end before there is an engine, for the questions and waits of start-up.

use std::collections::VecDeque;

use tokio::sync::mpsc;

use crate::protocol::{Activity, Command, EnginePort, Event, Question, QuestionId, QuestionKind, Status, exit};
use crate::text::numbered;

/// Why start-up goes no further.
#[derive(Debug)]
pub enum Halt {
    /// Shown as an error, with exit code 2.
    Error(String),
    Exit(u8),
}

impl<E: std::error::Error> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Error(error.to_string())
    }
}

/// What a shell reports for Ctrl+C.
const CANCELLED: Halt = Halt::Exit(exit::by_signal(libc::SIGINT));

pub struct Dialog {
    port: EnginePort,
    /// Commands that are the engine's to handle.
    early: VecDeque<Command>,
    pub can_ask: bool,
    /// Counts down, as the engine's ids count up.
    next_id: u64,
}

impl Dialog {
    pub fn new(port: EnginePort, can_ask: bool) -> Self {
        Self { port, early: VecDeque::new(), can_ask, next_id: u64::MAX }
    }

    pub async fn tell(&self, event: Event) {
        let _ = self.port.events.send(event).await;
    }

    /// For work that reports progress.
    pub fn events(&self) -> mpsc::Sender<Event> {
        self.port.events.clone()
    }

    /// False where nobody can be asked.
    pub async fn confirm(&mut self, text: String) -> Result<bool, Halt> {
        let answer = self.ask(QuestionKind::Confirm, text, false).await?;
        Ok(answer.is_some_and(|answer| ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())))
    }

    /// The index of the item picked; `None` where nobody can be asked, or the user left it.
    pub async fn pick(&mut self, title: &str, items: &[String]) -> Result<Option<usize>, Halt> {
        let (mut text, mut expected) = (format!("{title}\n{}", numbered(items)), false);
        while let Some(answer) =
            self.ask(QuestionKind::Pick, text, expected).await?.filter(|line| !line.trim().is_empty())
        {
            if let Some(number) = answer.trim().parse().ok().filter(|number| (1..=items.len()).contains(number)) {
                return Ok(Some(number - 1));
            }
            (text, expected) = (format!("Pick a number from 1 to {}.", items.len()), true);
        }
        Ok(None)
    }

    /// Shows `Working…` meanwhile. A cancel drops the work and ends start-up.
    pub async fn wait_for<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Halt> {
        self.tell(Event::Status(Status { activity: Activity::Working, ..Status::default() })).await;
        let done = tokio::select! {
            value = work => Ok(value),
            heard = self.listen(None) => Err(heard.err().unwrap_or(CANCELLED)),
        };
        self.tell(Event::Status(Status::default())).await;
        done
    }

    async fn ask(&mut self, kind: QuestionKind, text: String, expected: bool) -> Result<Option<String>, Halt> {
        if !self.can_ask {
            return Ok(None);
        }
        self.next_id -= 1;
        let id = QuestionId(self.next_id);
        self.tell(Event::Asked(Question {
            id,
            kind,
            text,
            diff: None,
            initial: String::new(),
            expected,
            timeout: None,
        }))
        .await;
        let answer = self.listen(Some(id)).await;
        self.tell(Event::Settled(id)).await;
        answer
    }

    /// Waits for the answer to `question`, or for a cancel, which gives `None`.
    async fn listen(&mut self, question: Option<QuestionId>) -> Result<Option<String>, Halt> {
        loop {
            match self.port.commands.recv().await {
                Some(Command::Answer { id, text }) if Some(id) == question => return Ok(Some(text)),
                Some(Command::Cancel(_)) => return Ok(None),
                Some(Command::Sync) if self.can_ask => self.tell(Event::Synced).await,
                Some(Command::Shutdown(code)) => return Err(Halt::Exit(code)),
                Some(Command::Exit | Command::Detached) | None => return Err(Halt::Exit(exit::DONE)),
                Some(other) => self.early.push_back(other),
            }
        }
    }

    pub fn hand_over(self) -> (EnginePort, VecDeque<Command>) {
        (self.port, self.early)
    }

    /// Returns the exit code.
    pub async fn end(self, halt: Halt) -> u8 {
        let code = match halt {
            Halt::Exit(code) => code,
            Halt::Error(text) => {
                self.tell(Event::error(text)).await;
                exit::USAGE
            }
        };
        self.tell(Event::Exit(code)).await;
        code
    }
}
