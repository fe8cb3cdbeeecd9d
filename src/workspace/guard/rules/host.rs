//! Matches destinations against the pattern in a `net(...)` rule.

use super::RuleEffect;
use super::command::matches_pieces;
use crate::workspace::guard::destination::{Destination, HostName, WEB_PORTS};

const HOST_HELP: &str = "name a host, such as example.com, *.example.com or localhost:5432, with no scheme or path";

/// The hosts and ports that one `net(...)` rule covers.
#[derive(Clone, Debug)]
pub struct HostPattern {
    hosts: HostSet,
    ports: PortSet,
    effect: RuleEffect,
    only_pages: bool,
}

#[derive(Clone, Debug)]
enum HostSet {
    One(HostName),
    /// The pieces of text between the `*`s.
    Wildcard(Vec<String>),
}

#[derive(Clone, Copy, Debug)]
enum PortSet {
    Web,
    One(u16),
    All,
}

impl HostPattern {
    pub fn parse(pattern: &str, effect: RuleEffect) -> Result<Self, &'static str> {
        if pattern.contains('/') {
            return Err(HOST_HELP);
        }
        let with_port = pattern.rsplit_once(':').filter(|(host, _)| !host.contains(':') || host.ends_with(']'));
        let (host, ports) = match with_port {
            Some((host, "*")) => (host, PortSet::All),
            Some((host, port)) => {
                let port = port.parse().ok().filter(|port| *port != 0);
                (host, PortSet::One(port.ok_or("its port must be a number from 1 to 65535, or *")?))
            }
            None if effect == RuleEffect::Allow => (pattern, PortSet::Web),
            None => (pattern, PortSet::All),
        };
        let hosts = if host.contains('*') {
            let host = host.trim_end_matches('.').to_ascii_lowercase();
            if !host.chars().all(|char| char.is_ascii_alphanumeric() || "-_.*".contains(char)) {
                return Err(HOST_HELP);
            }
            HostSet::Wildcard(host.split('*').map(Into::into).collect())
        } else {
            HostSet::One(HostName::parse(host).ok_or(HOST_HELP)?)
        };
        Ok(Self { hosts, ports, effect, only_pages: false })
    }

    /// Narrows the pattern to what the `read` tool fetches.
    pub fn only_pages(self) -> Self {
        Self { only_pages: true, ..self }
    }

    pub fn covers(&self, Destination { host, port, is_page, .. }: &Destination) -> bool {
        let covers_host = match &self.hosts {
            HostSet::One(named) => named.is_same(host),
            // A private address is allowed only by a rule that names it.
            HostSet::Wildcard(_) if self.effect == RuleEffect::Allow && host.is_private() => false,
            HostSet::Wildcard(pieces) => matches_pieces(pieces, &host.to_string()),
        };
        covers_host
            && (*is_page || !self.only_pages)
            && match self.ports {
                PortSet::Web => WEB_PORTS.contains(port),
                PortSet::One(named) => named == *port,
                PortSet::All => true,
            }
    }

    /// The port, if the pattern names one port of this machine's loopback.
    pub fn local_port(&self) -> Option<u16> {
        match (&self.hosts, self.ports) {
            (HostSet::One(host), PortSet::One(port)) if host.is_localhost() => Some(port),
            _ => None,
        }
    }
}
