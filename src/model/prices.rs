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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::known::KnownModel;

    fn cost(model: &str, usage: Usage) -> f64 {
        KnownModel::named(model).unwrap().prices.unwrap().cost(&usage)
    }

    #[test]
    fn cached_tokens_are_charged_once_at_their_own_rate() {
        let usage = Usage { input: 4_000_000, output: 1_000_000, cache_read: 2_000_000, cache_write: 1_000_000 };
        assert!((cost("claude-sonnet-4-6", usage) - (3.0 + 15.0 + 0.6 + 3.75)).abs() < 1e-9);
    }

    #[test]
    fn a_long_prompt_is_charged_at_the_higher_price() {
        let of = |input| cost("gpt-6.1-sol", Usage { input, ..Usage::default() });
        assert_eq!((of(250_000), of(500_000)), (0.5, 2.0));
    }
}
