//! One of an editor's sessions. It turns requests into commands, and answers each prompt once the engine is at rest.

use std::rc::Rc;

use agent_client_protocol::Error;
use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{
    CloseSessionResponse, ContentBlock, CurrentModeUpdate, LoadSessionResponse, NewSessionResponse, PromptResponse,
    ResumeSessionResponse, SessionId, SessionUpdate, SetSessionModeResponse, StopReason,
};
use futures_util::future::OptionFuture;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::prompt::EditorPrompt;
use super::questions::{EditorQuestion, QuestionReply};
use super::updates::Updates;
use super::{Editor, EngineHost, SessionOpening, failed, invalid, offers};
use crate::frontend::input::{Commands, Input};
use crate::protocol::{
    Activity, Command, Event, FrontPort, Level, Mode, Outcome, Question, QuestionBody, SessionInfo, StopKey,
    Submission, TurnReport, exit,
};

/// How an editor comes into a session.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OpenMethod {
    New,
    /// The editor is sent the whole history first.
    Load,
    Resume,
}

/// What an editor asks of an open session.
pub enum SessionRequest {
    /// Loads or resumes a session that is open already.
    Enter(OpenMethod, Responder),
    Prompt(Vec<ContentBlock>, Responder<PromptResponse>),
    SetMode(Mode, Responder<SetSessionModeResponse>),
    Cancel,
    Close(Responder<CloseSessionResponse>),
}

/// What a session gets from the connection that it is part of.
pub struct SessionContext {
    pub host: Rc<dyn EngineHost>,
    pub editor: Editor,
    pub editor_has_forms: bool,
    pub commands: Commands,
    /// Cancelled when the connection ends.
    pub ending: CancellationToken,
    pub requests: mpsc::UnboundedReceiver<SessionRequest>,
}

struct EditorSession {
    context: SessionContext,
    port: FrontPort,
    info: Box<SessionInfo>,
    updates: Updates,
    /// The notices of start-up. Editors show text only as part of an answer, so these wait for the first prompt.
    early_notices: Option<Vec<Event>>,
    activity: Activity,
    /// What the last commands led to is not known until as many `Synced` have come.
    unsynced: usize,
    prompts: Option<OpenPrompts>,
    mode_changes: Vec<Responder<SetSessionModeResponse>>,
    question: Option<EditorQuestion>,
    /// The survey questions that have been skipped in this turn.
    skipped: Vec<QuestionBody>,
}

/// The prompts that wait for their answer. One that comes during a turn steers it, and ends with it.
struct OpenPrompts {
    responders: Vec<Responder<PromptResponse>>,
    ending: Result<StopReason, Error>,
    is_cancelled: bool,
}

/// Runs a session until it is closed. `register` is given its id before the editor is.
pub async fn run(
    context: SessionContext,
    opening: SessionOpening,
    method: OpenMethod,
    responder: Responder,
    register: impl FnOnce(SessionId),
) {
    let asked_id = opening.resume.clone();
    let (mut port, engine) = match context.host.open(opening).await {
        Ok(opened) => opened,
        Err(error) => return drop(responder.respond_with_error(invalid(error.to_string()))),
    };
    let front = async move {
        let (info, notices) = match context.ending.run_until_cancelled(start_up(&mut port)).await {
            Some(Ok(started)) => started,
            Some(Err(reason)) => {
                let _ = responder.respond_with_error(failed(reason));
                return None;
            }
            None => return None,
        };
        let id = SessionId::new(asked_id.unwrap_or_else(|| info.id.clone()).0);
        register(id.clone());
        let mut session = EditorSession {
            updates: Updates::new(context.editor.clone(), id, info.folder.clone()),
            context,
            port,
            info,
            early_notices: Some(notices),
            activity: Activity::Idle,
            unsynced: 0,
            prompts: None,
            mode_changes: Vec::new(),
            question: None,
            skipped: Vec::new(),
        };
        session.enter(method, responder).await;
        session.serve().await
    };
    // The engine ends when its port is dropped, and only then is the log free for a terminal.
    if let (Some(closer), ()) = tokio::join!(front, engine) {
        let _ = closer.respond(CloseSessionResponse::new());
    }
}

/// Waits for the conversation to begin, and returns it with the notices that came first. The error is the last of them.
async fn start_up(port: &mut FrontPort) -> Result<(Box<SessionInfo>, Vec<Event>), String> {
    let (mut notices, mut reason) = (Vec::new(), "The session could not be started.".to_owned());
    while let Some(event) = port.events.recv().await {
        match event {
            Event::Started(info) => return Ok((info, notices)),
            Event::Notice { level: Level::Error, text } => reason = text,
            Event::Notice { .. } => notices.push(event),
            _ => {}
        }
    }
    Err(reason)
}

