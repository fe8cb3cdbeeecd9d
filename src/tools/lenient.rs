//! Reads numbers, flags, ids and lists in the forms that models send them.

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use std::time::Duration;

pub const LONGEST_WAIT: Duration = Duration::from_secs(24 * 60 * 60);

/// A number from 1. Zero, `null` and `""` all mean that none was given.
pub fn number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    let word = word(deserializer)?;
    match word.parse::<f64>() {
        _ if word.is_empty() => Ok(None),
        Ok(number) if number >= 0.0 => Ok(Some(number as usize).filter(|number| *number > 0)),
        _ => Err(D::Error::custom(format!("expected a number from 1, got `{word}`"))),
    }
}

/// A time in seconds. Models fill in zero or less for "no opinion".
pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let word = word(deserializer)?;
    match word.parse::<f64>() {
        _ if word.is_empty() => Ok(None),
        Ok(seconds) => Ok((seconds > 0.0).then(|| Duration::from_secs_f64(seconds.min(LONGEST_WAIT.as_secs_f64())))),
        Err(_) => Err(D::Error::custom(format!("expected a number of seconds, got `{word}`"))),
    }
}

/// False if none was given.
pub fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    match word(deserializer)?.as_str() {
        "true" | "yes" | "1" => Ok(true),
        "false" | "no" | "0" | "" => Ok(false),
        word => Err(D::Error::custom(format!("expected true or false, got `{word}`"))),
    }
}

/// A list, which some models send as a string of JSON. It is empty if none was given.
pub fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Value>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Null => Ok(Vec::new()),
        Value::String(text) if text.is_empty() => Ok(Vec::new()),
        Value::String(text) => serde_json::from_str(&text).map_err(|_| D::Error::custom("expected a list, got text")),
        other => Vec::deserialize(other).map_err(D::Error::custom),
    }
}

pub fn id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    optional_id(deserializer)?.ok_or_else(|| D::Error::missing_field("id"))
}

pub fn optional_id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Some(word(deserializer)?).filter(|id| !id.is_empty()))
}

fn word<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::Null => String::new(),
        Value::String(text) => crate::util::text::one_line(&text, 40).to_lowercase(),
        other => crate::util::text::one_line(&other.to_string(), 40),
    })
}
