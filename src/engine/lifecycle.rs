//! Entering and leaving a conversation. Leaving cancels everything, waits for its end, and only then moves on.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::Instant;

use super::foreground::Work;
use super::outbox::Outbox;
use super::questions::{Intent, Pick, Picking};
use super::session::Session;
use super::{Engine, Kit, Presence, Restored};
use crate::agent::{Report, RunId};
use crate::conversation::ToolResult;
use crate::disk::blocking;
use crate::protocol::{Command, Event, Preferences, SessionInfo, exit};
use crate::store::sessions::Which;
use crate::text::count;

/// How many sessions `/resume` offers.
pub const SESSIONS_OFFERED: usize = 20;

pub enum Destination {
    New,
    Resume(Box<Restored>),
    Exit(u8),
}

pub struct Leaving {
    to: Destination,
    hooks_fired: bool,
}

impl Engine {
    pub(super) fn new(
        kit: Kit,
        resumed: Option<Restored>,
        outbox: Outbox,
        reports: mpsc::UnboundedSender<(RunId, Report)>,
        early: VecDeque<Command>,
    ) -> Self {
        let source = if resumed.is_some() { "resume" } else { "startup" };
        let (session, events) = open(&kit, resumed);
        let mut engine = Self {
            kit,
            session,
            questions: Default::default(),
            outbox,
            reports,
            asides: Default::default(),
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
        let Kit { config, model, guard, paths, plugins, .. } = &self.kit;
        let settings = &config.settings;
        self.outbox.push(Event::Started(Box::new(SessionInfo {
            id: self.session.journal.id.clone(),
            model: model.name().into(),
            mode: guard.mode(),
            folder: paths.cwd.clone(),
            loaded: plugins.loaded.clone(),
            commands: plugins.commands.as_ref().map(|commands| commands.list()).unwrap_or_default(),
            preferences: Preferences {
                bell: settings.bell,
                timestamps: settings.timestamps,
                esc_timeout_ms: settings.esc_timeout_ms,
                on_hangup: settings.on_hangup,
            },
        })));
    }

    fn enter(&mut self, events: Vec<Event>, source: &'static str) {
        self.announce();
        events.into_iter().for_each(|event| self.outbox.push(event));
        self.close_open_calls(ToolResult::cut_off());
        if self.kit.plugins.hooks.is_some() {
            self.start(Work::Hooks, |run| run.greet(source));
        }
    }

    pub(super) async fn resume(&mut self, id: Option<String>) {
        let (sessions, current) = (self.kit.sessions.clone(), self.session.journal.id.clone());
        match id {
            Some(id) if id == current.0 => self.tell("That is this conversation."),
            Some(id) => match blocking(move || Restored::read(&sessions, Which::Id(id), false)).await {
                Ok(restored) => self.ask_to_leave(Destination::Resume(Box::new(restored))),
                Err(error) => self.warn(error.to_string()),
            },
            None => {
                let others =
                    blocking(move || sessions.list()).await.into_iter().filter(|summary| summary.id != current);
                let choices: Vec<_> =
                    others.take(SESSIONS_OFFERED).map(|summary| (summary.id.0.clone(), summary.to_string())).collect();
                if choices.is_empty() {
                    return self.list("This folder has no other sessions.");
                }
                self.ask_pick(Pick { what: Picking::Session, choices });
            }
        }
    }

    pub(super) fn ask_to_leave(&mut self, to: Destination) {
        let Some(work) = self.running_work() else { return self.leave(to) };
        let question = match to {
            Destination::New => "Start a new conversation?",
            Destination::Resume(_) => "Resume the other conversation?",
            Destination::Exit(_) => "Exit?",
        };
        self.ask_confirmation(format!("{question} This will cancel {work}."), Intent::Leave(to));
    }

    /// In words, or `None` when idle.
    pub(super) fn running_work(&self) -> Option<String> {
        let waiting = self.session.waiting();
        let mut parts = Vec::new();
        match self.session.foreground.as_ref().map(|foreground| foreground.work) {
            Some(Work::Turn) => parts.push("the running turn".to_owned()),
            Some(Work::Errand) => parts.push("the running command".to_owned()),
            Some(Work::Hooks) | None => {}
        }
        for (number, noun) in [(waiting.steered, "steered message"), (waiting.queued, "queued message")] {
            parts.extend((number > 0).then(|| count(number, noun)));
        }
        parts.extend(self.session.tasks.name_running());
        (!parts.is_empty()).then(|| parts.join(", "))
    }

    pub(super) fn leave(&mut self, to: Destination) {
        self.dismiss_question();
        self.asides = Default::default();
        match &mut self.leaving {
            // A signal while leaving changes only where to.
            Some(leaving) => leaving.to = to,
            None => self.leaving = Some(Leaving { to, hooks_fired: self.kit.plugins.hooks.is_none() }),
        }
        self.interrupt(None);
        self.stop_every_task();
        self.session.cancel.cancel();
    }

    /// Takes the next step once all work has ended. Returns the exit code when that step is to exit.
    pub(super) async fn go_on_leaving(&mut self) -> Option<u8> {
        let is_done =
            self.session.foreground.is_none() && self.asides.is_empty() && !self.session.tasks.any_agent_runs();
        if self.presence != Presence::Present && self.leaving.is_none() && is_done {
            self.leave(Destination::Exit(exit::DONE));
        }
        if self.session.foreground.is_some() || self.session.tasks.running().next().is_some() {
            return None;
        }
        let Leaving { to, hooks_fired } = self.leaving.take()?;
        if !hooks_fired {
            let reason = if matches!(to, Destination::Exit(_)) { "exit" } else { "clear" };
            self.leaving = Some(Leaving { to, hooks_fired: true });
            self.session.cancel = Default::default();
            self.start(Work::Hooks, |run| run.take_leave(reason));
            return None;
        }
        self.write_log().await;
        let (resumed, source) = match to {
            Destination::Exit(code) => return Some(code),
            Destination::New => (None, "clear"),
            Destination::Resume(restored) => (Some(*restored), "resume"),
        };
        let events;
        (self.session, events) = open(&self.kit, resumed);
        self.kit.guard.forget_approvals();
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

    /// Whether the terminal has gone, or a signal is ending the process, so that nobody reads what is said.
    pub(super) fn is_unwatched(&self) -> bool {
        self.presence == Presence::Detached
            || matches!(self.leaving, Some(Leaving { to: Destination::Exit(code), .. }) if code != exit::DONE)
    }

    /// How long an approval or a pause waits for a terminal to come back.
    pub(super) fn absence_allowed(&self) -> Duration {
        const A_WEEK: u64 = 7 * 24 * 3600;
        Duration::from_secs(self.kit.config.settings.detached_approval_secs.min(A_WEEK))
    }

    pub(super) async fn shut_down(mut self, code: u8) -> u8 {
        if let Some(servers) = &self.kit.plugins.tools {
            servers.shut_down().await;
        }
        self.kit.shell.close().await;
        let guard = self.kit.guard.clone();
        blocking(move || guard.close()).await;
        for command in self.deferred {
            if let Command::Submit(message) = command {
                let reason = "The session has ended.".into();
                self.outbox.push(Event::Refused { text: message.text, origin: message.origin, reason });
            }
        }
        // Whoever hears of the exit may resume the session at once.
        drop(self.session);
        self.outbox.push(Event::Exit(code));
        self.outbox.drain().await;
        code
    }
}

fn open(kit: &Kit, resumed: Option<Restored>) -> (Session, Vec<Event>) {
    match resumed {
        Some(restored) => restored.into_session(kit),
        None => (Session::new(kit, kit.sessions.create()), Vec::new()),
    }
}
