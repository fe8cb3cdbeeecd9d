//! Reads JSON settings as people write them: with comments, trailing commas and keys in any case.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub type Object = Map<String, Value>;

/// Reads a whole file. An empty one sets nothing.
pub fn parse<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    let strict = strict(text);
    fields(if strict.trim_ascii().is_empty() { Object::new().into() } else { serde_json::from_slice(&strict)? })
}

/// Reads an object into a struct whose keys are in lower case. `null` is the same as unset.
pub fn fields<T: DeserializeOwned>(value: Value) -> serde_json::Result<T> {
    let members = serde_json::from_value::<Object>(value)?.into_iter().filter(|(_, value)| !value.is_null());
    serde_json::from_value(members.map(|(key, value)| (key.trim().to_ascii_lowercase(), value)).collect())
}

/// A value that should have been a string, such as a port in a list of arguments.
pub fn text(value: Value) -> String {
    if let Value::String(text) = value { text } else { value.to_string() }
}

/// Blanks comments and trailing commas in place, so that an error still names the right line and column.
fn strict(text: &str) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    let (mut at, mut last_comma) = (0, None);
    while let Some(rest) = text.as_bytes().get(at..).filter(|rest| !rest.is_empty()) {
        let comment = match rest {
            [b'/', b'/', ..] => memchr::memchr(b'\n', rest).or(Some(rest.len())),
            [b'/', b'*', inside @ ..] => memchr::memmem::find(inside, b"*/").map(|end| end + 4),
            _ => None,
        };
        if let Some(length) = comment {
            bytes[at..at + length].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
            at += length;
            continue;
        }
        if let (b']' | b'}', Some(comma)) = (rest[0], last_comma) {
            bytes[comma] = b' ';
        }
        if !rest[0].is_ascii_whitespace() {
            last_comma = (rest[0] == b',').then_some(at);
        }
        at += if rest[0] == b'"' { string_length(rest) } else { 1 };
    }
    bytes
}

fn string_length(bytes: &[u8]) -> usize {
    let mut at = 1;
    while let Some(byte) = bytes.get(at).filter(|byte| **byte != b'"') {
        at += if *byte == b'\\' { 2 } else { 1 };
    }
    at + 1
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn comments_and_commas_go_but_strings_stay_whole() {
        let text = "// top\n{\"A_b\": [\"http://x/*y*/\", \"\\\",]\", /* é\n */ ], \"c\": null, // end\n}";
        assert_eq!(parse::<Value>(text).unwrap(), json!({"a_b": ["http://x/*y*/", "\",]"]}));
        assert_eq!(parse::<Value>("/*\n*/ {\n\"a\" 1}").unwrap_err().line(), 3);
    }
}
