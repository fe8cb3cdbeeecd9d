//! Weights from Hugging Face, kept once they have matched their published checksum.

use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hf_hub::Cache;
use hf_hub::api::tokio::{Api, ApiBuilder, ApiError, Progress};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::choice::Wanted;
use super::{Audience, LocalError, MAX_RESUMES, PROGRESS_EVERY, RESUME_WAIT, STALL, is_sha256, size_in_words, verify};
use crate::disk::{blocking, create_private_dir, write_private};
use crate::model::endpoint::variable;
use crate::model::http::root_cause;

/// What an earlier run fetched and verified, if it is still there.
pub fn installed(wanted: &Wanted, folder: &Path) -> Option<PathBuf> {
    let path = folder.join(std::fs::read_to_string(receipt(wanted, folder)).ok()?);
    path.is_file().then_some(path)
}

/// Names the verified file, so that later starts need neither the network nor a checksum.
fn receipt(wanted: &Wanted, folder: &Path) -> PathBuf {
    let name = format!("{}--{}", wanted.repository, wanted.file.as_deref().unwrap_or("default"));
    folder.join("verified").join(name.replace('/', "--"))
}

pub async fn fetch(
    wanted: Wanted,
    folder: PathBuf,
    audience: &mut dyn Audience,
    cancel: &CancellationToken,
) -> Result<PathBuf, LocalError> {
    let hub = Hub { wanted, folder, cancel: cancel.child_token() };
    let _ends_with_us = hub.cancel.clone().drop_guard();
    let parts = hub.apart(async |hub, api| hub.survey(api).await).await?;
    let size = size_in_words(parts.iter().map(|part| part.bytes).sum());
    audience.tell(format!("Downloading {} ({size}) to {}.", hub.wanted.repository, hub.folder.display())).await;

    let mut paths = Vec::new();
    for part in parts {
        let path = hub.download(&part, audience).await?;
        audience.tell(format!("Checking {}.", part.file)).await;
        let cancel = hub.cancel.clone();
        paths.push(blocking(move || verify(&path, &part.file, &part.sha256, &cancel).map(|()| path)).await?);
    }
    let first = paths.swap_remove(0);
    blocking(move || {
        let relative = first.strip_prefix(&hub.folder).unwrap_or(&first);
        write_private(&receipt(&hub.wanted, &hub.folder), relative.as_os_str().as_encoded_bytes())?;
        Ok(first)
    })
    .await
}

#[derive(Clone)]
struct Hub {
    wanted: Wanted,
    folder: PathBuf,
    cancel: CancellationToken,
}

struct Part {
    file: String,
    sha256: String,
    bytes: u64,
}

impl Hub {
    /// Runs `work` on a runtime of its own. hf-hub's tasks outlive an error or a cancel, but not their runtime.
    async fn apart<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&Self, &Api) -> Result<T, LocalError> + Send + 'static,
    ) -> Result<T, LocalError> {
        let hub = self.clone();
        blocking(move || {
            create_private_dir(&hub.folder)?;
            let mut builder = ApiBuilder::from_env().with_cache_dir(hub.cache().path().clone());
            if let Some(token) = variable("HF_TOKEN") {
                builder = builder.with_token(Some(token));
            }
            let api = builder.build().map_err(|error| hub.failure(&error))?;
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(hub.cancel.run_until_cancelled(work(&hub, &api))).unwrap_or(Err(LocalError::Cancelled))
        })
        .await
    }

    /// The files to fetch: at least one.
    async fn survey(&self, api: &Api) -> Result<Vec<Part>, LocalError> {
        let repository = api.model(self.wanted.repository.clone());
        let info = self.ask(repository.info()).await?;
        let mut parts = Vec::new();
        for file in self.wanted.pick(info.siblings.into_iter().map(|sibling| sibling.rfilename).collect())? {
            let metadata = self.ask(api.metadata(&repository.url(&file))).await?;
            // The hub gives a large file's SHA-256 as its ETag.
            if !is_sha256(metadata.etag()) {
                return Err(LocalError::NoChecksum(file));
            }
            parts.push(Part { file, sha256: metadata.etag().to_owned(), bytes: metadata.size() as u64 });
        }
        Ok(parts)
    }

    async fn ask<T>(&self, question: impl Future<Output = Result<T, ApiError>>) -> Result<T, LocalError> {
        timeout(STALL, question).await.map_err(|error| self.failure(&error))?.map_err(|error| self.failure(&error))
    }

    async fn download(&self, part: &Part, audience: &mut dyn Audience) -> Result<PathBuf, LocalError> {
        let (mut resumes, mut furthest) = (0, 0);
        loop {
            let counter = Counter::default();
            let (file, counted) = (part.file.clone(), counter.clone());
            let mut attempt = pin!(self.apart(async move |hub, api| hub.download_rest(api, &file, counted).await));
            let outcome = loop {
                audience.progress(&part.file, counter.bytes(), part.bytes).await;
                if let Ok(outcome) = timeout(PROGRESS_EVERY, &mut attempt).await {
                    break outcome;
                }
            };
            resumes = if counter.bytes() > furthest { 0 } else { resumes + 1 };
            furthest = furthest.max(counter.bytes());
            match outcome {
                Err(LocalError::Download { .. }) if resumes <= MAX_RESUMES => sleep(RESUME_WAIT).await,
                outcome => return outcome,
            }
        }
    }

    async fn download_rest(&self, api: &Api, file: &str, counter: Counter) -> Result<PathBuf, LocalError> {
        // A run that was cancelled at the checksum has the whole file.
        if let Some(path) = self.cache().model(self.wanted.repository.clone()).get(file) {
            return Ok(path);
        }
        let repository = api.model(self.wanted.repository.clone());
        let mut download = pin!(repository.download_with_progress(file, counter.clone()));
        loop {
            let before = counter.bytes();
            match timeout(STALL, &mut download).await {
                Ok(outcome) => return outcome.map_err(|error| self.failure(&error)),
                Err(stall) if counter.bytes() == before => return Err(self.failure(&stall)),
                Err(_) => {}
            }
        }
    }

    fn cache(&self) -> Cache {
        Cache::new(self.folder.join("hub"))
    }

    fn failure(&self, error: &(dyn std::error::Error + 'static)) -> LocalError {
        LocalError::Download {
            what: self.wanted.repository.clone(),
            cause: root_cause(error),
            instead: "set `model` under [local] to another repository (a gated one needs HF_TOKEN) or a GGUF file",
        }
    }
}

/// How much of a file is here.
#[derive(Clone, Default)]
struct Counter(Arc<AtomicU64>);

impl Counter {
    fn bytes(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl Progress for Counter {
    async fn init(&mut self, _size: usize, _file: &str) {}

    async fn update(&mut self, more: usize) {
        self.0.fetch_add(more as u64, Relaxed);
    }

    async fn finish(&mut self) {}
}
