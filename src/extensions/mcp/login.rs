//! This module is `/mcp login` and `/mcp logout`. A login ends when the browser reaches our port, or when the user
//! pastes the address that it could not reach.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, bail};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use rmcp::transport::auth::AuthorizationSession;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::logins::LoginFile;
use super::server::McpServer;
use super::settings::{HttpAddress, McpAddress};
use super::{TOOL_LIST_WAIT, oauth};
use crate::agent::plugin::SourceNews;
use crate::util::text;

/// The port closes after this time. Pasting still works.
const LISTEN_TIME: Duration = Duration::from_secs(600);
const MAX_REQUEST_BYTES: u64 = 64 * 1024;
const MAX_ERROR_CHARS: usize = 600;

/// This is a login that has begun, and waits for the user to approve it in a browser.
pub struct PendingLogin {
    server: Arc<McpServer>,
    session: AuthorizationSession,
    redirect: Url,
    /// The random value by which the redirect is matched to this login.
    state: Option<String>,
    is_over: CancellationToken,
}

impl PendingLogin {
    pub async fn begin(server: &Arc<McpServer>) -> anyhow::Result<Arc<Self>> {
        let address = http_address(server)?;
        if address.has_own_authorization() {
            bail!("it has an Authorization header of its own; remove that from its `headers` first");
        }
        let port = address.oauth.callback_port;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(0))).await;
        let listener = listener.context("the port for the browser's answer can't be opened")?;
        // A fixed port belongs to a registered address, which by custom says `localhost`.
        let host = if port.is_some() { "localhost" } else { "127.0.0.1" };
        let redirect = Url::parse(&format!("http://{host}:{}/callback", listener.local_addr()?.port()))?;
        let session = oauth::begin(&address, server.challenge(), &redirect, &server.paths).await?;
        let state = state_of(&Url::parse(&session.auth_url)?);
        let is_over = CancellationToken::new();
        let login = Arc::new(Self { server: server.clone(), session, redirect, state, is_over });
        tokio::spawn(tokio::time::timeout(LISTEN_TIME, login.clone().listen(listener)));
        Ok(login)
    }

    pub fn instructions(&self) -> String {
        format!(
            "To log in to {}, open this address:\n{}\nIf the browser then can't connect, as over ssh, paste the \
             address that it shows here.",
            self.server.name, self.session.auth_url
        )
    }

    /// Returns the address in a typed line, if it is a redirect to this login. Some browsers leave out `http://`.
    pub fn redirect_in(&self, line: &str) -> Option<Url> {
        let line = line.trim().trim_matches(['"', '\'', '<', '>']);
        let url = Url::parse(&format!("http://{}", line.strip_prefix("http://").unwrap_or(line))).ok()?;
        ((url.port(), url.path()) == (self.redirect.port(), self.redirect.path())).then_some(url)
    }

    pub fn abandon(&self) {
        self.is_over.cancel();
    }

    /// Returns what to tell the user.
    pub async fn finish(&self, redirected: &Url) -> String {
        let name = &self.server.name;
        if self.is_over.is_cancelled() {
            return format!("That login is over. `/mcp login {name}` begins another.");
        }
        if state_of(redirected) != self.state {
            return format!("That address is not the answer to the login to {name}. Paste the whole of it.");
        }
        self.is_over.cancel();
        match oauth::finish(&self.session, redirected).await {
            Ok(()) => format!("Logged in to {name}.\n{}", self.server.restart(TOOL_LIST_WAIT).await),
            Err(error) => failure(name, &error),
        }
    }

    async fn listen(self: Arc<Self>, listener: TcpListener) {
        // Browsers open connections that they never use, so several are read at once.
        let mut visits = FuturesUnordered::new();
        let (mut browser, redirected) = loop {
            tokio::select! {
                () = self.is_over.cancelled() => return,
                Ok((stream, _)) = listener.accept() => visits.push(self.read_visit(stream)),
                Some(visit) = visits.next() => if let Some(visit) = visit { break visit },
            }
        };
        drop((listener, visits));
        let outcome = self.finish(&redirected).await;
        let head = "HTTP/1.1 200 OK\r\ncontent-type: text/plain; charset=utf-8\r\nconnection: close\r\n\r\n";
        let page = format!("{head}{} You can close this page.\n", outcome.lines().next().unwrap_or_default());
        browser.write_all(page.as_bytes()).await.ok();
        self.server.announce(SourceNews::Notice(outcome));
    }

    /// Returns `None` for any request but the redirect of this login.
    async fn read_visit(&self, mut stream: TcpStream) -> Option<(TcpStream, Url)> {
        let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
        let first = lines.next_line().await.ok()??;
        while !lines.next_line().await.ok()??.is_empty() {}
        let url = self.redirect.join(first.split(' ').nth(1)?).ok()?;
        (state_of(&url) == self.state).then_some((stream, url))
    }
}

/// Deletes the stored tokens, and returns what to tell the user.
pub async fn log_out(server: &McpServer) -> anyhow::Result<String> {
    if !LoginFile::of(http_address(server)?.url.as_str(), &server.paths).remove().await? {
        return Ok(format!("You are not logged in to {}.", server.name));
    }
    Ok(format!("Logged out of {}.\n{}", server.name, server.restart(TOOL_LIST_WAIT).await))
}

pub fn failure(name: &str, error: &anyhow::Error) -> String {
    format!("The login to {name} failed: {}", text::one_line(&format!("{error:#}"), MAX_ERROR_CHARS))
}

fn http_address(server: &McpServer) -> anyhow::Result<HttpAddress> {
    match server.address()? {
        McpAddress::Http(address) => Ok(*address),
        McpAddress::Stdio(_) => bail!("only servers with a `url` have logins"),
    }
}

fn state_of(url: &Url) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == "state").map(|(_, value)| value.into_owned())
}
