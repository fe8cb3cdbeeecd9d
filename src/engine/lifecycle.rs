//! Entering and leaving a conversation. Leaving cancels everything, waits for its end, and only then moves on.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::Instant;

use super::foreground::WorkKind;
use super::outbox::Outbox;
use super::questions::CommandQuestion;
use super::session::Session;
use super::slow_command::OnCancel;
use super::{Engine, Presence, RestoredSession, Services};
use crate::agent::{RunId, RunReport};
use crate::protocol::{
    Command, Confirmation, Event, LeaveTarget, PickList, Preferences, RunningWork, SessionInfo, exit,
};
use crate::session::conversation::ToolResult;
use crate::session::log::SessionSelector;
use crate::util::disk::blocking;

/// How many sessions `/resume` offers.
pub const SESSIONS_OFFERED: usize = 20;

/// What follows a conversation that is being left.
pub enum AfterLeaving {
    New,
    Resume(Box<RestoredSession>),
    Exit(u8),
}

/// The state of leaving a conversation, which lasts until all its work has ended.
pub struct Leaving {
    to: AfterLeaving,
    hooks_fired: bool,
}

impl Engine {
    pub(super) fn new(
        services: Services,
        resumed: Option<RestoredSession>,
        outbox: Outbox,
        reports: mpsc::UnboundedSender<(RunId, RunReport)>,
        early: VecDeque<Command>,
    ) -> Self {
        let source = if resumed.is_some() { "resume" } else { "startup" };
        let (session, events) = open(&services, resumed);
        let mut engine = Self {
            services,
            session,
            questions: Default::default(),
            outbox,
            reports,
            slow_command: None,
            deletions: Default::default(),
            presence: Presence::Present,
            leaving: None,
            deferred: early,
            owed_syncs: 0,
            status: Default::default(),
            spent: 0.0,
            last_id: 0,
        };
        engine.clamp_survey_settings();
        engine.enter(events, source);
        engine
    }

    fn announce(&mut self) {
        let Services { config, model, guard, plugins, .. } = &self.services;
        let settings = &config.settings;
        self.outbox.push(Event::Started(Box::new(SessionInfo {
            id: self.session.log.id.clone(),
            model: model.name().into(),
            effort: model.effort().map(Into::into),
            mode: guard.mode(),
            folder: self.session.workspace.paths.cwd.clone(),
            loaded: plugins.loaded.clone(),
            commands: plugins.commands.as_ref().map(|commands| commands.list()).unwrap_or_default(),
            preferences: Preferences {
                markdown: settings.markdown,
                edit_mode: settings.edit_mode,
                bell: settings.bell,
                timestamps: settings.timestamps,
                esc_timeout_ms: settings.esc_timeout_ms,
                on_hangup: settings.on_hangup,
            },
        })));
    }

    fn enter(&mut self, events: Vec<Event>, source: &'static str) {
        let warnings = self.restore_settings();
        self.announce();
        events.into_iter().chain(warnings.into_iter().map(Event::warning)).for_each(|event| self.outbox.push(event));
        self.close_open_calls(ToolResult::cut_off());
        if self.services.plugins.hooks.is_some() {
            self.start(WorkKind::Hooks, |_, context| context.run_session_start_hooks(source));
        }
    }

    /// `/resume`.
    pub(super) fn resume(&mut self, id: Option<String>) {
        let Some(id) = id else { return self.offer_sessions() };
        if id == self.session.log.id.0 {
            return self.tell("That is this conversation.");
        }
        let sessions = self.services.sessions.clone();
        let read = move || RestoredSession::read(&sessions, SessionSelector::Id(id), false);
        self.after_blocking(read, OnCancel::Abandon, |engine, restored| match restored {
            Ok(restored) => engine.ask_to_leave(AfterLeaving::Resume(Box::new(restored))),
            Err(error) => engine.warn(error.to_string()),
        });
    }

    fn offer_sessions(&mut self) {
        let sessions = self.services.sessions.clone();
        self.after_blocking(
            move || sessions.list(),
            OnCancel::Abandon,
            |engine, summaries| {
                let others =
                    summaries.iter().filter(|summary| summary.id != engine.session.log.id).take(SESSIONS_OFFERED);
                let (values, labels): (Vec<_>, Vec<_>) =
                    others.map(|summary| (summary.id.0.clone(), summary.to_string())).unzip();
                if values.is_empty() {
                    return engine.list("This folder has no other sessions.");
                }
                let list = PickList { title: String::new(), labels, current: None, takes_names: true };
                engine.ask(CommandQuestion::Pick { list, values, on_pick: |engine, id| engine.resume(Some(id)) });
            },
        );
    }

    pub(super) fn ask_to_leave(&mut self, destination: AfterLeaving) {
        let Some(cancels) = self.running_work() else { return self.leave(destination) };
        let to = match destination {
            AfterLeaving::New => LeaveTarget::NewConversation,
            AfterLeaving::Resume(_) => LeaveTarget::OtherConversation,
            AfterLeaving::Exit(_) => LeaveTarget::Exit,
        };
        self.confirm(Confirmation::Leave { to, cancels }, |engine| engine.leave(destination));
    }

