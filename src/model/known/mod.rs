//! This module is the catalogue of hosted models: their limits, prices and effort levels.
//!
//! `generate.py` writes the table. It is compiled in as text, and only the row that is asked for is parsed.

use super::prices::PriceList;
use super::providers::{self, Vendor};
use crate::config::{EditTool, Price};

const TABLE: &str = include_str!("models.tsv");

/// This is what the catalogue says about one model.
#[derive(Clone, Copy, Debug)]
pub struct KnownModel {
    /// The name of the built-in provider that makes it.
    pub provider: &'static str,
    pub vendor: Vendor,
    /// The most tokens that a prompt may have. Where longer prompts cost more, it may be the most at the base price.
    pub window: u64,
    pub max_output: u64,
    pub thinking: ThinkingStyle,
    efforts: &'static str,
    pub edit_tool: EditTool,
    pub image_side: Option<u32>,
    pub image_bytes: Option<usize>,
    pub max_images: Option<usize>,
    pub max_request_bytes: Option<usize>,
    pub prices: Option<PriceList>,
}

/// This says how a model is told how much to think.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThinkingStyle {
    Never,
    Effort,
    /// Claude from 4.6 decides for itself when to think, guided by an effort.
    Adaptive,
    /// Older Claude models take a number of tokens.
    Budget,
}

impl KnownModel {
    /// Finds a model by its maker's own name for it, with or without a date.
    pub fn named(id: &str) -> Option<Self> {
        find(|name| name == id).or_else(|| find(|name| name == without_date(id)))
    }

    /// Finds the model that a server calls `id`. A self-hosted server has none of them, whatever its names.
    pub fn served_as(vendor: Vendor, id: &str) -> Option<Self> {
        if !vendor.is_hosted() && vendor != Vendor::Unknown {
            return None;
        }
        Self::named(id).or_else(|| {
            let plain = plain_name(id);
            find(|name| name.replace('.', "-") == plain)
        })
    }

    /// The effort levels that the model takes, from the lowest.
    pub fn efforts(&self) -> Vec<&'static str> {
        self.efforts.split(',').filter(|level| *level != "-").collect()
    }

    fn parse(row: &'static str) -> Option<Self> {
        let mut fields = row.split('\t');
        let mut next = || fields.next();
        let (provider, _name) = (next()?, next()?);
        Some(Self {
            provider,
            vendor: providers::named(provider)?.vendor,
            window: next()?.parse().ok()?,
            max_output: next()?.parse().ok()?,
            thinking: match next()? {
                "effort" => ThinkingStyle::Effort,
                "adaptive" => ThinkingStyle::Adaptive,
                "budget" => ThinkingStyle::Budget,
                _ => ThinkingStyle::Never,
            },
            efforts: next()?,
            edit_tool: if next()? == "apply_patch" { EditTool::ApplyPatch } else { EditTool::Edit },
            image_side: next()?.parse().ok(),
            image_bytes: next()?.parse().ok(),
            max_images: next()?.parse().ok(),
            max_request_bytes: next()?.parse().ok(),
            prices: price(next()?)
                .map(|base| PriceList { base, long: next().and_then(|n| n.parse().ok()).zip(next().and_then(price)) }),
        })
    }
}

fn rows() -> impl Iterator<Item = &'static str> {
    TABLE.lines().filter(|line| !line.starts_with('#'))
}

fn find(is_match: impl Fn(&str) -> bool) -> Option<KnownModel> {
    KnownModel::parse(rows().find(|row| row.split('\t').nth(1).is_some_and(&is_match))?)
}

fn price(field: &str) -> Option<Price> {
    let rates: Vec<f64> = field.split(',').map_while(|rate| rate.parse().ok()).collect();
    let [input, output, read, write] = rates[..] else { return None };
    Some(Price { input, output, cache_read: Some(read), cache_write: Some(write) })
}

/// Removes what gateways and clouds add to a name, as in `anthropic/claude-sonnet-5.5:nitro` and
/// `us.anthropic.claude-sonnet-4-5-20250929-v1:0`. Dots become dashes, since they differ in that too.
fn plain_name(id: &str) -> String {
    let name = id.rsplit('/').next().unwrap_or(id);
    let name = ["anthropic.", "openai."].iter().find_map(|maker| Some(name.split_once(maker)?.1)).unwrap_or(name);
    let name = name.split([':', '@']).next().unwrap_or(name);
    without_date(name.trim_end_matches("-v1")).replace('.', "-")
}

/// Removes an ending such as `-20260305` or `-2026-03-05`.
fn without_date(id: &str) -> &str {
    let is_date = |rest: &str| rest.matches(|c: char| c.is_ascii_digit()).count() == 6 && rest.len() <= 8;
    id.rsplit_once("-20").filter(|(_, rest)| is_date(rest)).map_or(id, |(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Usage;

    #[test]
    fn every_row_parses_and_every_first_run_model_has_one() {
        for row in rows() {
            assert!(KnownModel::parse(row).is_some(), "{row}");
        }
        for provider in providers::BUILT_IN {
            let known = provider.default_model.map(|id| KnownModel::served_as(provider.vendor, id));
            assert!(known.is_none_or(|known| known.is_some_and(|known| known.prices.is_some())), "{}", provider.name);
        }
    }

    #[test]
    fn a_model_is_known_under_its_other_names_and_a_relative_is_not() {
        let window = |id| KnownModel::served_as(Vendor::Unknown, id).map(|known| known.window);
        assert_eq!(window("gpt-5.4-2026-03-05"), Some(272_000));
        assert_eq!(window("anthropic/claude-sonnet-5.5:nitro"), Some(1_000_000));
        assert_eq!(window("us.anthropic.claude-haiku-4-5-20251001-v1:0"), Some(200_000));
        assert_eq!(window("claude-haiku-4-5@20251001"), Some(200_000));
        assert_eq!(window("claude-opus-5-9"), None);
        assert!(KnownModel::served_as(Vendor::Vllm, "gemma-4-31b-it").is_none());
    }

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