impl EditorSession {
    /// Returns when the engine has exited, with the request to close the session if that was the cause.
    async fn serve(mut self) -> Option<Responder<CloseSessionResponse>> {
        let (mut closer, mut is_closing) = (None, false);
        loop {
            // The next prompt waits for the end of a cancel, so that nothing of one turn is taken for the other's.
            let takes_requests = !is_closing && !self.is_cancelling();
            let reply = OptionFuture::from(self.question.as_mut().and_then(|question| question.reply.as_mut()));
            let output_due = OptionFuture::from(self.updates.output_due.map(tokio::time::sleep_until));
            tokio::select! {
                biased;
                () = self.context.ending.cancelled(), if !is_closing => {
                    is_closing = true;
                    self.shut_down();
                }
                Some(request) = self.context.requests.recv(), if takes_requests => match request {
                    SessionRequest::Enter(method, responder) => self.enter(method, responder).await,
                    SessionRequest::Prompt(blocks, responder) => self.prompt(blocks, responder),
                    SessionRequest::SetMode(mode, responder) => {
                        self.mode_changes.push(responder);
                        self.send(Command::slash("mode", &mode.to_string()));
                    }
                    SessionRequest::Cancel => self.cancel(),
                    SessionRequest::Close(responder) => {
                        (closer, is_closing) = (Some(responder), true);
                        self.shut_down();
                    }
                },
                Some(reply) = reply => self.take_reply(reply),
                Some(()) = output_due => self.updates.send_output(),
                event = self.port.events.recv() => match event {
                    None | Some(Event::Exit(_)) => break,
                    Some(event) => self.observe(event),
                },
            }
            self.answer_what_is_done();
        }
        self.prompts.take().into_iter().for_each(OpenPrompts::answer);
        closer
    }

    async fn enter(&mut self, method: OpenMethod, responder: Responder) {
        if method == OpenMethod::Load {
            match self.context.host.history(self.info.folder.clone(), self.info.id.clone()).await {
                Ok(events) => self.updates.replay(&events),
                Err(error) => return drop(responder.respond_with_error(failed(error.to_string()))),
            }
        }
        let modes = offers::modes(self.info.mode);
        let _ = match method {
            OpenMethod::New => {
                responder.cast().respond(NewSessionResponse::new(self.updates.session.clone()).modes(modes))
            }
            OpenMethod::Load => responder.cast().respond(LoadSessionResponse::new().modes(modes)),
            OpenMethod::Resume => responder.cast().respond(ResumeSessionResponse::new().modes(modes)),
        };
        self.offer_commands();
    }

    fn offer_commands(&mut self) {
        self.context.commands.set_custom(&self.info.commands);
        self.updates.send(offers::commands(&self.context.commands));
    }

    fn prompt(&mut self, blocks: Vec<ContentBlock>, responder: Responder<PromptResponse>) {
        let EditorPrompt { text, uploads } = match EditorPrompt::read(blocks) {
            Ok(prompt) => prompt,
            Err(reason) => return drop(responder.respond_with_error(invalid(reason))),
        };

        let fresh = || OpenPrompts { responders: Vec::new(), ending: Ok(StopReason::EndTurn), is_cancelled: false };
        self.prompts.get_or_insert_with(fresh).responders.push(responder);
        self.updates.begin_message();
        self.early_notices.take().into_iter().flatten().for_each(|notice| self.updates.show(&notice));

        let needs_terminal = |name: &str| {
            format!("{name} needs a terminal. Close this session here, and run `steerline --resume {}`.", self.info.id)
        };
        match self.context.commands.parse(&text) {
            Input::Nothing => self.updates.say("The message is empty."),
            Input::Send(Command::Submit(message)) => self.send(Command::Submit(Submission { uploads, ..message })),
            Input::Send(command) if let Some(name) = offers::terminal_only(&command) => {
                self.updates.say(&needs_terminal(&name));
            }
            Input::Send(command) => {
                if !uploads.is_empty() {
                    self.updates.say("Only a message carries attachments, so this command got just their names.");
                }
                let _ = self.port.commands.send(Command::Typed { prompt: "> ".into(), line: text });
                self.send(command);
            }
            Input::Help(topic) => self.updates.show(&Event::Listing(self.context.commands.help_on(&topic))),
            Input::HandOver(_) => self.updates.say(&needs_terminal("!!COMMAND")),
            Input::Editor => self.updates.say(&needs_terminal("/editor")),
            Input::Problem(problem) => self.updates.say(&problem),
        }
    }

    /// An editor has no place that shows tasks, so they are stopped along with the turn.
    fn cancel(&mut self) {
        let Some(open) = self.prompts.as_mut().filter(|open| !open.is_cancelled) else { return };
        open.is_cancelled = true;
        self.question.iter_mut().for_each(|question| question.reply = None);
        self.send(Command::Cancel(StopKey::Esc));
        self.send(Command::slash("stop", "all"));
    }

