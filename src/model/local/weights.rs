//! This module downloads weights from Hugging Face, and remembers those that matched their checksum.

use std::path::{Path, PathBuf};

use reqwest::Response;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::download::{DownloadHost, RemoteFile, Sha256};
use super::error::LocalError;
use super::progress::{SetupListener, size_in_words};
use super::source::HubWeights;
use crate::config::variable;
use crate::util::disk::{blocking, create_private_dir, read_text, write_private};

const HUB: &str = "https://huggingface.co";
const MAX_TOKEN_BYTES: u64 = 4096;

#[derive(Deserialize)]
struct HubRepository {
    siblings: Vec<HubFile>,
}

#[derive(Deserialize)]
struct HubFile {
    rfilename: String,
}

/// What an earlier run fetched and verified, if it is still there.
pub fn installed(wanted: &HubWeights, folder: &Path) -> Option<PathBuf> {
    let path = folder.join(std::fs::read_to_string(verified_marker(wanted, folder)).ok()?);
    path.is_file().then_some(path)
}

/// The path of a note that names the verified weights, so that later starts need neither the network nor a checksum.
fn verified_marker(wanted: &HubWeights, folder: &Path) -> PathBuf {
    let name = format!("{}--{}", wanted.repository, wanted.file.as_deref().unwrap_or("default"));
    folder.join("verified").join(name.replace('/', "--"))
}

pub async fn fetch(
    wanted: HubWeights,
    folder: PathBuf,
    listener: &mut dyn SetupListener,
    cancel: &CancellationToken,
) -> Result<PathBuf, LocalError> {
    let hub = DownloadHost {
        what: wanted.repository.clone(),
        instead: "set `model` under [local] to another repository (a gated one needs HF_TOKEN) or a GGUF file",
        token: blocking(token).await,
    };
    let parts = cancel.run_until_cancelled(list_parts(&hub, &wanted)).await.ok_or(LocalError::Cancelled)??;
    let size = size_in_words(parts.iter().map(|part| part.bytes).fold(0, u64::saturating_add));
    listener.on_status(format!("Downloading {} ({size}) to {}.", wanted.repository, folder.display())).await;

    // llama.cpp is given the first part, and finds the others beside it by their names.
    let weights_folder = Path::new("weights").join(parts[0].sha256.as_str());
    let part_path = |part: &RemoteFile| weights_folder.join(part.name.rsplit('/').next().unwrap_or_default());
    for part in &parts {
        let (weights_folder, path) = (folder.join(&weights_folder), folder.join(part_path(part)));
        if !tokio::fs::try_exists(&path).await? {
            let checked = hub.download(part, &folder, listener, cancel).await?;
            blocking(move || create_private_dir(&weights_folder).and_then(|()| std::fs::rename(checked, path))).await?;
        }
    }
    let first = part_path(&parts[0]);
    blocking(move || {
        write_private(&verified_marker(&wanted, &folder), first.as_os_str().as_encoded_bytes())?;
        Ok(folder.join(first))
    })
    .await
}

/// `HF_TOKEN`, or else what the hub's own `hf auth login` saved. Blocks.
fn token() -> Option<String> {
    variable("HF_TOKEN").or_else(|| {
        let home =
            variable("HF_HOME").map(PathBuf::from).or(dirs::home_dir().map(|home| home.join(".cache/huggingface")));
        let saved = read_text(&home?.join("token"), MAX_TOKEN_BYTES).ok()?;
        Some(saved.trim().to_owned()).filter(|token| !token.is_empty())
    })
}

/// The files to fetch: at least one.
async fn list_parts(hub: &DownloadHost, wanted: &HubWeights) -> Result<Vec<RemoteFile>, LocalError> {
    let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| HUB.to_owned());
    let address = |path: String| hub_url(&endpoint, &path).ok_or_else(|| hub.failure("HF_ENDPOINT is not a URL"));
    let repository = &wanted.repository;
    let HubRepository { siblings } = hub.listing(&address(format!("api/models/{repository}/revision/main"))?).await?;
    let mut parts = Vec::new();
    for name in wanted.pick(siblings.into_iter().map(|sibling| sibling.rfilename).collect())? {
        parts.push(describe(hub, address(format!("{repository}/resolve/main/{name}"))?, name).await?);
    }
    Ok(parts)
}

fn hub_url(endpoint: &str, path: &str) -> Option<Url> {
    let mut url = Url::parse(endpoint).ok()?;
    url.path_segments_mut().ok()?.pop_if_empty().extend(path.split('/'));
    Some(url)
}

/// The hub gives a large file's SHA-256 as its ETag, and redirects to a store that knows its size.
async fn describe(hub: &DownloadHost, url: Url, name: String) -> Result<RemoteFile, LocalError> {
    const FIRST_BYTE: Option<&str> = Some("bytes=0-0");
    let answer = hub.request(&url, FIRST_BYTE).await?;
    let etag = header(&answer, "x-linked-etag").or(header(&answer, "etag"));
    let sha256 = etag.and_then(|etag| Sha256::parse(etag.trim_matches('"')));
    let sha256 = sha256.ok_or_else(|| LocalError::NoChecksum(name.clone()))?;
    let stored = hub.follow(answer, FIRST_BYTE).await?;
    let bytes = header(&stored, "content-range").and_then(|range| range.rsplit('/').next()?.parse().ok());
    let bytes = bytes.ok_or_else(|| hub.failure(format!("the size of {name} is not given")))?;
    Ok(RemoteFile { name, url, bytes, sha256 })
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}
