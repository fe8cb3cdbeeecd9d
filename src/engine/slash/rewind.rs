//! `/rewind`. The conversation goes back by continuing in a copy of its start, so the abandoned line stays whole.

use crate::engine::lifecycle::AfterLeaving;
use crate::engine::questions::CommandQuestion;
use crate::engine::slow_command::OnCancel;
use crate::engine::{Engine, RestoredSession};
use crate::protocol::slash::{Argument, Misuse, Number, first_word};
use crate::protocol::{Confirmation, PickList};
use crate::util::text::count;
use crate::workspace::undo::{GitConsent, UndoDirection, UndoError, UndoPlan, UndoRequest, UndoScope};

const FILES_STAY_NOTE: &str = "The user rewound the conversation to this point, but kept the files. They may hold \
    changes that you made later and no longer see above.";

const PICK_TITLE: &str = "Go back to before which message? A number takes back the conversation and the\n\
    files. For only one of them, type `1 chat` or `1 files`.";

/// `N [chat | files]`.
#[derive(Clone, Copy)]
pub struct RewindTarget {
    /// The user's message to go back before, counted from 1.
    message: usize,
    chat: bool,
    files: bool,
}

impl Argument for RewindTarget {
    fn read(text: &str) -> Result<Self, Misuse> {
        let (number, what) = first_word(text);
        let (chat, files) = match what.to_lowercase().as_str() {
            "" | "both" => (true, true),
            "chat" => (true, false),
            "files" => (false, true),
            _ => return Err(Misuse::Usage),
        };
        Ok(Self { message: Number::read(number)?.0, chat, files })
    }
}

impl Engine {
    pub(super) fn rewind(&mut self, target: Option<RewindTarget>) {
        match (target, self.session.state.messages.len()) {
            (_, 0) => self.list("There is no message to go back to."),
            (None, _) => self.offer_messages(),
            (Some(target), sent) if target.message > sent => {
                self.warn(format!("There is no message {}: you have sent {}.", target.message, count(sent, "message")));
            }
            (Some(_), _) if self.refuses_rewind() => {}
            (Some(target), _) => self.plan_rewind(target),
        }
    }

    fn offer_messages(&mut self) {
        let undo = self.session.workspace.undo.clone();
        let files = move || undo.files_by_message().unwrap_or_default();
        self.after_blocking(files, OnCancel::Abandon, |engine, mut files| {
            let label = |(message, number): (&String, usize)| match &Vec::from_iter(
                files.remove(&number).into_iter().flatten(),
            )[..]
            {
                [] => message.clone(),
                [file] => format!("{message}  [{file}]"),
                files => format!("{message}  [{}]", count(files.len(), "file")),
            };
            let labels = Vec::from_iter(engine.session.state.messages.iter().zip(1..).map(label));
            let values = (1..=labels.len()).map(|number| number.to_string()).collect();
            let title = PICK_TITLE.into();
            let list = PickList { title, labels, current: None, takes_names: true };
            engine.ask(CommandQuestion::Pick {
                list,
                values,
                on_pick: |engine, typed| engine.run_slash("rewind", &typed),
            });
        });
    }

    fn plan_rewind(&mut self, target: RewindTarget) {
        let undo = self.session.workspace.undo.clone();
        let request =
            UndoRequest { direction: UndoDirection::Undo, scope: UndoScope::Since(target.message), names: vec![] };
        let plan = move || target.files.then(|| undo.plan(request)).transpose();
        self.after_blocking(plan, OnCancel::Abandon, move |engine, plan| {
            let plan = match plan {
                Ok(plan) => plan,
                Err(UndoError::NothingToUndo) if target.chat => None,
                Err(UndoError::NothingToUndo) => {
                    return engine.list(format!("No file has changed since message {}.", target.message));
                }
                Err(error) => return engine.warn(error.to_string()),
            };
            let about = Confirmation::Rewind {
                message: engine.session.state.messages.get(target.message - 1).cloned().unwrap_or_default(),
                chat: target.chat,
                files: plan.as_ref().map(ToString::to_string),
                cancels: engine.running_work().filter(|_| target.chat),
            };
            engine.confirm(about, move |engine| engine.apply_rewind(target, plan));
        });
    }

    /// The files go back first and in this session, so that its `/redo` has them.
    fn apply_rewind(&mut self, target: RewindTarget, plan: Option<UndoPlan>) {
        if self.refuses_rewind() {
            return;
        }
        let (undo, sessions) = (self.session.workspace.undo.clone(), self.services.sessions.clone());
        let id = self.session.log.id.clone();
        let work = move || {
            let report = plan.map(|plan| undo.apply(plan, GitConsent::Given)).transpose()?;
            let restored = target.chat.then(|| RestoredSession::rewound(&sessions, &id, target.message));
            Ok::<_, UndoError>((report, restored))
        };
        self.after_blocking(work, OnCancel::Finish, move |engine, done| {
            let (report, restored) = match done {
                Ok(done) => done,
                Err(error) => return engine.warn(error.to_string()),
            };
            let redo = if report.is_some() { ", and /redo there brings back its files" } else { "" };
            report.into_iter().for_each(|report| engine.report_undo("/rewind", report));
            match restored {
                Some(Ok(mut restored)) => {
                    let id = &engine.session.log.id;
                    restored.remark(format!("Rewound. /resume {id} returns to the conversation that you left{redo}."));
                    restored.notes.extend((!target.files).then(|| FILES_STAY_NOTE.into()));
                    if engine.leaving.is_none() {
                        engine.leave(AfterLeaving::Resume(Box::new(restored)));
                    }
                }
                Some(Err(error)) => engine.warn(format!("The conversation stays as it is: {error}")),
                None => {}
            }
        });
    }

    fn refuses_rewind(&mut self) -> bool {
        let is_working = self.session.foreground.is_some() || self.session.state.tasks.any_agent_runs();
        if is_working {
            let work = self.running_work().unwrap_or_default();
            self.warn(format!("/rewind needs an idle conversation. Wait for, or stop, what is running: {work}."));
        }
        is_working
    }
}
