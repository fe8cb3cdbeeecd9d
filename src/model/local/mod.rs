//! The managed local model: llama.cpp's server and a GGUF file, each fetched once if need be.

mod choice;
mod download;
mod release;
mod server;
mod weights;

use std::io;
use std::path::PathBuf;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

pub use server::Server;

use self::choice::Source;
use crate::config::{Local, Paths};
use crate::process::Supervisor;

/// The provider's name, and as a model's name, whichever model `[local]` gives.
pub const PROVIDER: &str = "local";

/// Shows the user how the work goes.
#[async_trait]
pub trait Audience: Send {
    async fn tell(&mut self, text: String);
    async fn progress(&mut self, label: &str, done: u64, total: u64);
}

#[derive(Debug, thiserror::Error)]
pub enum LocalError {
    #[error("Cancelled. A download goes on from here next time.")]
    Cancelled,
    #[error(
        "`model` under [local] is {0:?}, which is neither a GGUF file that exists nor a Hugging Face repository \
         (OWNER/NAME, OWNER/NAME:QUANT or OWNER/NAME/FILE.gguf)."
    )]
    BadSource(String),
    #[error("{repository} has no GGUF file{}.", .wanted.as_ref().map(|name| format!(" like {name}")).unwrap_or_default())]
    NoWeights { repository: String, wanted: Option<String> },
    #[error("llama.cpp publishes no build for this platform. Install llama-server, and put it on PATH.")]
    NoBuild,
    #[error("Can't download {what}: {cause}\nRun steerline again to go on from here, or {instead}.")]
    Download { what: String, cause: String, instead: &'static str },
    #[error("No checksum is published for {0}, so it was not downloaded.")]
    NoChecksum(String),
    #[error("{0} does not match its published checksum, so it was deleted. Run steerline again to fetch it anew.")]
    Corrupt(String),
    #[error("llama-server did not start. {0}")]
    Start(String),
    #[error("Can't set up the local model: {0}")]
    Io(#[from] io::Error),
}

/// What would run, and what of it is here already.
pub struct Plan {
    settings: Local,
    /// Holds the downloads.
    folder: PathBuf,
    source: Source,
    program: Option<PathBuf>,
    weights: Option<PathBuf>,
}

impl Plan {
    /// Looks only at this machine. Blocks.
    pub fn new(settings: &Local, paths: &Paths) -> Result<Self, LocalError> {
        let folder = paths.data.join(PROVIDER);
        let source = Source::of(settings.model.as_deref(), paths)?;
        let weights = match &source {
            Source::File(path) => Some(path.clone()),
            Source::Hub(wanted) => weights::installed(wanted, &folder),
        };
        Ok(Self { settings: settings.clone(), program: release::installed(&folder), folder, source, weights })
    }

    /// What has yet to be downloaded, in words; none if all is here.
    pub fn downloads(&self) -> Option<String> {
        let weights = match &self.source {
            Source::Hub(wanted) if self.weights.is_none() => Some(wanted.to_string()),
            _ => None,
        };
        let program = self.program.is_none().then(|| release::DESCRIPTION.to_owned());
        [weights, program].into_iter().flatten().reduce(|first, second| format!("{first} and {second}"))
    }

    /// Fetches what is missing, and returns when the server takes requests. Nothing of it outlives a cancel.
    pub async fn start(
        self,
        supervisor: &Supervisor,
        audience: &mut dyn Audience,
        cancel: &CancellationToken,
    ) -> Result<Server, LocalError> {
        let program = match self.program {
            Some(program) => program,
            None => release::fetch(&self.folder, supervisor, audience, cancel).await?,
        };
        let weights = match (self.weights, self.source) {
            (Some(path), _) | (None, Source::File(path)) => path,
            (None, Source::Hub(wanted)) => weights::fetch(wanted, self.folder, audience, cancel).await?,
        };
        Server::start(&program, &weights, &self.settings, supervisor, audience, cancel).await
    }
}

fn size_in_words(bytes: u64) -> String {
    match bytes as f64 / 1e6 {
        megabytes @ 1000.0.. => format!("{:.1} GB", megabytes / 1000.0),
        megabytes => format!("{} MB", megabytes.ceil()),
    }
}
