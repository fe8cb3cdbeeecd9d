//! This module computes what a request cost.

use crate::config::Price;
use crate::protocol::Usage;

pub const FREE: Price = Price { input: 0.0, output: 0.0, cache_read: None, cache_write: None };

/// This holds a model's prices, which may be higher for a long prompt.
#[derive(Clone, Copy, Debug)]
pub struct PriceList {
    pub base: Price,
    /// A prompt of more than this many tokens makes the whole request cost this price.
    pub long: Option<(u64, Price)>,
}

impl PriceList {
    /// In US dollars.
    pub fn cost(&self, usage: &Usage) -> f64 {
        let price = self.long.filter(|(above, _)| usage.input > *above).map_or(self.base, |(_, price)| price);
        let fresh = usage.input.saturating_sub(usage.cache_read).saturating_sub(usage.cache_write);
        let parts = [
            (fresh, price.input),
            (usage.cache_read, price.cache_read.unwrap_or(price.input)),
            (usage.cache_write, price.cache_write.unwrap_or(price.input)),
            (usage.output, price.output),
        ];
        parts.iter().map(|(tokens, dollars)| *tokens as f64 * dollars).sum::<f64>() / 1e6
    }
}
