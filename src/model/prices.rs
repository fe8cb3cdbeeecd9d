//! What tokens cost.

use super::providers::Vendor;
use crate::config::Price;
use crate::protocol::Usage;

const FREE: Price = Price { input: 0.0, output: 0.0, cache_read: None, cache_write: None };

pub fn built_in(vendor: Vendor, _id: &str) -> Option<Price> {
    (vendor == Vendor::LlamaCpp).then_some(FREE)
}

pub fn cost(price: Price, usage: &Usage) -> f64 {
    let fresh = usage.input.saturating_sub(usage.cache_read).saturating_sub(usage.cache_write);
    let parts = [
        (fresh, price.input),
        (usage.cache_read, price.cache_read.unwrap_or(price.input)),
        (usage.cache_write, price.cache_write.unwrap_or(price.input)),
        (usage.output, price.output),
    ];
    parts.iter().map(|(tokens, dollars)| *tokens as f64 * dollars).sum::<f64>() / 1e6
}
