//! This module downloads a large file. It resumes after a break, and keeps the file only if its checksum matches.

use std::fs::{File, TryLockError};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use reqwest::header::{LOCATION, RANGE};
use reqwest::{Client, Response, StatusCode};
use ring::digest::{Context, SHA256};
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio::time::{MissedTickBehavior, interval, sleep};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::error::LocalError;
use super::progress::SetupListener;
use crate::model::http;
use crate::util::disk::{blocking, create_private_dir, private_file};

/// A download that receives nothing for this long counts as broken.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// A broken download is resumed this many times in a row without progress.
const MAX_RESUMES: u32 = 3;
const RESUME_WAIT: Duration = Duration::from_millis(500);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
const MAX_LISTING_BYTES: usize = 4 << 20;

/// This is a site that files are downloaded from, such as GitHub or Hugging Face.
pub struct DownloadHost {
    /// Errors name this as the thing that could not be downloaded.
    pub what: String,
    /// Errors suggest this as the alternative.
    pub instead: &'static str,
    /// The token goes only to this host, never to one that it redirects to.
    pub token: Option<String>,
}

/// This is a file as its host describes it.
pub struct RemoteFile {
    pub name: String,
    pub url: Url,
    pub bytes: u64,
    pub sha256: Sha256,
}

/// This is a SHA-256 digest in lower-case hex, which is safe to use as a file's name.
#[derive(PartialEq, Eq)]
pub struct Sha256(String);

