//! This module is the HTTP proxy through which commands reach the outside. It looks up and connects to a host only
//! after the rules or the user have allowed it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, lookup_host};
use tokio::time::timeout;
use url::Host;

use super::request::{PlainRequest, ProxyRequest, read_head};
use super::upstream::UpstreamProxy;
use super::{NetworkRules, relay};
use crate::workspace::process::forward;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// Behind a proxy, a look-up often gets no answer at all.
const LOOKUP_TIMEOUT_WITH_UPSTREAM: Duration = Duration::from_secs(3);

enum ProxyFailure {
    Refused(String),
    Unreachable(io::Error),
}

/// This is a connection on which a request can be sent on.
struct OutgoingConnection {
    stream: TcpStream,
    /// These are set if the far end is an HTTP proxy that is to get the request itself.
    proxy_headers: Option<String>,
}

pub async fn serve(client: TcpStream, rules: Arc<dyn NetworkRules>) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let request = match ProxyRequest::read(&mut client).await {
        Ok(request) => request,
        Err(error) => return reject(client, "400 Bad Request", &format!("can't read the request: {error}")).await,
    };
    let host = request.host.to_string();
    let mut outgoing = match connect(&request, &*rules).await {
        Ok(outgoing) => outgoing,
        Err(ProxyFailure::Refused(why)) => {
            return reject(client, "403 Forbidden", &format!("refused {host}: {why}")).await;
        }
        Err(ProxyFailure::Unreachable(error)) => {
            rules.unreachable(&host, &error);
            return reject(client, "502 Bad Gateway", &format!("can't reach {host}: {error}")).await;
        }
    };
    if let Some(plain) = &request.plain {
        return exchange(client, plain, outgoing).await;
    }
    client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
    outgoing.stream.write_all(client.buffer()).await?;
    relay(client.into_inner(), outgoing.stream).await
}

async fn connect(request: &ProxyRequest, rules: &dyn NetworkRules) -> Result<OutgoingConnection, ProxyFailure> {
    let (host, port) = (request.host.to_string(), request.port);
    let permit = async |address| rules.permit(&host, port, address).await.map_err(ProxyFailure::Refused);
    permit(None).await?;
    if let Some(upstream) = UpstreamProxy::for_request(request) {
        let found = timeout(LOOKUP_TIMEOUT_WITH_UPSTREAM, resolve(request)).await;
        for address in found.into_iter().flatten().flatten() {
            permit(Some(address.ip())).await?;
        }
        let (stream, proxy_headers) = in_time(upstream.connect(request)).await.map_err(ProxyFailure::Unreachable)?;
        return Ok(OutgoingConnection { stream, proxy_headers });
    }
    let mut last_error = io::Error::other("its name has no address");
    for address in resolve(request).await.map_err(ProxyFailure::Unreachable)? {
        // The address that was judged is the one that is used, so a second look-up can't change it.
        permit(Some(address.ip())).await?;
        match in_time(TcpStream::connect(address)).await {
            Ok(stream) => return Ok(OutgoingConnection { stream, proxy_headers: None }),
            Err(error) => last_error = error,
        }
    }
    Err(ProxyFailure::Unreachable(last_error))
}

/// IPv4 comes first, since a broken route for IPv6 is the commoner fault.
async fn resolve(request: &ProxyRequest) -> io::Result<Vec<SocketAddr>> {
    let mut addresses: Vec<SocketAddr> = match &request.host {
        Host::Domain(name) => lookup_host((name.as_str(), request.port)).await?.collect(),
        Host::Ipv4(address) => vec![(*address, request.port).into()],
        Host::Ipv6(address) => vec![(*address, request.port).into()],
    };
    addresses.sort_by_key(SocketAddr::is_ipv6);
    Ok(addresses)
}

async fn in_time<T>(connecting: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(CONNECT_TIMEOUT, connecting).await?
}

/// Sends on one plain request, and its response back.
async fn exchange(
    client: BufReader<TcpStream>,
    request: &PlainRequest,
    mut outgoing: OutgoingConnection,
) -> io::Result<()> {
    let (read_ahead, mut client) = (client.buffer().to_vec(), client.into_inner());
    client.set_nodelay(true).and(outgoing.stream.set_nodelay(true))?;
    let ((from_client, mut to_client), (mut from_server, mut to_server)) = (client.split(), outgoing.stream.split());
    to_server.write_all(&request.head(outgoing.proxy_headers.as_deref())).await?;
    let upload = async {
        let mut body = BufReader::new(tokio::io::AsyncReadExt::chain(&read_ahead[..], from_client));
        // A server may answer before it has read the body, so its response is still passed on.
        request.send_body(&mut body, &mut to_server).await.ok();
        tokio::io::copy(&mut body, &mut tokio::io::sink()).await?;
        std::future::pending().await
    };
    let download = async {
        let mut response = BufReader::new(&mut from_server);
        loop {
            let head = read_head(&mut response).await?;
            let is_interim = head.get(9) == Some(&b'1');
            to_client.write_all(&if is_interim { head } else { closing(&head) }).await?;
            if !is_interim {
                break;
            }
        }
        to_client.write_all(response.buffer()).await?;
        forward(&mut from_server, &mut to_client).await
    };
    tokio::select! {
        failed = upload => failed,
        done = download => done,
    }
}

/// Returns a response's head, changed to tell the client that its next request needs a new connection.
fn closing(head: &[u8]) -> Vec<u8> {
    let is_kept = |line: &&[u8]| {
        let line = line.trim_ascii().to_ascii_lowercase();
        !line.is_empty()
            && ![&b"connection:"[..], b"proxy-connection:", b"keep-alive:"].iter().any(|name| line.starts_with(name))
    };
    let lines = head.split_inclusive(|byte| *byte == b'\n').filter(is_kept);
    lines.chain([&b"Connection: close\r\n\r\n"[..]]).flatten().copied().collect()
}

async fn reject(mut client: BufReader<TcpStream>, status: &str, why: &str) -> io::Result<()> {
    let body = format!("steerline's proxy {why}\n");
    let headers = format!("Content-Type: text/plain\r\nContent-Length: {}\r\nConnection: close", body.len());
    client.write_all(format!("HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}").as_bytes()).await?;
    client.shutdown().await?;
    // Closing with unread bytes would reset the connection, and the client might not get the response.
    tokio::io::copy(&mut client, &mut tokio::io::sink()).await.map(drop)
}
