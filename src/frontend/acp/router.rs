//! Answers the requests that belong to no open session, and hands the others to theirs.

use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{ClientRequest, ListSessionsResponse, McpServer, SessionId, SessionInfo};
use agent_client_protocol::{Error, ErrorCode};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::session::{self, OpenMethod, SessionContext, SessionRequest};
use super::{Editor, EditorServer, EngineHost, ListedSession, SessionOpening, failed, invalid, offers};
use crate::frontend::input::Commands;
use crate::protocol;

/// Something for the router to deal with. All of it comes through one channel, which keeps its order.
pub enum RouterMessage {
    Request(Box<ClientRequest>, Responder),
    Cancel(SessionId),
    /// A new session has got its id. This is sent before the editor learns that id.
    Opened(SessionId, mpsc::UnboundedSender<SessionRequest>),
}

/// The sessions of one connection.
pub struct Router {
    host: Rc<dyn EngineHost>,
    commands: Commands,
    sender: mpsc::UnboundedSender<RouterMessage>,
    sessions: HashMap<SessionId, mpsc::UnboundedSender<SessionRequest>>,
    tasks: JoinSet<()>,
    ending: CancellationToken,
    editor_has_forms: bool,
}

impl Router {
    pub fn new(host: Rc<dyn EngineHost>, commands: Commands, sender: mpsc::UnboundedSender<RouterMessage>) -> Self {
        let (sessions, tasks, ending) = Default::default();
        Self { host, commands, sender, sessions, tasks, ending, editor_has_forms: false }
    }

    /// Returns when the editor has closed its end, and every session has ended.
    pub async fn serve(&mut self, editor: Editor, mut inbox: mpsc::UnboundedReceiver<RouterMessage>) {
        loop {
            tokio::select! {
                biased;
                Some(message) = inbox.recv() => match message {
                    RouterMessage::Request(request, responder) => self.answer(*request, responder, &editor),
                    RouterMessage::Cancel(id) => drop(self.session(&id).map(|open| open.send(SessionRequest::Cancel).is_ok())),
                    RouterMessage::Opened(id, session) => drop(self.sessions.insert(id, session)),
                },
                Some(_) = self.tasks.join_next() => self.sessions.retain(|_, session| !session.is_closed()),
                () = editor.incoming_closed() => return self.end_sessions().await,
            }
        }
    }

    /// Stops all work, and waits for its end.
    pub async fn end_sessions(&mut self) {
        self.ending.cancel();
        while self.tasks.join_next().await.is_some() {}
    }

    fn answer(&mut self, request: ClientRequest, responder: Responder, editor: &Editor) {
        match request {
            ClientRequest::InitializeRequest(request) => {
                self.editor_has_forms = request.client_capabilities.elicitation.is_some_and(|can| can.form.is_some());
                let _ = responder.cast().respond(offers::introduction());
            }
            ClientRequest::NewSessionRequest(new) => {
                self.open(OpenMethod::New, None, new.cwd, new.mcp_servers, responder, editor);
            }
            ClientRequest::LoadSessionRequest(load) => {
                self.open(OpenMethod::Load, Some(load.session_id), load.cwd, load.mcp_servers, responder, editor);
            }
            ClientRequest::ResumeSessionRequest(old) => {
                self.open(OpenMethod::Resume, Some(old.session_id), old.cwd, old.mcp_servers, responder, editor);
            }
            ClientRequest::ListSessionsRequest(request) => self.list(request.cwd, responder.cast()),
            ClientRequest::PromptRequest(request) => {
                self.pass(&request.session_id, responder, |reply| SessionRequest::Prompt(request.prompt, reply.cast()));
            }
            ClientRequest::SetSessionModeRequest(request) => match request.mode_id.0.parse::<protocol::Mode>() {
                Ok(mode) => {
                    self.pass(&request.session_id, responder, |reply| SessionRequest::SetMode(mode, reply.cast()))
                }
                Err(error) => drop(responder.respond_with_error(invalid(error.to_string()))),
            },
            ClientRequest::CloseSessionRequest(request) => {
                self.pass(&request.session_id, responder, |reply| SessionRequest::Close(reply.cast()));
                self.sessions.remove(&request.session_id);
            }
            _ => drop(responder.respond_with_error(Error::method_not_found())),
        }
    }

    fn session(&self, id: &SessionId) -> Option<&mpsc::UnboundedSender<SessionRequest>> {
        self.sessions.get(id).filter(|session| !session.is_closed())
    }

    fn pass(&self, id: &SessionId, responder: Responder, request: impl FnOnce(Responder) -> SessionRequest) {
        match self.session(id) {
            Some(session) => drop(session.send(request(responder))),
            None => {
                let error = Error::new(ErrorCode::RESOURCE_NOT_FOUND, format!("The session {id} is not open."));
                let _ = responder.respond_with_error(error);
            }
        }
    }

    fn open(
        &mut self,
        method: OpenMethod,
        id: Option<SessionId>,
        folder: PathBuf,
        servers: Vec<McpServer>,
        responder: Responder,
        editor: &Editor,
    ) {
        if !folder.is_absolute() {
            let error = invalid(format!("`cwd` must be an absolute path, and `{}` is not.", folder.display()));
            return drop(responder.respond_with_error(error));
        }
        if let Some(session) = id.as_ref().and_then(|id| self.session(id)) {
            return drop(session.send(SessionRequest::Enter(method, responder)));
        }
        let (session, requests) = mpsc::unbounded_channel();
        self.sessions.extend(id.clone().map(|id| (id, session.clone())));
        let opening = SessionOpening {
            folder,
            resume: id.map(|id| protocol::SessionId(id.to_string())),
            servers: servers.into_iter().filter_map(editor_server).collect(),
        };
        let context = SessionContext {
            host: self.host.clone(),
            editor: editor.clone(),
            editor_has_forms: self.editor_has_forms,
            commands: self.commands.clone(),
            ending: self.ending.clone(),
            requests,
        };
        let router = self.sender.clone();
        let register = move |id| drop(router.send(RouterMessage::Opened(id, session)));
        self.tasks.spawn_local(session::run(context, opening, method, responder, register));
    }

    fn list(&mut self, folder: Option<PathBuf>, responder: Responder<ListSessionsResponse>) {
        let host = self.host.clone();
        self.tasks.spawn_local(async move {
            let describe = |ListedSession { id, folder, title, written }| {
                let written = jiff::Timestamp::try_from(written).ok().map(|time| time.to_string());
                SessionInfo::new(id.0, folder).title(title).updated_at(written)
            };
            let _ = responder.respond_with_result(match host.list(folder).await {
                Ok(sessions) => Ok(ListSessionsResponse::new(sessions.into_iter().map(describe).collect())),
                Err(error) => Err(failed(error.to_string())),
            });
        });
    }
}

fn editor_server(server: McpServer) -> Option<(String, EditorServer)> {
    Some(match server {
        McpServer::Stdio(server) => {
            let command = server.command.to_string_lossy().into_owned();
            let env = server.env.into_iter().map(|variable| (variable.name, variable.value)).collect();
            (server.name, EditorServer::Stdio { command, args: server.args, env })
        }
        McpServer::Http(server) => {
            let headers = server.headers.into_iter().map(|header| (header.name, header.value)).collect();
            (server.name, EditorServer::Http { url: server.url, headers })
        }
        McpServer::Sse(server) => (server.name, EditorServer::Sse),
        _ => return None,
    })
}
