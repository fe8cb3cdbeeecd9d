//! The session actor. It alone holds the conversation, the queues, the open questions and the tasks,
//! and it handles one command or report at a time.

mod boundary;
mod commands;
mod foreground;
mod journal;
mod kit;
mod ledger;
mod lifecycle;
mod messages;
mod outbox;
mod outputs;
mod questions;
mod reports;
mod restore;
mod runs;
mod session;
mod slash;
mod tasks;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;

pub use kit::{Kit, Limits};
pub use lifecycle::SESSIONS_OFFERED;
pub use restore::Restored;
pub use slash::slash_commands;

use self::commands::Aside;
use self::lifecycle::Leaving;
use self::outbox::Outbox;
use self::questions::Questions;
use self::session::Session;
use crate::agent::{Report, RunId};
use crate::protocol::{Activity, Command, EnginePort, Event, Status, exit};

pub struct Engine {
    kit: Kit,
    session: Session,
    questions: Questions,
    outbox: Outbox,
    reports: mpsc::UnboundedSender<(RunId, Report)>,
    /// Slow look-ups for slash commands, which must not hold up a cancel.
    asides: JoinSet<Aside>,
    presence: Presence,
    leaving: Option<Leaving>,
    /// Commands that came while leaving, for the next conversation.
    deferred: VecDeque<Command>,
    owed_syncs: usize,
    status: Status,
    /// In US dollars, over every conversation of this process.
    spent: f64,
    last_id: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    Present,
    /// The terminal is gone, and may come back.
    Detached,
    /// The input has ended.
    Finished,
}

/// Serves one front end until it exits, and returns the exit code. `early` came before the engine started.
pub async fn serve(kit: Kit, resumed: Option<Restored>, port: EnginePort, early: VecDeque<Command>) -> u8 {
    let EnginePort { mut commands, events } = port;
    let (reports, mut inbox) = mpsc::unbounded_channel();
    let mut engine = Engine::new(kit, resumed, Outbox::new(events), reports, early);
    let mut is_connected = true;
    let code = loop {
        if let Some(code) = engine.settle().await {
            break code;
        }
        tokio::select! {
            biased;
            command = commands.recv(), if is_connected => {
                is_connected = command.is_some();
                engine.obey(command.unwrap_or(Command::Shutdown(exit::DONE))).await;
            }
            () = engine.outbox.ready() => {}
            Some((run, report)) = inbox.recv() => engine.hear(run, report),
            Some(Ok(aside)) = engine.asides.join_next() => engine.finish_aside(aside),
            () = until(engine.questions.deadline()) => engine.time_out(),
            () = until(engine.session.pause_deadline) => engine.interrupt(None),
        }
    };
    commands.close();
    while let Ok(command) = commands.try_recv() {
        engine.deferred.push_back(command);
    }
    engine.shut_down(code).await
}

impl Engine {
    /// Starts whatever can now start, then writes the log, and only then tells the front end.
    async fn settle(&mut self) -> Option<u8> {
        let exit = loop {
            self.start_waiting_work();
            let exit = self.go_on_leaving().await;
            match self.deferred.pop_front_if(|_| exit.is_none() && self.leaving.is_none()) {
                Some(command) => self.obey(command).await,
                None => break exit,
            }
        };
        self.write_log().await;
        self.present_question();
        self.publish_status();
        if self.leaving.is_none() && self.asides.is_empty() && !self.session.tasks.any_stopping() {
            (0..std::mem::take(&mut self.owed_syncs)).for_each(|_| self.outbox.push(Event::Synced));
        }
        self.outbox.flush();
        exit
    }

    fn publish_status(&mut self) {
        let activity = match &self.session.foreground {
            Some(foreground) => foreground.activity(),
            None if self.leaving.is_some() && self.session.tasks.running().next().is_some() => Activity::Stopping,
            None if !self.asides.is_empty() => Activity::Working,
            None => Activity::Idle,
        };
        let status = Status { activity, waiting: self.session.waiting() };
        if std::mem::replace(&mut self.status, status) != status {
            self.outbox.push(Event::Status(status));
        }
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    fn tell(&mut self, text: impl Into<String>) {
        self.outbox.push(Event::info(text));
    }

    fn warn(&mut self, text: impl Into<String>) {
        self.outbox.push(Event::warning(text));
    }

    fn list(&mut self, text: impl Into<String>) {
        self.outbox.push(Event::Listing(text.into()));
    }
}

async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}
