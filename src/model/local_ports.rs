//! This module lists the ports of this machine where steerline may look for a model. A server of the model's own making
//! must never get one, since it would receive the user's next conversation.

use url::{Host, Url};

use super::providers::BUILT_IN;
use crate::config::Config;

/// `direct` is the value of `--base-url`.
pub fn local_ports(config: &Config, direct: Option<&str>) -> Vec<u16> {
    let usual = BUILT_IN.iter().map(|provider| provider.base_url.to_owned());
    let moved = BUILT_IN
        .iter()
        .filter_map(|provider| Some(provider.base_url_from(&std::env::var(provider.url_variable).ok()?)));
    let configured = config.providers.values().filter_map(|provider| provider.base_url.clone());
    let urls = usual.chain(moved).chain(configured).chain(direct.map(Into::into));
    let is_local = |url: &Url| match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unspecified(),
        host => host == Some(Host::Domain("localhost")),
    };
    urls.filter_map(|url| Url::parse(&url).ok().filter(is_local)?.port_or_known_default()).collect()
}
