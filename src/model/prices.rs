//! This module holds the list prices of hosted models, and computes what a request cost.

use super::providers::Vendor;
use crate::config::Price;
use crate::protocol::Usage;

pub const FREE: Price = Price { input: 0.0, output: 0.0, cache_read: None, cache_write: None };

/// These are US dollars a million tokens, for input, output, cache reads and cache writes.
type TokenRates = [f64; 4];

/// From Pydantic's `genai-prices` 0.4.0. Models whose price depends on the hour, or rises within the window that
/// steerline would use, are left out: no price is better than a wrong one.
const LIST_PRICES: &[(Vendor, &str, TokenRates)] = &[
    (Vendor::Anthropic, "claude-fable-5-2", [8.0, 40.0, 0.2, 10.0]),
    (Vendor::Anthropic, "claude-fable-5-1", [10.0, 50.0, 0.25, 12.5]),
    (Vendor::Anthropic, "claude-opus-5-5", [4.0, 20.0, 0.2, 5.0]),
    (Vendor::Anthropic, "claude-opus-5", [5.0, 25.0, 0.5, 6.25]),
    (Vendor::Anthropic, "claude-opus-4-8", [5.0, 25.0, 0.5, 6.25]),
    (Vendor::Anthropic, "claude-opus-4-7", [5.0, 25.0, 0.5, 6.25]),
    (Vendor::Anthropic, "claude-opus-4-6", [5.0, 25.0, 0.5, 6.25]),
    (Vendor::Anthropic, "claude-sonnet-5-5", [2.0, 10.0, 0.1, 2.5]),
    (Vendor::Anthropic, "claude-sonnet-5", [2.0, 10.0, 0.2, 2.5]),
    (Vendor::Anthropic, "claude-sonnet-4-6", [3.0, 15.0, 0.3, 3.75]),
    (Vendor::Anthropic, "claude-haiku-4-5", [1.0, 5.0, 0.1, 1.25]),
    (Vendor::OpenAi, "gpt-6.3-astra", [8.0, 40.0, 0.4, 10.0]),
    (Vendor::OpenAi, "gpt-6.2-sol", [2.0, 10.0, 0.1, 2.5]),
    (Vendor::OpenAi, "gpt-6.1-sol", [2.0, 10.0, 0.1, 2.5]),
    (Vendor::OpenAi, "gpt-6.1-terra", [1.0, 5.0, 0.05, 1.25]),
    (Vendor::OpenAi, "gpt-6-luna", [0.1, 0.5, 0.01, 0.125]),
    (Vendor::OpenAi, "gpt-5.6-terra", [2.0, 12.0, 0.2, 2.5]),
    (Vendor::OpenAi, "gpt-5.5", [5.0, 30.0, 0.5, 5.0]),
    (Vendor::OpenAi, "gpt-5.4", [2.5, 15.0, 0.25, 2.5]),
    (Vendor::OpenAi, "gpt-5.4-mini", [0.75, 4.5, 0.075, 0.75]),
    (Vendor::OpenRouter, "anthropic/claude-sonnet-5.5", [2.0, 10.0, 0.1, 2.5]),
    (Vendor::Gemini, "gemini-3.5-flash", [1.5, 9.0, 0.15, 1.5]),
    (Vendor::Mistral, "mistral-medium-latest", [1.5, 7.5, 0.15, 1.5]),
];

pub fn built_in(vendor: Vendor, id: &str) -> Option<Price> {
    let is_date = |rest: &str| rest.len() >= "-20260101".len() && rest.chars().all(|c| c == '-' || c.is_ascii_digit());
    let names_it = |name: &str| id.strip_prefix(name).is_some_and(|rest| rest.is_empty() || is_date(rest));
    let candidates = LIST_PRICES.iter().filter(|(its_vendor, name, _)| *its_vendor == vendor && names_it(name));
    let &(.., [input, output, read, write]) = candidates.max_by_key(|(_, name, _)| name.len())?;
    Some(Price { input, output, cache_read: Some(read), cache_write: Some(write) })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dated_name_has_its_models_price_and_a_relative_has_none() {
        let input = |id| built_in(Vendor::OpenAi, id).map(|price| price.input);
        assert_eq!(input("gpt-5.4-2026-03-05"), Some(2.5));
        assert_eq!(input("gpt-5.4-pro"), None);
        assert_eq!(built_in(Vendor::Anthropic, "claude-opus-5-9"), None);
        assert_eq!(built_in(Vendor::Unknown, "gpt-5.4"), None);
    }

    #[test]
    fn cached_tokens_are_charged_once_at_their_own_rate() {
        let price = built_in(Vendor::Anthropic, "claude-sonnet-4-6").unwrap();
        let usage = Usage { input: 4_000_000, output: 1_000_000, cache_read: 2_000_000, cache_write: 1_000_000 };
        assert!((cost(price, &usage) - (3.0 + 15.0 + 0.6 + 3.75)).abs() < 1e-9);
    }
}