impl Sha256 {
    pub fn parse(hex: &str) -> Option<Self> {
        (hex.len() == 64 && hex.chars().all(|c| c.is_ascii_hexdigit())).then(|| Self(hex.to_ascii_lowercase()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Blocks.
    fn of(file: &mut File, cancel: &CancellationToken) -> Result<Self, LocalError> {
        let (mut hasher, mut buffer) = (Context::new(&SHA256), vec![0; 1 << 20]);
        file.rewind()?;
        while let read @ 1.. = file.read(&mut buffer)? {
            if cancel.is_cancelled() {
                return Err(LocalError::Cancelled);
            }
            hasher.update(&buffer[..read]);
        }
        Ok(Self(hasher.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect()))
    }
}

impl DownloadHost {
    pub fn failure(&self, cause: impl Into<String>) -> LocalError {
        LocalError::Download { what: self.what.clone(), cause: cause.into(), instead: self.instead }
    }

    pub async fn listing<T: DeserializeOwned>(&self, url: &Url) -> Result<T, LocalError> {
        let response = self.follow(self.request(url, None).await?, None).await?;
        serde_json::from_slice(&http::read_limited(response, MAX_LISTING_BYTES).await)
            .map_err(|error| self.failure(format!("its list of files can't be read: {error}")))
    }

    /// Sends a request with the token. The response may be a redirect to another server.
    pub async fn request(&self, url: &Url, range: Option<&str>) -> Result<Response, LocalError> {
        self.get(url, range, self.token.as_deref()).await
    }

    /// Follows redirects. Each server gets a new client, as one may need TLS or a proxy where the last did not.
    pub async fn follow(&self, mut response: Response, range: Option<&str>) -> Result<Response, LocalError> {
        for _ in 0..=http::MAX_REDIRECTS {
            if !response.status().is_redirection() {
                return Ok(response);
            }
            let location = response.headers().get(LOCATION).and_then(|location| location.to_str().ok());
            let next = location.and_then(|location| response.url().join(location).ok());
            response = self.get(&next.ok_or_else(|| self.failure("a redirect leads nowhere"))?, range, None).await?;
        }
        Err(self.failure("too many redirects"))
    }

    async fn get(&self, url: &Url, range: Option<&str>, token: Option<&str>) -> Result<Response, LocalError> {
        let sent = async {
            let mut request = http::build(url, Client::builder().read_timeout(STALL_TIMEOUT)).await?.get(url.clone());
            if let Some(range) = range {
                request = request.header(RANGE, range);
            }
            if let Some(token) = token {
                request = request.bearer_auth(token);
            }
            request.send().await?.error_for_status()
        };
        let began = Instant::now();
        let result = sent.await;
        let status = result.as_ref().map_or_else(reqwest::Error::status, |response| Some(response.status()));
        // An error with a status quotes the whole URL, which may be signed.
        let error = result.as_ref().err().filter(|error| !error.is_status()).map(|error| http::root_cause(error));
        let (server, status) = (url.origin().ascii_serialization(), status.map(|status| status.as_u16()));
        tracing::info!(%server, range, status, error, elapsed = ?began.elapsed(), "download request ended");
        result.map_err(|error| self.failure(http::root_cause(&error)))
    }

    /// Returns the checked file, in `folder`, for the caller to move or remove.
    pub async fn download(
        &self,
        remote: &RemoteFile,
        folder: &Path,
        listener: &mut dyn SetupListener,
        cancel: &CancellationToken,
    ) -> Result<PathBuf, LocalError> {
        let (folder, path) = (folder.to_owned(), folder.join(format!("{}.part", remote.sha256.as_str())));
        let opened = blocking({
            let path = path.clone();
            move || create_private_dir(&folder).and_then(|()| private_file().read(true).append(true).open(path))
        });
        let file = opened.await?;
        // A file system without locks is no reason to fail: the checksum catches a second writer.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(self.failure("another steerline is downloading it"));
        }
        let mut file = tokio::fs::File::from_std(file);
        let filled = cancel.run_until_cancelled(self.fill(remote, &mut file, listener)).await;
        file.flush().await?;
        filled.ok_or(LocalError::Cancelled)??;

        listener.on_status(format!("Checking {}.", remote.name)).await;
        let (mut file, cancel) = (file.into_std().await, cancel.clone());
        if blocking(move || Sha256::of(&mut file, &cancel)).await? == remote.sha256 {
            return Ok(path);
        }
        tokio::fs::remove_file(path).await?;
        Err(LocalError::Corrupt(remote.name.clone()))
    }

    async fn fill(
        &self,
        remote: &RemoteFile,
        file: &mut tokio::fs::File,
        listener: &mut dyn SetupListener,
    ) -> Result<(), LocalError> {
        let mut done = file.metadata().await?.len();
        let (mut resumes, mut furthest) = (0, done);
        while done < remote.bytes {
            let outcome = self.append(remote, file, &mut done, listener).await;
            resumes = if done > furthest { 1 } else { resumes + 1 };
            furthest = furthest.max(done);
            match outcome {
                Err(LocalError::Download { .. }) if resumes <= MAX_RESUMES => {
                    tracing::warn!(bytes = done, resumes, "resuming a download that broke off");
                    sleep(RESUME_WAIT).await;
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// Requests the rest of the file. It starts at the host each time, since the address that it redirects to expires.
    async fn append(
        &self,
        remote: &RemoteFile,
        file: &mut tokio::fs::File,
        done: &mut u64,
        listener: &mut dyn SetupListener,
    ) -> Result<(), LocalError> {
        let range = format!("bytes={done}-");
        let mut response = self.follow(self.request(&remote.url, Some(&range)).await?, Some(&range)).await?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            file.set_len(0).await?;
            *done = 0;
        }
        let mut ticks = interval(PROGRESS_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while *done < remote.bytes {
            tokio::select! {
                _ = ticks.tick() => listener.on_download(&remote.name, *done, remote.bytes).await,
                chunk = response.chunk() => {
                    let chunk = chunk.map_err(|error| self.failure(http::root_cause(&error)))?;
                    let chunk = chunk.ok_or_else(|| self.failure("it ended early"))?;
                    file.write_all(&chunk).await?;
                    *done += chunk.len() as u64;
                }
            }
        }
        Ok(())
    }
}
