//! Talks to the front end before there is an engine, for the questions and waits of start-up.

use std::collections::VecDeque;

use tokio::sync::mpsc;

use crate::protocol::{
    Activity, Answer, Command, Confirmation, EnginePort, Event, PickList, Picked, Question, QuestionBody, QuestionId,
    Status, exit,
};

/// Why start-up goes no further.
#[derive(Debug)]
pub enum StartupExit {
    /// Shown as an error, with exit code 2.
    Error(String),
    Exit(u8),
}

impl<E: std::error::Error> From<E> for StartupExit {
    fn from(error: E) -> Self {
        Self::Error(error.to_string())
    }
}

/// What a shell reports for Ctrl+C.
const CANCELLED: StartupExit = StartupExit::Exit(exit::by_signal(libc::SIGINT));

/// Stands in for the engine during start-up, to ask questions and show waits.
pub struct StartupDialog {
    port: EnginePort,
    /// Commands that are the engine's to handle.
    early: VecDeque<Command>,
    pub can_ask: bool,
    /// Counts down, as the engine's ids count up.
    next_id: u64,
}

impl StartupDialog {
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
    pub async fn confirm(&mut self, text: String) -> Result<bool, StartupExit> {
        Ok(self.ask(QuestionBody::Confirm(Confirmation::Setup { text })).await? == Some(Answer::Confirm(true)))
    }

    /// The index of the item picked; `None` where nobody can be asked, or the user left it.
    pub async fn pick(&mut self, title: &str, items: &[String]) -> Result<Option<usize>, StartupExit> {
        let list = PickList { title: title.into(), labels: items.to_vec(), current: None, takes_names: false };
        Ok(match self.ask(QuestionBody::Pick(list)).await? {
            Some(Answer::Pick(Some(Picked::Index(index)))) if index < items.len() => Some(index),
            _ => None,
        })
    }

    /// Shows `Working…` meanwhile. A cancel drops the work and ends start-up.
    pub async fn wait_for<T>(&mut self, work: impl Future<Output = T>) -> Result<T, StartupExit> {
        self.tell(Event::Status(Status { activity: Activity::Working, ..Status::default() })).await;
        let done = tokio::select! {
            value = work => Ok(value),
            heard = self.listen(None) => Err(heard.err().unwrap_or(CANCELLED)),
        };
        self.tell(Event::Status(Status::default())).await;
        done
    }

    async fn ask(&mut self, body: QuestionBody) -> Result<Option<Answer>, StartupExit> {
        if !self.can_ask {
            return Ok(None);
        }
        self.next_id -= 1;
        let id = QuestionId(self.next_id);
        self.tell(Event::Asked(Question { id, body, expected: false, timeout: None })).await;
        let answer = self.listen(Some(id)).await;
        self.tell(Event::Settled(id)).await;
        answer
    }

    /// Waits for the answer to `question`, or for a cancel, which gives `None`.
    async fn listen(&mut self, question: Option<QuestionId>) -> Result<Option<Answer>, StartupExit> {
        loop {
            match self.port.commands.recv().await {
                Some(Command::Answer { id, answer }) if Some(id) == question => return Ok(Some(answer)),
                Some(Command::Cancel(_)) => return Ok(None),
                Some(Command::Sync) if self.can_ask => self.tell(Event::Synced).await,
                Some(Command::Shutdown(code)) => return Err(StartupExit::Exit(code)),
                Some(Command::Exit | Command::Detached) | None => return Err(StartupExit::Exit(exit::DONE)),
                Some(other) => self.early.push_back(other),
            }
        }
    }

    pub fn hand_over(self) -> (EnginePort, VecDeque<Command>) {
        (self.port, self.early)
    }

    /// Returns the exit code.
    pub async fn end(self, halt: StartupExit) -> u8 {
        let code = match halt {
            StartupExit::Exit(code) => code,
            StartupExit::Error(text) => {
                self.tell(Event::error(text)).await;
                exit::USAGE
            }
        };
        self.tell(Event::Exit(code)).await;
        code
    }
}
