//! This module reads JSON settings as people write them, with comments, trailing commas and keys in any case.

use jsonc_parser::{ParseOptions, ast};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// This is a JSON object whose values have not been checked yet.
pub type JsonObject = Map<String, Value>;

/// The parser's other extensions stay off, because the other agents that share these files would reject them.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Reads a whole file. An empty one sets nothing, and a syntax error names its line.
pub fn parse<T: DeserializeOwned>(text: &str) -> anyhow::Result<T> {
    Ok(fields(object(text)?.into())?)
}

/// Reads a whole file, with its keys as they are written.
pub fn object(text: &str) -> anyhow::Result<JsonObject> {
    let object: Option<JsonObject> = jsonc_parser::parse_to_serde_value(text, &SYNTAX)
        .map_err(|error| anyhow::anyhow!("{error}{}", crate::util::text::lookalike_note(text, error.line_display())))?;
    Ok(object.unwrap_or_default())
}

/// Returns a warning for each list or object of the file `label` that is lost because its key is given again.
pub fn repeated_keys(text: &str, label: &str) -> Vec<String> {
    let root = jsonc_parser::parse_to_ast(text, &Default::default(), &SYNTAX).ok().and_then(|parsed| parsed.value);
    let (mut unvisited, mut warnings) = (Vec::from_iter(root.as_ref()), Vec::new());
    while let Some(value) = unvisited.pop() {
        match value {
            ast::Value::Array(array) => unvisited.extend(&array.elements),
            ast::Value::Object(object) => {
                let mut later = std::collections::HashSet::new();
                for ast::ObjectProp { name, value } in object.properties.iter().rev() {
                    // People repeat a key such as "//" for their comments, so a lost string is not worth a warning.
                    if later.insert(name.as_str()) {
                        unvisited.push(value);
                    } else if matches!(value, ast::Value::Array(_) | ast::Value::Object(_)) {
                        let key = crate::util::text::one_line(name.as_str(), 60);
                        warnings.push(format!("`{key}` is given twice in {label}, and only the last one counts."));
                    }
                }
            }
            _ => {}
        }
    }
    warnings
}

/// Reads an object into a struct whose keys are in lower case. `null` is the same as unset.
pub fn fields<T: DeserializeOwned>(value: Value) -> serde_json::Result<T> {
    let members = serde_json::from_value::<JsonObject>(value)?.into_iter().filter(|(_, value)| !value.is_null());
    serde_json::from_value(members.map(|(key, value)| (key.trim().to_ascii_lowercase(), value)).collect())
}

/// A value that should have been a list. One item may stand alone.
pub fn list(value: Value) -> Vec<Value> {
    match value {
        Value::Array(items) => items,
        Value::Null => Vec::new(),
        one => vec![one],
    }
}

/// A value that should have been a string, such as a port in a list of arguments.
pub fn text(value: Value) -> String {
    if let Value::String(text) = value { text } else { value.to_string() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn comments_and_commas_go_but_strings_stay_whole() {
        let text = "// top\n{\"A_b\": [\"http://x/*y*/\", \"\\\",]\", /* é\n */ ], \"c\": null, // end\n}";
        assert_eq!(parse::<Value>(text).unwrap(), json!({"a_b": ["http://x/*y*/", "\",]"]}));
        assert_eq!(parse::<Value>(" // nothing\n").unwrap(), json!({}));
        for broken in ["/*\n*/ {\n\"a\" 1}", "{\n\"a\": 1\n\"b\": 2}", "\n\n[]"] {
            let error = parse::<Value>(broken).unwrap_err().to_string();
            assert!(error.contains("line 3") || error.contains("Expected comma on line 2"), "{error}");
        }
    }
}
