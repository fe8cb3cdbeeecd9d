//! The real engine, agent loop and log in one process, with a model and a tool that move when the test says.

#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "most of these tests need Linux"))]

mod clocks;
#[cfg(target_os = "linux")]
mod interleavings;
mod mock;
#[cfg(target_os = "linux")]
mod rules;
mod stalled_disk;
#[cfg(target_os = "linux")]
mod workspaces;

use std::sync::Arc;

use serde_json::Value;
use tempfile::TempDir;

use self::mock::MockServer;
use super::{RunLimits, Services};
use crate::config::{Config, Paths};
use crate::model::{Catalog, DirectServer};
use crate::protocol::{self, Api, Command, Event, FrontPort, Submission};
use crate::session::log::Sessions;
use crate::workspace::guard::Guard;
use crate::workspace::process::Supervisor;

struct TestEngine {
    port: FrontPort,
    mock: Arc<MockServer>,
    folder: TempDir,
}

impl TestEngine {
    async fn start(config: Config) -> Self {
        Self::start_with(config, |_| {}).await
    }

    async fn start_with(config: Config, adjust: impl FnOnce(&mut Services)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let at = |name| folder.path().join(name);
        std::fs::create_dir(at("project")).unwrap();
        let paths = Arc::new(Paths {
            cwd: at("project"),
            workspace: at("project"),
            home: at("home"),
            config_dir: at("config"),
            config_file: at("config/config.toml"),
            data: at("data"),
        });
        let (mock, base_url) = MockServer::open().await;
        let catalog = Catalog::new(&config, Some(DirectServer { base_url, api: Api::Chat }));
        let mut services = Services {
            model: catalog.resolve("mock").unwrap(),
            catalog: Arc::new(catalog),
            guard: Arc::new(Guard::load(&paths, &config).unwrap()),
            shell: Arc::default(),
            supervisor: Supervisor::new(Vec::new()),
            tools: vec![mock.clone()],
            plugins: Default::default(),
            sessions: Sessions::new(paths.clone()),
            limits: RunLimits::default(),
            attended: true,
            can_wake: true,
            flags: Default::default(),
            config,
        };
        adjust(&mut services);
        let (port, engine_port) = protocol::ports();
        tokio::task::spawn_local(super::serve(services, None, engine_port, Default::default()));
        Self { port, mock, folder }
    }

    fn project(&self) -> std::path::PathBuf {
        self.folder.path().join("project")
    }

    fn send(&self, command: Command) {
        self.port.commands.send(command).unwrap();
    }

    fn say(&self, text: &str) {
        self.send(Command::Submit(Submission::typed(text)));
    }

    /// Every session log, as one text.
    fn logs(&self) -> String {
        let files = ignore::WalkBuilder::new(self.folder.path()).standard_filters(false).build().flatten();
        let logs = files.filter(|file| file.path().extension().is_some_and(|extension| extension == "jsonl"));
        logs.map(|log| std::fs::read_to_string(log.path()).unwrap()).collect()
    }

    /// The first event that `pick` takes.
    async fn wait_for<T>(&mut self, pick: impl Fn(Event) -> Option<T>) -> T {
        loop {
            if let Some(found) = pick(self.port.events.recv().await.unwrap()) {
                return found;
            }
        }
    }
}

fn text_of(message: &Value) -> String {
    match &message["content"] {
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
