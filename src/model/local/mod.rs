//! This module runs a model on this machine. It downloads llama.cpp's server and a GGUF file if they are missing.

mod download;
mod error;
mod progress;
mod release;
mod server;
mod source;
mod weights;

use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

pub use error::LocalError;
pub use progress::SetupListener;
pub use server::{LocalServer, PROVIDER};

use self::source::WeightsSource;
use crate::config::{LocalModelConfig, Paths};
use crate::workspace::process::Supervisor;

/// This says which server and weights would run, and which of them are already on this machine.
pub struct LocalPlan {
    settings: LocalModelConfig,
    /// Holds the downloads.
    folder: PathBuf,
    source: WeightsSource,
    program: Option<PathBuf>,
    weights: Option<PathBuf>,
}

impl LocalPlan {
    /// Makes the plan without using the network. Blocks.
    pub fn new(settings: &LocalModelConfig, paths: &Paths) -> Result<Self, LocalError> {
        let folder = paths.data.join(PROVIDER);
        let source = WeightsSource::of(settings.model.as_deref(), paths)?;
        let weights = match &source {
            WeightsSource::File(path) => Some(path.clone()),
            WeightsSource::Hub(wanted) => weights::installed(wanted, &folder),
        };
        Ok(Self { settings: settings.clone(), program: release::installed(&folder), folder, source, weights })
    }

    /// What has yet to be downloaded, in words; none if all is here.
    pub fn downloads(&self) -> Option<String> {
        let weights = match &self.source {
            WeightsSource::Hub(wanted) if self.weights.is_none() => Some(wanted.to_string()),
            _ => None,
        };
        let program = self.program.is_none().then(|| release::DESCRIPTION.to_owned());
        [weights, program].into_iter().flatten().reduce(|first, second| format!("{first} and {second}"))
    }

    /// Fetches what is missing, and returns when the server takes requests. Nothing of it outlives a cancel.
    pub async fn start(
        self,
        supervisor: &Supervisor,
        listener: &mut dyn SetupListener,
        cancel: &CancellationToken,
    ) -> Result<LocalServer, LocalError> {
        let program = match self.program {
            Some(program) => program,
            None => release::fetch(&self.folder, supervisor, listener, cancel).await?,
        };
        let weights = match (self.weights, self.source) {
            (Some(path), _) | (None, WeightsSource::File(path)) => path,
            (None, WeightsSource::Hub(wanted)) => weights::fetch(wanted, self.folder, listener, cancel).await?,
        };
        LocalServer::start(&program, &weights, &self.settings, supervisor, listener, cancel).await
    }
}
