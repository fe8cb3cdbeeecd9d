//! This module knows which fields of a request can be left out, and finds the one that a server's error is about.

use serde_json::Value;

/// Claude's cache markers have this name, wherever in the request they are.
pub const CACHE_MARKERS: &str = "cache_control";
/// This stands for the beta that sends Claude's progress notes apart from its reasoning.
pub const PROGRESS_NOTES: &str = "thinking.display=updates";

/// Each path is listed with the words by which an error names it. A field comes after those inside it.
const OPTIONAL: &[(&str, &[&str])] = &[
    ("stream_options", &["stream_options", "include_usage"]),
    ("prompt_cache_key", &["prompt_cache_key"]),
    ("reasoning_effort", &["reasoning_effort"]),
    ("reasoning.summary", &["reasoning.summary", "reasoning summaries"]),
    ("reasoning", &["reasoning"]),
    ("include", &["include"]),
    ("store", &["store"]),
    (PROGRESS_NOTES, &["display", "anthropic-beta"]),
    ("thinking.display", &["display"]),
    ("thinking", &["thinking", "adaptive thinking"]),
    ("output_config", &["output_config", "effort parameter"]),
    ("tool_choice", &["tool_choice"]),
    (CACHE_MARKERS, &["cache_control"]),
    ("tools.eager_input_streaming", &["eager_input_streaming"]),
    ("tools.strict", &["strict"]),
    ("messages.reasoning_content", &["reasoning_content"]),
    ("messages.reasoning_details", &["reasoning_details"]),
];

/// The optional field of `body` that an error names. `error` is in lower case.
pub fn named_in(error: &str, body: &Value) -> Option<&'static str> {
    let is_sent = |path: &str| match path {
        PROGRESS_NOTES => body["thinking"]["display"] == "updates",
        _ => remove(&mut body.clone(), path),
    };
    let named = OPTIONAL.iter().filter_map(|(path, words)| {
        let first = words.iter().filter_map(|word| position(error, word)).min()?;
        is_sent(path).then_some((first, *path))
    });
    let named: Vec<_> = named.collect();
    let holds_another = |path: &str| named.iter().any(|(_, other)| other.starts_with(&format!("{path}.")));
    // Some servers go on to quote the whole request, so the first field that is named is the one at fault.
    named.iter().filter(|(_, path)| !holds_another(path)).min_by_key(|(first, _)| *first).map(|(_, path)| *path)
}

/// Where `word` stands as a name. An everyday word counts only with punctuation that marks it as one.
fn position(error: &str, word: &str) -> Option<usize> {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    let is_everyday = word.chars().all(char::is_alphabetic);
    error.match_indices(word).map(|(at, _)| at).find(|at| {
        let (before, after) = (&error[..*at], &error[at + word.len()..]);
        let is_marked = before.ends_with(['"', '\'', '`', '.'])
            || before.ends_with(": ")
            || after.starts_with(':')
            || after.strip_prefix('.').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
        !before.ends_with(is_in_name) && !after.starts_with(is_in_name) && (is_marked || !is_everyday)
    })
}

/// Removes the field at a dotted path, from every item of the lists on the way. Returns whether there was one.
pub fn remove(value: &mut Value, path: &str) -> bool {
    if path == CACHE_MARKERS {
        let in_system = remove(value, "system.cache_control");
        return remove(value, "messages.content.cache_control") | in_system;
    }
    remove_nested(value, path)
}

fn remove_nested(value: &mut Value, path: &str) -> bool {
    match (value, path.split_once('.')) {
        (Value::Array(items), _) => items.iter_mut().fold(false, |found, item| remove_nested(item, path) | found),
        (Value::Object(fields), None) => fields.shift_remove(path).is_some(),
        (Value::Object(fields), Some((name, rest))) => {
            fields.get_mut(name).is_some_and(|inner| remove_nested(inner, rest))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_field_at_fault_is_found_and_everyday_words_name_none() {
        let body = json!({
            "stream_options": {}, "include": [], "store": false, "reasoning": { "summary": "auto" },
            "thinking": { "display": "summarized" }, "tools": [{}, { "strict": false }],
        });
        for (error, field) in [
            ("unrecognized request argument supplied: stream_options", Some("stream_options")),
            (r#"{"message":"verify your organization","param":"reasoning.summary"}"#, Some("reasoning.summary")),
            ("unsupported parameter: 'reasoning.effort'", Some("reasoning")),
            ("thinking.adaptive.display: extra inputs are not permitted", Some("thinking.display")),
            ("unknown field tools[1].strict", Some("tools.strict")),
            (r#"{"loc":["body","store"],"input":{"stream_options":{}}}"#, Some("store")),
            ("you must include a message, which we store.", None),
            ("prompt_cache_key is unknown", None),
        ] {
            assert_eq!(named_in(error, &body), field, "{error}");
        }
    }
}
