//! This module finds `llama-server` on PATH, or downloads llama.cpp's own build for this platform.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tokio::io::AsyncReadExt;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::download::{DownloadHost, RemoteFile, Sha256};
use super::error::LocalError;
use super::progress::{SetupListener, size_in_words};
use crate::config::variable;
use crate::util::disk::{blocking, unless_missing};
use crate::util::text::lossy;
use crate::workspace::process::{ProcessSpec, Supervisor};

pub const DESCRIPTION: &str = "llama.cpp's server (about 17 MB)";
const PROGRAM: &str = "llama-server";
/// A fixed build, since llama.cpp makes several a day and its flags change.
const RELEASE_URL: &str = "https://api.github.com/repos/ggml-org/llama.cpp/releases/tags/b11146";
/// Names another release or a mirror, in the form of GitHub's API.
const RELEASE_VARIABLE: &str = "STEERLINE_LLAMA_RELEASE_URL";
const INSTALLED: &str = "llama.cpp";

#[derive(Deserialize)]
struct GithubRelease {
    assets: Vec<GithubAsset>,
}

#[derive(Deserialize)]
struct GithubAsset {
    name: String,
    size: u64,
    digest: Option<String>,
    browser_download_url: String,
}

/// Finds the program on PATH or among earlier downloads. Blocks.
pub fn installed(folder: &Path) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    // A relative entry would run whatever the project holds.
    let on_path = std::env::split_paths(&path).filter(|entry| entry.is_absolute()).map(|entry| entry.join(PROGRAM));
    on_path.into_iter().find(|path| is_program(path)).or_else(|| find_program(&folder.join(INSTALLED)))
}

pub async fn fetch(
    folder: &Path,
    supervisor: &Supervisor,
    listener: &mut dyn SetupListener,
    cancel: &CancellationToken,
) -> Result<PathBuf, LocalError> {
    let remote = cancel.run_until_cancelled(look_up()).await.ok_or(LocalError::Cancelled)??;
    listener.on_status(format!("Downloading {} ({}).", remote.name, size_in_words(remote.bytes))).await;
    let archive = github().download(&remote, folder, listener, cancel).await?;
    let parent = folder.to_owned();
    let staging = blocking(move || tempfile::tempdir_in(parent)).await?;
    unpack(&archive, staging.path(), supervisor).await?;
    let target = folder.join(INSTALLED);
    blocking(move || {
        // What is there holds no program, or it would have been used.
        unless_missing(std::fs::remove_dir_all(&target))?;
        std::fs::rename(staging.path(), &target)?;
        std::fs::remove_file(archive)?;
        find_program(&target).ok_or_else(|| github().failure(format!("the archive holds no {PROGRAM}")))
    })
    .await
}

fn github() -> DownloadHost {
    DownloadHost { what: "llama.cpp".into(), instead: "install llama-server and put it on PATH", token: None }
}

/// The archive for this platform.
async fn look_up() -> Result<RemoteFile, LocalError> {
    let finish_reason = format!("-bin-{}.tar.gz", platform().ok_or(LocalError::NoBuild)?);
    let address = variable(RELEASE_VARIABLE).unwrap_or_else(|| RELEASE_URL.to_owned());
    let url = Url::parse(&address).map_err(|error| github().failure(format!("{RELEASE_VARIABLE}: {error}")))?;
    let GithubRelease { assets } = github().listing(&url).await?;
    let asset = assets.into_iter().find(|asset| asset.name.ends_with(&finish_reason)).ok_or(LocalError::NoBuild)?;
    let sha256 = asset.digest.and_then(|digest| Sha256::parse(digest.strip_prefix("sha256:")?));
    let sha256 = sha256.ok_or_else(|| LocalError::NoChecksum(asset.name.clone()))?;
    let url = Url::parse(&asset.browser_download_url)
        .map_err(|error| github().failure(format!("{}: {error}", asset.name)))?;
    Ok(RemoteFile { name: asset.name, url, bytes: asset.size, sha256 })
}

async fn unpack(archive: &Path, into: &Path, supervisor: &Supervisor) -> Result<(), LocalError> {
    let spec = ProcessSpec::new("tar", into).args(["-xzf".as_ref(), archive.as_os_str()]).merge_output();
    let mut tar = supervisor.spawn(spec).await.map_err(|error| github().failure(format!("tar: {error}")))?;
    let mut output_text = Vec::new();
    if let Some(output) = &mut tar.stdout {
        output.read_to_end(&mut output_text).await?;
    }
    match tar.wait_for_all().await.success() {
        true => Ok(()),
        false => Err(github().failure(crate::util::text::one_line(&lossy(&output_text), 300))),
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

/// Searches the whole folder, since releases keep the program at different depths.
fn find_program(folder: &Path) -> Option<PathBuf> {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    entries.map(ignore::DirEntry::into_path).find(|path| path.ends_with(PROGRAM) && is_program(path))
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}
