//! The session actor. It alone holds the conversation, the queues, the open questions and the tasks,
//! and it handles one command or report at a time.

mod checkpoints;
mod commands;
mod compose;
mod finish_line;
mod foreground;
mod kept_settings;
mod lifecycle;
mod log_writer;
mod messages;
mod outbox;
mod outputs;
mod plan;
mod questions;
mod reports;
mod restore;
mod runs;
mod services;
mod session;
mod slash;
mod slow_command;
mod state;
mod tasks;
#[cfg(test)]
mod tests;
mod usage;

use std::collections::VecDeque;

use tokio::sync::mpsc;
use tokio::task::JoinSet;

pub use kept_settings::GivenFlags;
pub use lifecycle::SESSIONS_OFFERED;
pub use restore::RestoredSession;
pub use services::{RunLimits, Services};
pub use slash::slash_commands;

use self::lifecycle::Leaving;
use self::outbox::Outbox;
use self::questions::Questions;
use self::session::Session;
use self::slow_command::{OnCancel, SlowCommand};
use crate::agent::{RunId, RunReport};
use crate::protocol::{Activity, Command, EnginePort, Event, Status, exit};
use crate::util::sync::until;

/// The session actor's state.
pub struct Engine {
    services: Services,
    session: Session,
    questions: Questions,
    outbox: Outbox,
    reports: mpsc::UnboundedSender<(RunId, RunReport)>,
    slow_command: Option<SlowCommand>,
    /// Deletes the files of copies that have been kept or dropped.
    deletions: JoinSet<()>,
    presence: Presence,
    leaving: Option<Leaving>,
    /// Commands that came while the engine was busy with an earlier one, in order.
    deferred: VecDeque<Command>,
    owed_syncs: usize,
    status: Status,
    /// In US dollars, over every conversation of this process.
    spent: f64,
    last_id: u64,
}

/// Whether anyone is there to type more.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    Present,
    /// The terminal is gone, and may come back.
    Detached,
    /// The input has ended.
    Finished,
}

/// Serves one front end until it exits, and returns the exit code. `early` came before the engine started.
pub async fn serve(
    services: Services,
    resumed: Option<RestoredSession>,
    port: EnginePort,
    early: VecDeque<Command>,
) -> u8 {
    let EnginePort { mut commands, events } = port;
    let (reports, mut inbox) = mpsc::unbounded_channel();
    let mut engine = Engine::new(services, resumed, Outbox::new(events), reports, early);
    let mut is_connected = true;
    let code = loop {
        if let Some(code) = engine.advance() {
            break code;
        }
        let is_held_back = engine.session.log.holds_back();
        tokio::select! {
            biased;
            command = commands.recv(), if is_connected => {
                is_connected = command.is_some();
                engine.handle_command(command.unwrap_or(Command::Shutdown(exit::DONE)));
            }
            notice = engine.session.log.progress() => notice.into_iter().for_each(|notice| engine.outbox.push(notice)),
            then = SlowCommand::done(&mut engine.slow_command) => then(&mut engine),
            () = engine.outbox.ready(), if !is_held_back => {}
            Some((run, report)) = inbox.recv(), if !is_held_back => engine.handle_report(run, report),
            Some(news) = Engine::mcp_news(&engine.services.plugins) => engine.take_mcp_news(news),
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
    /// Starts whatever can now start, and the write of the log. Events go out only once the log has caught up.
    /// Returns the exit code when it is time to exit.
    fn advance(&mut self) -> Option<u8> {
        let exit = loop {
            self.start_waiting_work();
            let exit = self.advance_leaving();
            let is_free = exit.is_none() && !self.is_busy();
            match self.deferred.pop_front_if(|_| is_free) {
                Some(command) => self.handle_command(command),
                None => break exit,
            }
        };
        self.release_held_turn();
        self.session.log.start_write();
        if self.session.foreground.as_ref().is_some_and(|foreground| foreground.activity() == Activity::Stopping) {
            self.session.log.hurry();
        }
        self.present_question();
        self.publish_status();
        if self.owed_syncs > 0 && !self.is_busy() && !self.session.state.tasks.any_stopping() {
            (0..std::mem::take(&mut self.owed_syncs)).for_each(|_| self.outbox.push(Event::Synced));
        }
        if !self.session.log.holds_back() {
            self.outbox.flush();
        }
        exit
    }

    fn publish_status(&mut self) {
        let can_be_cancelled =
            self.slow_command.as_ref().is_some_and(|slow| !matches!(slow.on_cancel, OnCancel::Finish));
        let activity = match &self.session.foreground {
            Some(foreground) => foreground.activity(),
            None if self.leaving.is_some() && self.session.state.tasks.running().next().is_some() => Activity::Stopping,
            None if can_be_cancelled => Activity::Working,
            None => Activity::Idle,
        };
        let status = Status { activity, waiting: self.session.waiting(), wake: self.wake_state() };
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
