//! This module logs in to an MCP server with OAuth, and takes up a stored login. The MCP library does the protocol.

use anyhow::{Context as _, bail};
use rmcp::transport::auth::{
    AuthorizationManager, AuthorizationRequest, AuthorizationSession, OAuthClientConfig, WWWAuthenticateParams,
};
use tokio::runtime::Handle;
use url::Url;

use super::logins::{LoginClient, LoginFile};
use super::settings::HttpAddress;
use crate::config::Paths;
use crate::model;
use crate::util::disk::blocking;

/// This error says that a server wants a login, or one with more scopes.
#[derive(Clone, Debug, Default, thiserror::Error)]
#[error("it wants a login")]
pub struct LoginNeeded {
    /// The server's `WWW-Authenticate` header.
    pub challenge: Option<String>,
}

impl LoginNeeded {
    pub fn of(challenge: Option<&str>, is_unauthorized: bool) -> Option<Self> {
        (challenge.is_some() || is_unauthorized).then(|| Self { challenge: challenge.map(Into::into) })
    }
}

/// Returns what adds the stored token to requests and refreshes it, or `None` if the user has not logged in.
pub async fn resume(address: &HttpAddress, paths: &Paths) -> anyhow::Result<Option<AuthorizationManager>> {
    let mut file = LoginFile::of(address.url.as_str(), paths);
    let Some(login) = file.read().await else { return Ok(None) };
    file.client = login.client.clone();
    let (mut manager, _) = discover(address, login.client.challenge.as_deref()).await?;
    manager.set_credential_store(file);
    if !manager.initialize_from_store().await? {
        return Ok(None);
    }
    if let Some(secret) = login.client.client_secret {
        let client = OAuthClientConfig::new(login.credentials.client_id, address.url.as_str());
        manager.configure_client(client.with_client_secret(secret))?;
    }
    Ok(Some(manager))
}

/// Prepares a login, up to the address that the user has to open.
pub async fn begin(
    address: &HttpAddress,
    challenge: Option<String>,
    redirect: &Url,
    paths: &Paths,
) -> anyhow::Result<AuthorizationSession> {
    let (settings, mut file) = (&address.oauth, LoginFile::of(address.url.as_str(), paths));
    let earlier = file.read().await;
    let challenge = challenge.or_else(|| earlier.as_ref()?.client.challenge.clone());
    let (mut manager, takes_metadata_url) = discover(address, challenge.as_deref()).await?;

    let mut scopes = settings.scopes.clone();
    if scopes.is_empty() {
        scopes = manager.select_initial_scopes(&[]).await;
    }
    // A server that asks for one more scope may not repeat those that the user has granted already.
    let wanted = challenge.as_deref().map(|header| WWWAuthenticateParams::parse(header, &address.url));
    let wanted = wanted.filter(WWWAuthenticateParams::is_insufficient_scope).and_then(|wanted| wanted.scope);
    let granted = earlier.into_iter().flat_map(|login| login.credentials.granted_scopes);
    for scope in granted.chain(wanted.iter().flat_map(|scope| scope.split_whitespace().map(Into::into))) {
        if !scopes.contains(&scope) {
            scopes.push(scope);
        }
    }

    let mut request = AuthorizationRequest::new(redirect.as_str()).with_initial_scope_selection();
    match (&settings.client_id, &settings.client_metadata_url) {
        (Some(id), _) => {
            (request.client_id, request.client_secret) = (Some(id.clone()), settings.client_secret.clone())
        }
        (None, Some(url)) if takes_metadata_url => request.client_metadata_url = Some(url.clone()),
        // The library would register too, but would not reveal the secret, which later sessions need to refresh.
        (None, _) => {
            let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
            let client = manager.register_client(env!("CARGO_PKG_NAME"), redirect.as_str(), &scopes).await;
            let client = client.context("register steerline with the server, and set `oauth.client_id`")?;
            (request.client_id, request.client_secret) = (Some(client.client_id), client.client_secret);
        }
    }
    file.client = LoginClient { client_secret: request.client_secret.clone(), challenge };
    manager.set_credential_store(file);
    Ok(AuthorizationSession::new(manager, request.with_scopes(scopes)).await.map_err(|(_, error)| error)?)
}

/// Exchanges the code in the address that the browser was sent to, and stores the tokens.
pub async fn finish(session: &AuthorizationSession, redirected: &Url) -> anyhow::Result<()> {
    let field = |name: &str| redirected.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value);
    if let Some(error) = field("error") {
        bail!("the server answered: {}", field("error_description").unwrap_or(error));
    }
    session.handle_callback_url(redirected.as_str()).await?;
    Ok(())
}

/// Finds the authorization server. Also returns whether it takes the address of a document as a client's id.
async fn discover(address: &HttpAddress, challenge: Option<&str>) -> anyhow::Result<(AuthorizationManager, bool)> {
    // The library's own HTTP clients need the TLS provider that this installs.
    model::http::client(&address.url).await?;
    let (url, is_private, runtime) = (address.url.clone(), address.oauth.private_network, Handle::current());
    // Those clients read the system's certificates as they are built.
    let mut manager = blocking(move || match is_private {
        true => runtime.block_on(AuthorizationManager::new_allowing_private_addresses(url)),
        false => runtime.block_on(AuthorizationManager::new(url)),
    })
    .await?;
    let metadata = manager.resolve_metadata_from_challenge(challenge).await?.metadata;
    let takes_metadata_url = metadata.additional_fields.get("client_id_metadata_document_supported");
    let takes_metadata_url = takes_metadata_url.is_some_and(|value| *value == true);
    manager.set_metadata(metadata);
    Ok((manager, takes_metadata_url))
}
