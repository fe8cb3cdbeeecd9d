//! The host and port of a connection, and which addresses count as public.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};

/// The ports that a host without a port stands for.
pub(super) const WEB_PORTS: [u16; 2] = [80, 443];

/// A host in its one canonical spelling, so that no other spelling slips past a rule.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum HostName {
    Domain(String),
    Address(IpAddr),
}

/// Where a command or a tool wants to connect.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Destination {
    pub(super) host: HostName,
    pub(super) port: u16,
    /// The name that was asked for, if `host` is the private address that it resolved to.
    pub(super) resolved_from: Option<String>,
    /// Whether the `read` tool wants a page there. Imported `WebFetch` rules are about nothing else.
    pub(super) is_page: bool,
}

impl HostName {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let address = |address: IpAddr| Some(Self::Address(address.to_canonical()));
        if let Ok(bare) = text.parse() {
            return address(bare);
        }
        match url::Host::parse(text.strip_suffix('.').unwrap_or(text)).ok()? {
            url::Host::Ipv4(v4) => address(v4.into()),
            url::Host::Ipv6(v6) => address(v6.into()),
            url::Host::Domain(name) => {
                let is_label = |label: &str| {
                    !label.is_empty() && label.chars().all(|char| char.is_ascii_alphanumeric() || "-_".contains(char))
                };
                name.split('.').all(is_label).then_some(Self::Domain(name))
            }
        }
    }

    /// Whether this is `localhost`, or one of the two addresses that it stands for.
    pub(super) fn is_localhost(&self) -> bool {
        match self {
            Self::Domain(name) => name == "localhost",
            Self::Address(IpAddr::V4(address)) => *address == Ipv4Addr::LOCALHOST,
            Self::Address(IpAddr::V6(address)) => address.is_loopback(),
        }
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        self == other || self.is_localhost() && other.is_localhost()
    }

    /// Whether it is known, without a look-up, not to be a public host.
    pub(super) fn is_private(&self) -> bool {
        self.is_localhost() || matches!(self, Self::Address(address) if !is_public(*address))
    }
}

impl Destination {
    /// Returns `None` if `host` is neither a host name nor an address.
    pub fn new(host: &str, port: u16) -> Option<Self> {
        Some(Self { host: HostName::parse(host)?, port, resolved_from: None, is_page: false })
    }

    pub fn is_localhost(&self) -> bool {
        self.host.is_localhost()
    }

    /// Marks this as the `read` tool's request for a page.
    pub fn for_page(self) -> Self {
        Self { is_page: true, ..self }
    }

    /// Returns what must also be allowed before connecting to `address`, which this host resolved to. That is nothing
    /// for a public address, or for one that the host itself names.
    pub fn resolved_to(&self, address: IpAddr) -> Option<Self> {
        let host = HostName::Address(address.to_canonical());
        let is_hidden = host.is_private() && !host.is_same(&self.host);
        is_hidden.then(|| Self { host, resolved_from: Some(self.host.to_string()), ..*self })
    }

    /// Whether a yes to this destination is also a yes to `other`. The two web ports go together.
    pub(super) fn includes(&self, other: &Self) -> bool {
        let both_web = WEB_PORTS.contains(&self.port) && WEB_PORTS.contains(&other.port);
        self.host.is_same(&other.host) && (self.port == other.port || both_web)
    }
}

impl fmt::Display for HostName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Domain(name) => f.write_str(name),
            Self::Address(IpAddr::V4(address)) => address.fmt(f),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }
    }
}

/// It is shown as a rule would name it.
impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if WEB_PORTS.contains(&self.port) { self.host.fmt(f) } else { write!(f, "{}:{}", self.host, self.port) }
    }
}

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => {
            // These are "this network", the range that carriers and VPNs share, and multicast and above.
            let is_reserved = matches!(v4.octets(), [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [224..=255, ..]);
            !(v4.is_private() || v4.is_loopback() || v4.is_link_local() || is_reserved)
        }
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 and 6to4 addresses lead to the IPv4 address inside them.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}
