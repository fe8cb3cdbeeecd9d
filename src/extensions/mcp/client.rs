//! This module is steerline's side of the protocol: what it announces, and how it handles what a server sends unasked.

use std::sync::{Arc, Mutex, MutexGuard, Weak};

use rmcp::model::{
    ClientCapabilities, ClientConfig, ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationCapability,
    Implementation, ProtocolVersion,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ClientHandler, ErrorData, RoleClient};
use tokio::sync::{mpsc, oneshot};

use super::server::McpServer;
use crate::util::sync::lock;

/// This is a server's question, with the way to answer it. A call that can't ask the user drops the sender.
pub type ServerQuestion = (ElicitRequestParams, oneshot::Sender<ElicitResult>);

/// The client handles the requests and notifications of one server.
#[derive(Clone)]
pub struct McpClient {
    server: Weak<McpServer>,
    /// The calls that are under way, oldest first. Only a call can reach the user.
    calls: Arc<Mutex<Vec<mpsc::Sender<ServerQuestion>>>>,
}

impl McpClient {
    pub fn new(server: Weak<McpServer>) -> Self {
        Self { server, calls: Arc::default() }
    }

    /// A call gets the server's questions for as long as it holds the receiver.
    pub fn take_questions(&self) -> mpsc::Receiver<ServerQuestion> {
        let (sender, questions) = mpsc::channel(1);
        self.calls().push(sender);
        questions
    }

    fn calls(&self) -> MutexGuard<'_, Vec<mpsc::Sender<ServerQuestion>>> {
        let mut calls = lock(&self.calls);
        calls.retain(|call| !call.is_closed());
        calls
    }

    fn lists_changed(&self) {
        if let Some(server) = self.server.upgrade() {
            server.request_lists();
        }
    }
}

impl ClientHandler for McpClient {
    fn get_info(&self) -> ClientConfig {
        let steerline = Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"));
        let mut capabilities = ClientCapabilities::default();
        capabilities.elicitation =
            Some(ElicitationCapability::new().with_form(Default::default()).with_url(Default::default()));
        ClientConfig::new(capabilities, steerline).with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    /// A question does not say which call it belongs to, so the newest call that can reach the user asks it.
    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let calls = self.calls().clone();
        for call in calls.iter().rev() {
            let (reply, answer) = oneshot::channel();
            call.send((request.clone(), reply)).await.ok();
            if let Ok(answer) = answer.await {
                return Ok(answer);
            }
        }
        Ok(ElicitResult::new(ElicitationAction::Cancel))
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.lists_changed();
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.lists_changed();
    }

    async fn on_resource_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.lists_changed();
    }
}
