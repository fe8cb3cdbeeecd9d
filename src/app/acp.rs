//! `steerline acp`: gives the editors' front end an ordinary conversation for each of its sessions.

use std::collections::btree_map::Entry;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, OptionFuture};

use super::cli::Cli;
use super::dialog::StartupDialog;
use super::project::ProjectSettings;
use super::slash::slash_commands;
use super::{conversation, on_runtime};
use crate::config::{McpServerConfig, Paths};
use crate::frontend::acp::{self, EditorServer, EngineHost, ListedSession, SessionOpening};
use crate::frontend::render;
use crate::protocol::{self, Event, FrontPort, SessionId};
use crate::session::log::{Replay, SessionError, SessionSelector, Sessions};
use crate::util::disk::blocking;
use crate::util::signals::Signals;

const UNTRUSTED: &str = "This folder is not trusted, so its own settings, hooks, commands, agents and MCP servers are \
    ignored. To look at them and trust it, run steerline there in a terminal, and then start a new session.";

pub fn run(cli: &Cli) -> anyhow::Result<u8> {
    // An editor has a place for the model's reasoning, which some providers send only when asked.
    let mut cli = cli.clone();
    cli.verbose = true;
    Ok(on_runtime(async {
        let _file_too_large = Signals::listen([libc::SIGXFSZ]);
        acp::run(EditorHost { cli }, slash_commands()).await
    })??)
}

struct EditorHost {
    cli: Cli,
}

impl EditorHost {
    async fn paths(&self, folder: Option<PathBuf>) -> anyhow::Result<Arc<Paths>> {
        let (folder, config) = (folder.or_else(|| self.cli.dir.clone()), self.cli.config.clone());
        Ok(Arc::new(blocking(move || Paths::discover(folder.as_deref(), config.as_deref())).await?))
    }
}

#[async_trait(?Send)]
impl EngineHost for EditorHost {
    async fn open(&self, opening: SessionOpening) -> anyhow::Result<(FrontPort, LocalBoxFuture<'static, ()>)> {
        let paths = self.paths(Some(opening.folder)).await?;
        let mut cli = self.cli.clone();
        cli.resume = opening.resume.map(|id| Some(id.0));
        let (mut project, transcript) = {
            let (cli, paths) = (cli.clone(), paths.clone());
            blocking(move || anyhow::Ok((ProjectSettings::load(&cli, &paths)?, conversation::open_transcript(&cli)?)))
                .await?
        };
        // An editor can be set to allow every request, so its answer is not enough to trust a project for good.
        if project.offer.take().is_some() {
            project.warnings.push(UNTRUSTED.into());
        }
        for (name, server) in opening.servers {
            match project.config.mcp.entry(name) {
                Entry::Vacant(entry) => drop(entry.insert(server_config(server))),
                Entry::Occupied(entry) => project.warnings.push(format!(
                    "The editor's MCP server {} is not used: the config has one of that name.",
                    entry.key()
                )),
            }
        }

        let (front, back) = protocol::ports();
        let (front, written) = match transcript {
            Some(file) => {
                let (front, written) = render::tap(front, file);
                (front, Some(written))
            }
            None => (front, None),
        };
        let engine = async move {
            conversation::serve(&cli, &paths, project, None, StartupDialog::new(back, false)).await;
            OptionFuture::from(written).await;
        };
        Ok((front, engine.boxed_local()))
    }

    async fn history(&self, folder: PathBuf, id: SessionId) -> anyhow::Result<Vec<Event>> {
        let sessions = Sessions::new(self.paths(Some(folder)).await?);
        blocking(move || {
            let session = match sessions.find(&SessionSelector::Id(id.0)) {
                Err(SessionError::Unknown(_)) => return Ok(Vec::new()),
                found => found?,
            };
            let (mut replay, mut events) = (Replay::new(0, crate::tools::describe), Vec::new());
            // The engine has read the same log, and has warned of any damage.
            sessions.read(&session, &mut |record| events.extend(replay.events(&record)))?;
            events.extend(replay.finish());
            Ok(events)
        })
        .await
    }

    async fn list(&self, folder: Option<PathBuf>) -> anyhow::Result<Vec<ListedSession>> {
        let paths = self.paths(folder.clone()).await?;
        // An editor compares the folder with the one that it asked for, so links in that are not resolved.
        let folder = folder.unwrap_or_else(|| paths.cwd.clone());
        let summaries = blocking(move || Sessions::new(paths).list()).await.into_iter();
        let listed = summaries.map(|it| ListedSession {
            id: it.id,
            folder: folder.clone(),
            title: it.title,
            written: it.written,
        });
        Ok(listed.collect())
    }
}

fn server_config(server: EditorServer) -> McpServerConfig {
    let unset = McpServerConfig::default();
    match server {
        EditorServer::Stdio { command, args, env } => McpServerConfig { command: Some(command), args, env, ..unset },
        EditorServer::Http { url, headers } => McpServerConfig { url: Some(url), headers, ..unset },
        EditorServer::Sse => McpServerConfig { kind: Some("sse".into()), ..unset },
    }
}