    /// `None` when the conversation is idle.
    pub(super) fn running_work(&self) -> Option<RunningWork> {
        let work = self.session.foreground.as_ref().map(|foreground| foreground.work);
        let running = RunningWork {
            turn: work == Some(WorkKind::Turn),
            command: work == Some(WorkKind::UserCommand),
            waiting: self.session.waiting(),
            tasks: self.session.state.tasks.descriptions_of_running(),
        };
        Some(running).filter(|running| *running != RunningWork::default())
    }

    pub(super) fn leave(&mut self, to: AfterLeaving) {
        self.dismiss_question();
        match &mut self.leaving {
            // A signal that comes while leaving changes only the destination.
            Some(leaving) => leaving.to = to,
            None => self.leaving = Some(Leaving { to, hooks_fired: self.services.plugins.hooks.is_none() }),
        }
        self.interrupt(None);
        self.cancel_slow_command();
        self.stop_every_task();
        self.session.cancel.cancel();
    }

    /// Takes the next step once all work has ended. Returns the exit code when that step is to exit.
    pub(super) fn advance_leaving(&mut self) -> Option<u8> {
        let is_done = self.session.foreground.is_none() && self.deferred.is_empty() && !self.is_busy();
        if self.presence != Presence::Present && is_done && !self.session.state.tasks.any_agent_runs() {
            self.leave(AfterLeaving::Exit(exit::DONE));
        }
        let is_working = self.session.foreground.is_some() || self.session.state.tasks.running().next().is_some();
        if is_working || self.slow_command.is_some() || !self.session.log.is_written() {
            return None;
        }
        let Leaving { to, hooks_fired } = self.leaving.take()?;
        if !hooks_fired {
            let reason = if matches!(to, AfterLeaving::Exit(_)) { "exit" } else { "clear" };
            self.leaving = Some(Leaving { to, hooks_fired: true });
            self.session.cancel = Default::default();
            self.start(WorkKind::Hooks, |_, context| context.run_session_end_hooks(reason));
            return None;
        }

        self.name_unkept_changes();
        let (resumed, source) = match to {
            AfterLeaving::Exit(code) => return Some(code),
            AfterLeaving::New => (None, "clear"),
            AfterLeaving::Resume(restored) => (Some(*restored), "resume"),
        };
        self.session.log.close();
        let events;
        (self.session, events) = open(&self.services, resumed);
        self.session.workspace.guard.forget_approvals();
        self.enter(events, source);
        None
    }

    pub(super) fn set_presence(&mut self, presence: Presence) {
        self.presence = presence;
        self.dismiss_question();
        if presence == Presence::Present {
            self.announce();
        }
        // An open question is put again, with the clock that now applies.
        self.withdraw_question();
        let lasts = match presence {
            Presence::Present => None,
            Presence::Detached => Some(self.absence_allowed()),
            Presence::Finished => Some(Duration::ZERO),
        };
        self.session.pause_deadline = lasts.filter(|_| self.session.is_paused).map(|lasts| Instant::now() + lasts);
    }

    /// Whether a person is at a terminal, and can answer questions now.
    pub(super) fn has_terminal(&self) -> bool {
        self.services.attended && self.presence == Presence::Present
    }

    /// Whether the terminal has gone, or a signal is ending the process, so that nobody reads what is said.
    pub(super) fn is_unwatched(&self) -> bool {
        self.presence == Presence::Detached
            || matches!(self.leaving, Some(Leaving { to: AfterLeaving::Exit(code), .. }) if code != exit::DONE)
    }

    /// How long an approval or a pause waits for a terminal to come back.
    pub(super) fn absence_allowed(&self) -> Duration {
        const A_WEEK: u64 = 7 * 24 * 3600;
        Duration::from_secs(self.services.config.settings.detached_approval_secs.min(A_WEEK))
    }

    pub(super) async fn shut_down(mut self, code: u8) -> u8 {
        if let Some(servers) = &self.services.plugins.tools {
            servers.shut_down().await;
        }
        self.services.shell.close().await;
        let state = &self.session.state;
        if self.services.attended
            && !(state.foreground.conversation.entries().iter().all(|entry| entry.user_message().is_none())
                && state.tasks.is_empty())
        {
            self.tell(format!("To come back: steerline --resume {}", self.session.log.id));
        }
        // The log is unlocked first, because whoever hears of the exit may resume the session at once.
        self.session.log.close().await.ok();
        let guard = self.session.workspace.guard.clone();
        blocking(move || guard.close()).await;
        self.deletions.join_all().await;
        for command in self.deferred {
            if let Command::Submit(message) = command {
                let reason = "The session has ended.".into();
                self.outbox.push(Event::Refused { text: message.text, origin: message.origin, reason });
            }
        }

        self.outbox.push(Event::Exit(code));
        self.outbox.drain().await;
        code
    }
}

fn open(services: &Services, resumed: Option<RestoredSession>) -> (Session, Vec<Event>) {
    match resumed {
        Some(restored) => restored.into_session(services),
        None => (Session::new(services, services.sessions.create(), Default::default()), Vec::new()),
    }
}
