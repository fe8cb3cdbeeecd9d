//! This module fetches a web page for `read`. The guard rules on each host, a redirect's too, before it is contacted.

use std::iter::successors;
use std::net::SocketAddr;
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8};
use htmd::HtmlToMarkdown;
use htmd::node::Node;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderName, LOCATION};
use reqwest::{Client, Response};
use serde_json::{Value, json};
use url::Url;

use crate::model::http;
use crate::protocol::Mode;
use crate::tools::parts::{CallPart, CallSplitter};
use crate::tools::{Consent, ToolContext, ToolError};
use crate::util::text::one_line;
use crate::workspace::guard::{Action, Destination};

const MAX_BODY_BYTES: usize = 10 << 20;
const MAX_DEPTH: usize = 150;
/// This limits each request, and does not count the time that the user takes to answer.
const TIMEOUT: Duration = Duration::from_secs(30);
const ACCEPTED: &str = "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5";
const SKIPPED_TAGS: [&str; 7] = ["head", "script", "style", "svg", "template", "iframe", "noscript"];

/// Hooks know this kind of call as `WebFetch`. As a `Read`, it would be allowed by hooks that mean only files.
pub const SPLITTER: CallSplitter = CallSplitter {
    split: |call| {
        let url = call["path"].as_str().filter(|path| is_url(path))?;
        Some(vec![CallPart { tool: "WebFetch", arguments: json!({"url": url}) }])
    },
    join: |mut call, parts| {
        call["path"] = Value::from(parts.first()?["url"].as_str()?);
        Some(call)
    },
};

/// This is a server's last answer, after any redirects.
pub struct WebPage {
    pub url: Url,
    pub status: reqwest::StatusCode,
    pub body: Vec<u8>,
    content_type: String,
}

pub fn is_url(path: &str) -> bool {
    let scheme = path.trim_start().split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    matches!(scheme.as_deref(), Some("http" | "https"))
}

pub fn cannot_read(url: &str, why: impl std::fmt::Display) -> ToolError {
    ToolError::Failed(format!("Can't read {}: {why}.", one_line(url, 300)))
}

pub async fn fetch(address: &str, context: &ToolContext) -> Result<WebPage, ToolError> {
    let mut url = Url::parse(address).map_err(|error| cannot_read(address, error))?;
    let mut context = context.clone();
    for _ in 0..=http::MAX_REDIRECTS {
        let response = get(&url, &context).await?;
        let header = |name: HeaderName| response.headers().get_all(name).iter().next_back()?.to_str().ok();
        let Some(location) = header(LOCATION).filter(|_| response.status().is_redirection()) else {
            let (status, content_type) = (response.status(), header(CONTENT_TYPE).unwrap_or_default().to_lowercase());
            let url = response.url().clone();
            let body = step(&url, &context, read_body(response)).await?;
            return Ok(WebPage { url, status, body, content_type });
        };
        let next = response.url().join(location).ok().filter(|next| is_url(next.as_str()));
        url = next.ok_or_else(|| cannot_read(address, "it redirects to something that is not an http or https URL"))?;
        // A hook has decided only about the first address.
        context.consent = Consent::AsRuled;
    }
    Err(cannot_read(address, "it redirects too often"))
}

/// The client follows redirects only within the origin that has been allowed.
async fn get(url: &Url, context: &ToolContext) -> Result<Response, ToolError> {
    let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
    let destination =
        Destination::new(host, port).ok_or_else(|| cannot_read(url.as_str(), "its host is not valid"))?.for_page();
    // A command could reach the sandbox's own server without asking, so this may too.
    let guard = &context.workspace.guard;
    let is_own_server = destination.is_localhost() && guard.mode() == Mode::Auto && guard.sandbox().forwards(port);
    let consent = if is_own_server && context.consent == Consent::AsRuled { Consent::Given } else { context.consent };
    ToolContext { consent, ..context.clone() }.authorize(Action::Net(destination.clone()), None).await?;

    // The request goes to the very addresses that were judged. Behind a proxy a name may have none here.
    let found = step(url, context, async { Ok(tokio::net::lookup_host(format!("{host}:{port}")).await) }).await?;
    let addresses: Vec<SocketAddr> = found.into_iter().flatten().collect();
    let unasked = ToolContext { consent: Consent::AsRuled, ..context.clone() };
    for private in addresses.iter().filter_map(|address| destination.resolved_to(address.ip())) {
        unasked.authorize(Action::Net(private), None).await?;
    }
    let request = async {
        let client = http::build(url, Client::builder().resolve_to_addrs(host, &addresses)).await?;
        client.get(url.clone()).header(ACCEPT, ACCEPTED).send().await
    };
    let no_address =
        |error| if addresses.is_empty() { "its host was not found".into() } else { http::root_cause(&error) };
    step(url, context, async { request.await.map_err(no_address) }).await
}

async fn read_body(mut response: Response) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| http::root_cause(&error))? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_BODY_BYTES {
            return Err(format!("it is larger than {} MiB. Download it with bash", MAX_BODY_BYTES >> 20));
        }
    }
    Ok(body)
}

/// Waits for the network, until the time is up or the call is cancelled.
async fn step<T>(
    url: &Url,
    context: &ToolContext,
    work: impl Future<Output = Result<T, String>>,
) -> Result<T, ToolError> {
    let outcome = context.cancel.run_until_cancelled(tokio::time::timeout(TIMEOUT, work)).await;
    let too_slow = |_| Err(format!("it took more than {} s", TIMEOUT.as_secs()));
    outcome.ok_or(ToolError::Cancelled)?.unwrap_or_else(too_slow).map_err(|why| cannot_read(url.as_str(), why))
}

impl WebPage {
    /// Returns HTML as Markdown, and other text as it is. Blocks.
    pub fn text(&self) -> std::io::Result<String> {
        let charset = self.content_type.split_once("charset=").map(|(_, label)| label.trim_matches(['"', ';', ' ']));
        let encoding = charset.and_then(|label| Encoding::for_label(label.as_bytes())).unwrap_or(UTF_8);
        let (text, ..) = encoding.decode(&self.body);
        if !self.content_type.contains("html") {
            return Ok(text.into_owned());
        }
        let converter = HtmlToMarkdown::builder().skip_tags(SKIPPED_TAGS.into()).build();
        let tree = converter.html_to_tree(&text)?;
        // The converter recurses, and running out of stack would end the whole process.
        let mut level = vec![tree.root()];
        for _ in 0..MAX_DEPTH {
            level = level.iter().flat_map(|node| successors(node.first_child(), Node::next_sibling)).collect();
        }
        if level.is_empty() {
            converter.convert(&tree)
        } else {
            Err(std::io::Error::other("its HTML is nested too deeply"))
        }
    }
}
