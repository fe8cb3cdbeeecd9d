//! This module lists the ways in which setting up the local model can fail.

use std::io;

/// This says why the local model could not be downloaded or started.
#[derive(Debug, thiserror::Error)]
pub enum LocalError {
    #[error("Cancelled. The download will resume next time.")]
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
