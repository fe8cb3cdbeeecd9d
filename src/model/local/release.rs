//! `llama-server`: from PATH, or else llama.cpp's own build for this platform.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use reqwest::header::RANGE;
use reqwest::{Client, StatusCode};
use serde::Deserialize;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::{Audience, LocalError, MAX_RESUMES, PROGRESS_EVERY, RESUME_WAIT, STALL, is_sha256, size_in_words, verify};
use crate::disk::{blocking, create_private_dir};
use crate::model::endpoint::variable;
use crate::model::http;
use crate::process::{Launch, Supervisor};

pub const DESCRIPTION: &str = "llama.cpp's server (about 17 MB)";
const PROGRAM: &str = "llama-server";
/// A fixed build, since llama.cpp makes several a day and its flags change.
const RELEASE_URL: &str = "https://api.github.com/repos/ggml-org/llama.cpp/releases/tags/b11146";
/// Names another release or a mirror, in the form of GitHub's API.
const RELEASE_VARIABLE: &str = "STEERLINE_LLAMA_RELEASE_URL";
const MAX_RELEASE_BYTES: usize = 4 << 20;
const INSTALLED: &str = "llama.cpp";

#[derive(Deserialize)]
struct Release {
    assets: Vec<Asset>,
}

#[derive(Deserialize)]
struct Asset {
    name: String,
    size: u64,
    digest: Option<String>,
    browser_download_url: String,
}

/// Blocks.
pub fn installed(folder: &Path) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    // A relative entry would run whatever the project holds.
    let on_path = std::env::split_paths(&path).filter(|entry| entry.is_absolute()).map(|entry| entry.join(PROGRAM));
    on_path.into_iter().find(|path| is_program(path)).or_else(|| find_program(&folder.join(INSTALLED)))
}

pub async fn fetch(
    folder: &Path,
    supervisor: &Supervisor,
    audience: &mut dyn Audience,
    cancel: &CancellationToken,
) -> Result<PathBuf, LocalError> {
    let downloaded = cancel.run_until_cancelled(download(folder, audience)).await;
    let (archive, name, sha256) = downloaded.ok_or(LocalError::Cancelled)??;
    let staging = blocking({
        let (folder, archive, cancel) = (folder.to_owned(), archive.clone(), cancel.clone());
        move || verify(&archive, &name, &sha256, &cancel).and_then(|()| Ok(tempfile::tempdir_in(folder)?))
    })
    .await?;
    unpack(&archive, staging.path(), supervisor).await?;
    let target = folder.join(INSTALLED);
    blocking(move || {
        // What is there holds no program, or it would have been used.
        let _ = std::fs::remove_dir_all(&target);
        std::fs::rename(staging.path(), &target)?;
        std::fs::remove_file(archive)?;
        find_program(&target).ok_or_else(|| failure(format!("the archive holds no {PROGRAM}")))
    })
    .await
}

/// Gives the archive's path, its name and its published checksum.
async fn download(folder: &Path, audience: &mut dyn Audience) -> Result<(PathBuf, String, String), LocalError> {
    let ending = format!("-bin-{}.tar.gz", platform().ok_or(LocalError::NoBuild)?);
    let address = variable(RELEASE_VARIABLE).unwrap_or_else(|| RELEASE_URL.to_owned());
    let url = Url::parse(&address).map_err(|error| failure(format!("{RELEASE_VARIABLE}: {error}")))?;
    let client = http::build(&url, Client::builder().read_timeout(STALL)).await.map_err(network)?;
    let response = client.get(url).send().await.and_then(reqwest::Response::error_for_status).map_err(network)?;
    let release: Release = serde_json::from_slice(&http::read_limited(response, MAX_RELEASE_BYTES).await)
        .map_err(|error| failure(format!("its release can't be read: {error}")))?;
    let asset = release.assets.into_iter().find(|asset| asset.name.ends_with(&ending)).ok_or(LocalError::NoBuild)?;
    let sha256 = asset.digest.as_deref().and_then(|digest| digest.strip_prefix("sha256:")).filter(|hex| is_sha256(hex));
    let sha256 = sha256.ok_or_else(|| LocalError::NoChecksum(asset.name.clone()))?.to_owned();

    audience.tell(format!("Downloading {} ({}).", asset.name, size_in_words(asset.size))).await;
    let (owned, archive) = (folder.to_owned(), folder.join(format!("{sha256}.part")));
    blocking(move || create_private_dir(&owned)).await?;
    let mut resumes = 0;
    while let Err(error) = download_rest(&client, &asset, &archive, audience).await {
        if resumes == MAX_RESUMES {
            return Err(error);
        }
        resumes += 1;
        sleep(RESUME_WAIT).await;
    }
    Ok((archive, asset.name, sha256))
}

async fn download_rest(
    client: &Client,
    asset: &Asset,
    to: &Path,
    audience: &mut dyn Audience,
) -> Result<(), LocalError> {
    let mut file = tokio::fs::File::options().create(true).append(true).open(to).await?;
    let mut done = file.metadata().await?.len();
    if done >= asset.size {
        return Ok(());
    }
    let request = client.get(&asset.browser_download_url).header(RANGE, format!("bytes={done}-"));
    let mut response = request.send().await.and_then(reqwest::Response::error_for_status).map_err(network)?;
    if response.status() != StatusCode::PARTIAL_CONTENT {
        file.set_len(0).await?;
        done = 0;
    }
    let mut due = Instant::now();
    while done < asset.size {
        let chunk = response.chunk().await.map_err(network)?.ok_or_else(|| failure("it ended early".into()))?;
        file.write_all(&chunk).await?;
        file.flush().await?;
        done += chunk.len() as u64;
        if Instant::now() >= due {
            audience.progress(&asset.name, done, asset.size).await;
            due = Instant::now() + PROGRESS_EVERY;
        }
    }
    Ok(())
}

async fn unpack(archive: &Path, into: &Path, supervisor: &Supervisor) -> Result<(), LocalError> {
    let launch = Launch::new("tar", into).args(["-xzf".as_ref(), archive.as_os_str()]).merge_output();
    let mut tar = supervisor.spawn(launch).await.map_err(|error| failure(format!("tar: {error}")))?;
    let mut said = Vec::new();
    if let Some(output) = &mut tar.stdout {
        output.read_to_end(&mut said).await?;
    }
    match tar.wait_for_all().await.success() {
        true => Ok(()),
        false => Err(failure(crate::text::one_line(&String::from_utf8_lossy(&said), 300))),
    }
}

fn platform() -> Option<&'static str> {
    match (std::env::consts::OS, std::env::consts::ARCH) {
        ("linux", "x86_64") => Some("ubuntu-x64"),
        ("linux", "aarch64") => Some("ubuntu-arm64"),
        ("macos", "x86_64") => Some("macos-x64"),
        ("macos", "aarch64") => Some("macos-arm64"),
        _ => None,
    }
}

/// Releases differ in how deep they keep it.
fn find_program(folder: &Path) -> Option<PathBuf> {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    entries.map(ignore::DirEntry::into_path).find(|path| path.ends_with(PROGRAM) && is_program(path))
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}

fn network(error: reqwest::Error) -> LocalError {
    failure(http::root_cause(&error))
}

fn failure(cause: String) -> LocalError {
    LocalError::Download { what: "llama.cpp".into(), cause, instead: "install llama-server and put it on PATH" }
}