    fn is_cancelling(&self) -> bool {
        self.prompts.as_ref().is_some_and(|open| open.is_cancelled)
    }

    fn shut_down(&mut self) {
        self.cancel();
        // Nothing follows this but the exit, so the open prompts are answered only then.
        self.send(Command::Shutdown(exit::DONE));
    }

    fn send(&mut self, command: Command) {
        self.unsynced += 1;
        // An engine that has gone is noticed by its events ending.
        let _ = (self.port.commands.send(command), self.port.commands.send(Command::Sync));
    }

    fn observe(&mut self, event: Event) {
        self.info.follow(&event);
        let is_cancelled = self.is_cancelling();
        match event {
            Event::Status(status) => self.activity = status.activity,
            Event::Synced => self.unsynced = self.unsynced.saturating_sub(1),
            Event::CommandsChanged(_) => self.offer_commands(),
            Event::ModeChanged(mode) => {
                self.updates.send(SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(mode.to_string())));
                if self.mode_changes.is_empty() {
                    self.updates.show(&event);
                }
            }
            // A slow command may ask even after the cancel, and its question would hold up all later ones.
            Event::Asked(_) if is_cancelled => self.send(Command::Cancel(StopKey::Esc)),
            Event::Asked(question) => self.ask(question),
            Event::Settled(_) => drop(self.close_question()),
            Event::TurnStarted => self.skipped.clear(),
            Event::Refused { reason, .. } => match self.prompts.as_mut().and_then(|open| open.responders.pop()) {
                Some(responder) => drop(responder.respond_with_error(invalid(reason))),
                None => self.show(Event::warning(reason)),
            },
            // No prompt started this work, so it was a hook's.
            Event::TurnEnded(TurnReport { outcome: Outcome::Failed(reason), .. }) if self.prompts.is_none() => {
                self.show(Event::error(reason));
            }
            Event::TurnEnded(ref report) => {
                self.updates.show(&event);
                self.end_with(match &report.outcome {
                    Outcome::Done | Outcome::Moved(_) => Ok(StopReason::EndTurn),
                    Outcome::Interrupted(_) => Ok(StopReason::Cancelled),
                    Outcome::Limited(_) => Ok(StopReason::MaxTurnRequests),
                    Outcome::Failed(reason) => Err(failed(reason)),
                });
            }
            // This task started just as the cancel came.
            Event::TaskStarted { .. } if is_cancelled => self.send(Command::slash("stop", "all")),
            // These would say which tasks are left, and how to come back, in a terminal's terms.
            Event::Listing(_) | Event::Notice { level: Level::Info, .. } if is_cancelled => {}
            Event::Notice { level: Level::Info, .. } if self.prompts.is_none() && self.unsynced > 0 => {}
            // Only the last few turns are in it. A load is sent all of them.
            Event::History(_) => {}
            event => self.show(event),
        }
    }

    fn show(&mut self, event: Event) {
        match &mut self.early_notices {
            Some(notices) => notices.push(event),
            None => self.updates.show(&event),
        }
    }

    fn end_with(&mut self, ending: Result<StopReason, Error>) {
        if let Some(open) = &mut self.prompts {
            open.ending = ending;
        }
    }

    fn ask(&mut self, question: Question) {
        self.close_question();
        let (has_forms, was_skipped) = (self.context.editor_has_forms, self.skipped.contains(&question.body));
        self.question = Some(EditorQuestion::ask(question, &mut self.updates, has_forms, was_skipped));
    }

    fn close_question(&mut self) -> Option<Question> {
        self.question.take().map(|open| open.close(&self.updates))
    }

    fn take_reply(&mut self, reply: QuestionReply) {
        let Some(open) = &mut self.question else { return };
        open.reply = None;
        self.skipped.extend(open.is_skipped_by(&reply).then(|| open.question.body.clone()));
        match reply {
            QuestionReply::Send(command) => self.send(command),
            QuestionReply::Unanswered(command, why) => {
                self.updates.say(&why);
                self.send(command);
            }
            QuestionReply::Invalid(problem) => {
                self.updates.say(&problem);
                self.close_question().into_iter().for_each(|question| self.ask(question));
            }
            QuestionReply::Cancelled => self.cancel(),
        }
    }

    fn answer_what_is_done(&mut self) {
        if self.unsynced > 0 {
            return;
        }
        self.mode_changes.drain(..).for_each(|responder| drop(responder.respond(SetSessionModeResponse::new())));
        if self.activity == Activity::Idle && self.question.is_none() {
            self.prompts.take().into_iter().for_each(OpenPrompts::answer);
        }
    }
}

impl OpenPrompts {
    fn answer(self) {
        let ending = if self.is_cancelled { Ok(StopReason::Cancelled) } else { self.ending };
        for responder in self.responders {
            let _ = responder.respond_with_result(ending.clone().map(PromptResponse::new));
        }
    }
}
