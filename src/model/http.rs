//! This module builds HTTP clients. It loads TLS roots only when the address needs them, as that is slow.

use std::error::Error;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Response};
use url::{Host, Url};

use crate::util::disk::blocking;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
pub const MAX_REDIRECTS: usize = 5;

/// A client for one server. It follows no redirect to another, so its headers may hold keys.
pub async fn client(url: &Url) -> reqwest::Result<Client> {
    build(url, Client::builder()).await
}

/// As [`client`], with the builder's settings too.
pub async fn build(url: &Url, builder: ClientBuilder) -> reqwest::Result<Client> {
    let same_server = Policy::custom(|attempt| {
        let earlier = attempt.previous();
        let stays = earlier.first().is_some_and(|first| first.origin() == attempt.url().origin());
        if stays && earlier.len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
    });
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds in a fraction of aws-lc's time")]
    let crypto = rustls::crypto::ring::default_provider();
    // This fails only when a provider is there already.
    let _ = crypto.install_default();
    let mut builder = builder
        .redirect(same_server)
        .user_agent(concat!("steerline/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        // Expiring idle connections takes a timer, which would wake an idle process.
        .pool_idle_timeout(None);
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" && (is_loopback(url) || !proxy_needs_tls()) {
        return builder.tls_certs_only([]).build();
    }
    blocking(move || builder.build()).await
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unspecified(),
        None => false,
    }
}

fn proxy_needs_tls() -> bool {
    let proxies = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"].map(std::env::var);
    proxies.iter().flatten().any(|proxy| proxy.starts_with("https:"))
}

/// The start of a body: at most `limit` bytes, or what came before it broke off.
pub async fn read_limited(mut response: Response, limit: usize) -> Vec<u8> {
    let mut body = Vec::new();
    let log = |error: &reqwest::Error| tracing::warn!(error = root_cause(error), "a response's body broke off");
    while body.len() < limit
        && let Ok(Some(chunk)) = response.chunk().await.inspect_err(log)
    {
        body.extend_from_slice(&chunk[..chunk.len().min(limit - body.len())]);
    }
    body
}

/// The innermost cause of an error. The outer ones say little, and may quote a URL with a secret in it.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
