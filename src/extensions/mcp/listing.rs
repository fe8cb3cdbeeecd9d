//! This module adapts a server's tools to what providers accept, since one bad name or schema fails a whole request.

use std::collections::HashSet;

use serde_json::Value;

use crate::session::conversation::Json;
use crate::util::json::JsonObject;
use crate::util::text;

const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 4 * 1024;
const HASH_DIGITS: usize = 8;
/// What a server's name keeps, however long the tool's is.
const MIN_SERVER_BYTES: usize = 24;

/// This is one tool as its server lists it, with a description and a schema that providers accept.
pub struct ListedTool {
    /// This is the name that the server knows the tool by.
    pub name: String,
    pub description: String,
    pub parameters: Json,
}

impl From<rmcp::model::Tool> for ListedTool {
    fn from(tool: rmcp::model::Tool) -> Self {
        let description = tool.description.as_deref().or(tool.title.as_deref()).unwrap_or(&tool.name);
        Self {
            name: tool.name.to_string(),
            description: text::head(description, MAX_DESCRIPTION_BYTES).to_owned(),
            parameters: Json(Value::Object(plain_object((*tool.input_schema).clone())).to_string()),
        }
    }
}

/// `mcp__SERVER__TOOL` in the letters that providers allow. One too long, or taken, ends in a hash of the real name.
pub fn wire_name(server: &str, tool: &str, taken: &HashSet<String>) -> String {
    let allowed = |name: &str| name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_");
    let (safe_server, safe_tool) = (allowed(server), allowed(tool));
    let name = format!("mcp__{safe_server}__{safe_tool}");
    if name.len() <= MAX_NAME_BYTES && !taken.contains(&name) {
        return name;
    }
    let room = MAX_NAME_BYTES - "mcp_____".len() - HASH_DIGITS;
    let safe_server = text::head(&safe_server, room.saturating_sub(safe_tool.len()).max(MIN_SERVER_BYTES));
    let safe_tool = text::head(&safe_tool, room - safe_server.len());
    let hash = blake3::hash(format!("{server}\0{tool}").as_bytes()).to_hex();
    format!("mcp__{safe_server}__{safe_tool}_{}", &hash[..HASH_DIGITS])
}

/// Providers want an object with properties at the top, and no alternatives there. The server still checks the call.
fn plain_object(mut schema: JsonObject) -> JsonObject {
    let mut properties = take_properties(&mut schema);
    for keyword in ["allOf", "anyOf", "oneOf"] {
        if let Some(Value::Array(mut branches)) = schema.shift_remove(keyword) {
            for (name, property) in branches.iter_mut().filter_map(Value::as_object_mut).flat_map(take_properties) {
                properties.entry(name).or_insert(property);
            }
        }
    }
    schema.insert("type".into(), "object".into());
    schema.insert("properties".into(), properties.into());
    schema
}

fn take_properties(schema: &mut JsonObject) -> JsonObject {
    if let Some(Value::Object(properties)) = schema.shift_remove("properties") { properties } else { JsonObject::new() }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_tool_gets_a_name_of_its_own_that_fits() {
        let (long, mut taken) = ("é".repeat(70), HashSet::new());
        let longer = format!("{long}x");
        for (server, tool) in [("s", "a.b"), ("s", "a_b"), ("s", &long), ("s", &longer), (&long, "t"), (&long, &long)] {
            let name = wire_name(server, tool, &taken);
            assert!(name.is_ascii() && name.len() <= MAX_NAME_BYTES, "{name}");
            assert!(taken.insert(name));
        }
        assert!(taken.contains("mcp__s__a_b"));
    }

    #[test]
    fn alternatives_at_the_top_become_plain_properties() {
        let schema = json!({"oneOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]});
        let plain = plain_object(serde_json::from_value(schema).unwrap());
        assert_eq!(Value::Object(plain), json!({"type": "object", "properties": {"a": {}, "b": {}}}));
    }
}
