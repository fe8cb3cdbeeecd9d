//! This module stores the OAuth tokens of MCP servers. They lie in the data folder, which commands can't read.

use std::io;
use std::path::PathBuf;

use async_trait::async_trait;
use rmcp::transport::auth::{AuthError, CredentialRefreshGuard, CredentialStore, StoredCredentials};
use serde::{Deserialize, Serialize};

use crate::config::Paths;
use crate::util::disk::{self, blocking};

const MAX_FILE_BYTES: u64 = 1024 * 1024;

/// This is what a login leaves on disk.
#[derive(Serialize, Deserialize)]
pub struct StoredLogin {
    pub credentials: StoredCredentials,
    #[serde(flatten)]
    pub client: LoginClient,
}

/// This is what a refresh needs beside the tokens, and the MCP library does not store.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LoginClient {
    pub client_secret: Option<String>,
    /// The server's `WWW-Authenticate` header, which says where its authorization server is described.
    pub challenge: Option<String>,
}

/// This is the file that holds one server's login.
#[derive(Clone)]
pub struct LoginFile {
    path: PathBuf,
    /// It is written together with each new token.
    pub client: LoginClient,
}

impl LoginFile {
    /// The file is named after the address, so a project can't get a token by reusing the name of a server.
    pub fn of(url: &str, paths: &Paths) -> Self {
        let name = format!("{}.json", blake3::hash(url.as_bytes()).to_hex());
        Self { path: paths.data.join("mcp-logins").join(name), client: LoginClient::default() }
    }

    /// A damaged file counts as no login, and the next login replaces it.
    pub async fn read(&self) -> Option<StoredLogin> {
        let path = self.path.clone();
        serde_json::from_slice(&blocking(move || disk::read_limited(&path, MAX_FILE_BYTES)).await.ok()?).ok()
    }

    /// Returns whether there was a login.
    pub async fn remove(&self) -> io::Result<bool> {
        match tokio::fs::remove_file(&self.path).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true),
        }
    }
}

#[async_trait]
impl CredentialStore for LoginFile {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read().await.map(|login| login.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let (path, login) = (self.path.clone(), StoredLogin { credentials, client: self.client.clone() });
        blocking(move || disk::write_private(&path, &serde_json::to_vec(&login)?)).await.map_err(store_error)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        self.remove().await.map(drop).map_err(store_error)
    }

    /// A refresh token may work only once, so sessions take turns to use it.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let path = self.path.with_extension("lock");
        let lock = move || disk::private_file().append(true).open(path).and_then(|file| file.lock().map(|()| file));
        Ok(Some(CredentialRefreshGuard::new(blocking(lock).await.map_err(store_error)?)))
    }
}

fn store_error(error: io::Error) -> AuthError {
    AuthError::CredentialStoreError(error.to_string())
}
