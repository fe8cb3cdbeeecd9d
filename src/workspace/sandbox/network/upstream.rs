//! Connects through the proxy that the user's own variables name.

use std::io;

use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use url::Host;

use super::request::{ProxyRequest, read_head};

const SOCKS_VERSION: u8 = 5;

/// This is the user's own proxy, from `https_proxy` and its like.
pub struct UpstreamProxy(Intercept);

impl UpstreamProxy {
    /// It is `None` if no variable applies, or if `no_proxy` names the host. This machine is always reached directly.
    pub fn for_request(request: &ProxyRequest) -> Option<Self> {
        let is_this_machine = match &request.host {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        };
        let scheme = if request.plain.is_some() || request.port == 80 { "http" } else { "https" };
        let target = format!("{scheme}://{}:{}", request.host, request.port).parse().ok()?;
        Matcher::from_env().intercept(&target).filter(|_| !is_this_machine).map(Self)
    }

    /// Returns a connection to the host. With headers, it is one to the proxy, which takes a plain request with them.
    pub async fn connect(&self, request: &ProxyRequest) -> io::Result<(TcpStream, Option<String>)> {
        self.open(request).await.map_err(|error| io::Error::other(format!("the user's proxy failed: {error}")))
    }

    async fn open(&self, request: &ProxyRequest) -> io::Result<(TcpStream, Option<String>)> {
        let (proxy, target) = (self.0.uri(), format!("{}:{}", request.host, request.port));
        let dial = |usual_port| {
            TcpStream::connect(format!(
                "{}:{}",
                proxy.host().unwrap_or_default(),
                proxy.port_u16().unwrap_or(usual_port)
            ))
        };
        let credentials = self.0.basic_auth().and_then(|value| value.to_str().ok());
        let headers = credentials.map(|value| format!("Proxy-Authorization: {value}\r\n")).unwrap_or_default();
        match proxy.scheme_str().unwrap_or_default() {
            "http" if request.plain.is_some() => Ok((dial(80).await?, Some(headers))),
            "http" => Ok((tunnel(dial(80).await?, &target, &headers).await?, None)),
            "socks5" | "socks5h" => Ok((socks(dial(1080).await?, request, self.0.raw_auth()).await?, None)),
            other => Err(io::Error::other(format!("its address starts with {other}://, not http:// or socks5://"))),
        }
    }
}

async fn tunnel(mut proxy: TcpStream, target: &str, headers: &str) -> io::Result<TcpStream> {
    proxy.write_all(format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{headers}\r\n").as_bytes()).await?;
    // What follows the head is the host's, so nothing may be read ahead.
    let head = read_head(&mut BufReader::with_capacity(1, &mut proxy)).await?;
    match head.get(9..12).and_then(|status| str::from_utf8(status).ok()?.parse::<u16>().ok()) {
        Some(200..300) => Ok(proxy),
        Some(status) => Err(io::Error::other(format!("it answered with status {status}"))),
        None => Err(io::Error::other("its answer is not HTTP")),
    }
}

/// Speaks RFC 1928, and RFC 1929 for a password.
async fn socks(mut proxy: TcpStream, request: &ProxyRequest, login: Option<(&str, &str)>) -> io::Result<TcpStream> {
    const NO_LOGIN: u8 = 0;
    const PASSWORD: u8 = 2;
    let counted = |text: &str| match u8::try_from(text.len()) {
        Ok(length) => Ok([&[length], text.as_bytes()].concat()),
        Err(_) => Err(io::Error::other("a name is too long for SOCKS")),
    };
    let mut ask = async |message: &[u8]| {
        proxy.write_all(message).await?;
        proxy.read_u16().await.map(|answer| answer.to_be_bytes()[1])
    };
    let is_admitted = match (ask(&[SOCKS_VERSION, 2, NO_LOGIN, PASSWORD]).await?, login) {
        (PASSWORD, Some((user, password))) => ask(&[vec![1], counted(user)?, counted(password)?].concat()).await? == 0,
        (method, _) => method == NO_LOGIN,
    };
    if !is_admitted {
        return Err(io::Error::other("it did not accept the login"));
    }
    let address = match &request.host {
        Host::Ipv4(address) => [&[1], &address.octets()[..]].concat(),
        Host::Domain(name) => [vec![3], counted(name)?].concat(),
        Host::Ipv6(address) => [&[4], &address.octets()[..]].concat(),
    };
    let status = ask(&[&[SOCKS_VERSION, 1, 0], &address[..], &request.port.to_be_bytes()].concat()).await?;
    if status != 0 {
        return Err(io::Error::other(format!("it answered with SOCKS error {status}")));
    }
    let bound_address_bytes = match proxy.read_u16().await? {
        1 => 4,
        4 => 16,
        _ => proxy.read_u8().await?.into(),
    };
    proxy.read_exact(&mut vec![0; bound_address_bytes + size_of::<u16>()]).await?;
    Ok(proxy)
}
