//! Reads the one request that a client makes on a connection to the proxy.

use std::io;

use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use url::{Host, Position, Url};

const MAX_HEAD_BYTES: u64 = 64 * 1024;
const MAX_HEADERS: usize = 200;
/// The proxy writes these headers itself, or they are meant for it alone.
const REPLACED_HEADERS: [&str; 5] = ["host", "connection", "keep-alive", "proxy-connection", "proxy-authorization"];

/// This is a request for a tunnel, or a plain HTTP request.
pub struct ProxyRequest {
    pub host: Host,
    pub port: u16,
    /// It is `None` for a tunnel.
    pub plain: Option<PlainRequest>,
}

/// This is an HTTP request that is sent on, with its body still unread.
pub struct PlainRequest {
    method: String,
    url: Url,
    minor_version: u8,
    headers: Vec<u8>,
    body: BodyLength,
}

enum BodyLength {
    Bytes(u64),
    Chunked,
}

impl ProxyRequest {
    pub async fn read(client: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Self> {
        let head = read_head(client).await?;
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&head).map_err(io::Error::other)?;
        let (method, target) = request.method.zip(request.path).ok_or_else(|| io::Error::other("it is incomplete"))?;
        if method == "CONNECT" {
            let (host, port) = target.rsplit_once(':').ok_or_else(|| io::Error::other("it names no port"))?;
            let (host, port) = (Host::parse(host).map_err(io::Error::other)?, port.parse().map_err(io::Error::other)?);
            return Ok(Self { host, port, plain: None });
        }

        let url = Url::parse(target).map_err(io::Error::other)?;
        let (Some(host), Some(port), "http") = (url.host(), url.port_or_known_default(), url.scheme()) else {
            return Err(io::Error::other("only http:// addresses and CONNECT are served"));
        };
        let (mut kept, mut lengths) = (Vec::new(), Vec::new());
        for httparse::Header { name, value } in request.headers.iter() {
            match name.to_ascii_lowercase().as_str() {
                name if REPLACED_HEADERS.contains(&name) => continue,
                "transfer-encoding" => {
                    lengths.push(value.eq_ignore_ascii_case(b"chunked").then_some(BodyLength::Chunked))
                }
                "content-length" => {
                    lengths.push(str::from_utf8(value).ok().and_then(|text| text.parse().ok()).map(BodyLength::Bytes))
                }
                _ => {}
            }
            kept.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
        }
        // If the next proxy measured the body otherwise, it would take the rest for a request that nobody has judged.
        let body = lengths.pop().unwrap_or(Some(BodyLength::Bytes(0))).filter(|_| lengths.is_empty());
        let body = body.ok_or_else(|| io::Error::other("the length of its body is unclear"))?;
        let (host, minor_version) = (host.to_owned(), request.version.unwrap_or(1));
        Ok(Self {
            host,
            port,
            plain: Some(PlainRequest { method: method.into(), url, minor_version, headers: kept, body }),
        })
    }
}

impl PlainRequest {
    /// Returns the head to send on. `for_proxy` holds further headers if it goes to another proxy.
    pub fn head(&self, for_proxy: Option<&str>) -> Vec<u8> {
        let Self { method, url, minor_version, headers, .. } = self;
        let (host, path) =
            (&url[Position::BeforeHost..Position::AfterPort], &url[Position::BeforePath..Position::AfterQuery]);
        let origin = for_proxy.map(|_| format!("http://{host}")).unwrap_or_default();
        let start = format!("{method} {origin}{path} HTTP/1.{minor_version}\r\nHost: {host}\r\nConnection: close\r\n");
        [start.as_bytes(), for_proxy.unwrap_or_default().as_bytes(), headers, b"\r\n"].concat()
    }

    /// Sends on the body and nothing after it, since a further request could be for another host.
    pub async fn send_body(
        &self,
        client: &mut (impl AsyncBufRead + Unpin),
        server: &mut (impl AsyncWrite + Unpin),
    ) -> io::Result<()> {
        if let BodyLength::Bytes(length) = self.body {
            return tokio::io::copy_buf(&mut client.take(length), server).await.map(drop);
        }
        loop {
            let mut line = Vec::new();
            (&mut *client).take(MAX_HEAD_BYTES).read_until(b'\n', &mut line).await?;
            let Ok(httparse::Status::Complete((_, size))) = httparse::parse_chunk_size(&line) else {
                return Err(io::ErrorKind::InvalidData.into());
            };
            server.write_all(format!("{size:x}\r\n").as_bytes()).await?;
            tokio::io::copy_buf(&mut (&mut *client).take(size), server).await?;
            server.write_all(b"\r\n").await?;
            client.read_u16().await?;
            if size == 0 {
                return Ok(());
            }
        }
    }
}

/// Reads the head of a request or a response, up to and with its empty line.
pub async fn read_head(from: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Vec<u8>> {
    let (mut head, mut from) = (Vec::new(), from.take(MAX_HEAD_BYTES));
    while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
        if from.read_until(b'\n', &mut head).await? == 0 {
            return Err(io::Error::other("its headers are cut off or too long"));
        }
    }
    Ok(head)
}
