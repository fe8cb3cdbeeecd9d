//! Fetches a large file: resumed where it broke off, and kept only if it matches its published checksum.

use std::fs::{File, TryLockError};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::header::{LOCATION, RANGE};
use reqwest::{Client, Response, StatusCode};
use ring::digest::{Context, SHA256};
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio::time::{MissedTickBehavior, interval, sleep};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::{Audience, LocalError};
use crate::disk::{blocking, create_private_dir, private_file};
use crate::model::http;

/// A download that brings nothing for this long has broken.
const STALL: Duration = Duration::from_secs(60);
/// How often a broken download is taken up again without having got any further.
const MAX_RESUMES: u32 = 3;
const RESUME_WAIT: Duration = Duration::from_millis(500);
const PROGRESS_EVERY: Duration = Duration::from_millis(100);
const MAX_LISTING_BYTES: usize = 4 << 20;

/// Whoever offers the files.
pub struct Publisher {
    /// What is wanted of it, and what the user can do if that fails.
    pub what: String,
    pub instead: &'static str,
    /// Goes only to the server that is asked, never to one that it redirects to.
    pub token: Option<String>,
}

/// A file as its publisher describes it.
pub struct Published {
    pub name: String,
    pub url: Url,
    pub bytes: u64,
    pub sha256: Sha256,
}

/// In lower-case hex, and so fit to be a file's name.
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

impl Publisher {
    pub fn failure(&self, cause: impl Into<String>) -> LocalError {
        LocalError::Download { what: self.what.clone(), cause: cause.into(), instead: self.instead }
    }

    pub async fn listing<T: DeserializeOwned>(&self, url: &Url) -> Result<T, LocalError> {
        let response = self.follow(self.ask(url, None).await?, None).await?;
        serde_json::from_slice(&http::read_limited(response, MAX_LISTING_BYTES).await)
            .map_err(|error| self.failure(format!("its list of files can't be read: {error}")))
    }

    /// The server's own answer, which may be a redirect to another.
    pub async fn ask(&self, url: &Url, range: Option<&str>) -> Result<Response, LocalError> {
        self.get(url, range, self.token.as_deref()).await
    }

    /// Each server gets a client of its own, as one may need TLS or a proxy where the last did not.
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
            let mut request = http::build(url, Client::builder().read_timeout(STALL)).await?.get(url.clone());
            if let Some(range) = range {
                request = request.header(RANGE, range);
            }
            if let Some(token) = token {
                request = request.bearer_auth(token);
            }
            request.send().await?.error_for_status()
        };
        sent.await.map_err(|error| self.failure(http::root_cause(&error)))
    }

    /// Returns the checked file, in `folder`, for the caller to move or remove.
    pub async fn download(
        &self,
        published: &Published,
        folder: &Path,
        audience: &mut dyn Audience,
        cancel: &CancellationToken,
    ) -> Result<PathBuf, LocalError> {
        let (folder, path) = (folder.to_owned(), folder.join(format!("{}.part", published.sha256.as_str())));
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
        let filled = cancel.run_until_cancelled(self.fill(published, &mut file, audience)).await;
        file.flush().await?;
        filled.ok_or(LocalError::Cancelled)??;

        audience.tell(format!("Checking {}.", published.name)).await;
        let (mut file, cancel) = (file.into_std().await, cancel.clone());
        if blocking(move || Sha256::of(&mut file, &cancel)).await? == published.sha256 {
            return Ok(path);
        }
        tokio::fs::remove_file(path).await?;
        Err(LocalError::Corrupt(published.name.clone()))
    }

    async fn fill(
        &self,
        published: &Published,
        file: &mut tokio::fs::File,
        audience: &mut dyn Audience,
    ) -> Result<(), LocalError> {
        let mut done = file.metadata().await?.len();
        let (mut resumes, mut furthest) = (0, done);
        while done < published.bytes {
            let outcome = self.append(published, file, &mut done, audience).await;
            resumes = if done > furthest { 1 } else { resumes + 1 };
            furthest = furthest.max(done);
            match outcome {
                Err(LocalError::Download { .. }) if resumes <= MAX_RESUMES => sleep(RESUME_WAIT).await,
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// One request for the rest. It starts at the publisher, since the address that it redirects to expires.
    async fn append(
        &self,
        published: &Published,
        file: &mut tokio::fs::File,
        done: &mut u64,
        audience: &mut dyn Audience,
    ) -> Result<(), LocalError> {
        let range = format!("bytes={done}-");
        let mut response = self.follow(self.ask(&published.url, Some(&range)).await?, Some(&range)).await?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            file.set_len(0).await?;
            *done = 0;
        }
        let mut ticks = interval(PROGRESS_EVERY);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while *done < published.bytes {
            tokio::select! {
                _ = ticks.tick() => audience.progress(&published.name, *done, published.bytes).await,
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
