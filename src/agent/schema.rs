//! Mends the JSON Schema of an outside tool. A provider refuses the whole request for one schema that it dislikes.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

use crate::session::conversation::Json;

const MAX_NAME_BYTES: usize = 64;
/// Writing out references can make a schema grow exponentially.
const MAX_SUBSCHEMAS: usize = 5000;
const MAX_DEPTH: usize = 40;
const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];

/// Maps the property names that the model was given back to those that the tool knows.
#[derive(Default)]
pub(super) struct RenamedProperties(HashMap<String, String>);

/// Returns a schema that providers accept, or the reason why there is none. The tool still checks its own arguments,
/// so a constraint that can't be kept is left out.
pub(super) fn mend(schema: &Json) -> Result<(Json, RenamedProperties), &'static str> {
    let root: Value = serde_json::from_str(&schema.0).map_err(|_| "its schema can't be read")?;
    let mut mender = SchemaMender { root: &root, open: vec!["#".into()], visited: 0, renamed: HashMap::new() };
    let mut mended = mender.subschema(&root, 0)?;
    // The top has to be a plain object.
    mended
        .retain(|keyword, _| !["anyOf", "oneOf", "allOf", "not", "enum", "const", "items"].contains(&keyword.as_str()));
    mended.insert("type".into(), "object".into());
    mended.entry("properties").or_insert(json!({}));
    Ok((Json(Value::Object(mended).to_string()), RenamedProperties(mender.renamed)))
}

struct SchemaMender<'a> {
    root: &'a Value,
    /// The references that are being written out, so that a cycle is noticed.
    open: Vec<String>,
    visited: usize,
    renamed: HashMap<String, String>,
}

type Mended<T = Map<String, Value>> = Result<T, &'static str>;

impl SchemaMender<'_> {
    fn subschema(&mut self, schema: &Value, depth: usize) -> Mended {
        self.visited += 1;
        if self.visited > MAX_SUBSCHEMAS || depth > MAX_DEPTH {
            return Err("its schema is too large");
        }
        let Value::Object(schema) = schema else { return Ok(Map::new()) };
        let mut mended = match schema.get("$ref").and_then(Value::as_str) {
            Some(reference) => self.write_out(reference, depth)?,
            None => Map::new(),
        };
        for (keyword, value) in schema {
            match (self.keyword(keyword, value, depth + 1)?, mended.get_mut(keyword)) {
                (Some(Value::Object(more)), Some(Value::Object(known))) if keyword == "properties" => {
                    known.extend(more)
                }
                (Some(value), _) => drop(mended.insert(keyword.clone(), value)),
                (None, _) => {}
            }
        }
        let types = mended.get("type");
        if types
            .is_some_and(|types| types == "array" || types.as_array().is_some_and(|all| all.contains(&json!("array"))))
        {
            mended.entry("items").or_insert(json!({}));
        }
        if let Some(known) = mended.get("properties").and_then(Value::as_object) {
            let known: HashSet<_> = known.keys().cloned().collect();
            if let Some(Value::Array(required)) = mended.get_mut("required") {
                required.retain(|name| name.as_str().is_some_and(|name| known.contains(name)));
            }
        }
        Ok(mended)
    }

    /// The schema that a reference points to. One that is elsewhere, or that contains itself, keeps only its type.
    fn write_out(&mut self, reference: &str, depth: usize) -> Mended {
        let Some(target) = reference.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer)) else {
            return Ok(Map::new());
        };
        if self.open.iter().any(|open| open == reference) {
            return self.subschema(&json!({ "type": target["type"] }), depth);
        }
        self.open.push(reference.into());
        let mended = self.subschema(target, depth + 1);
        self.open.pop();
        mended
    }

    /// The keyword's mended value, or `None` to leave it out.
    fn keyword(&mut self, keyword: &str, value: &Value, depth: usize) -> Mended<Option<Value>> {
        let is_type = |name: &Value| name.as_str().is_some_and(|name| TYPES.contains(&name));
        Ok(match (keyword, value) {
            ("$ref" | "$defs" | "definitions" | "$id" | "$schema", _) => None,
            ("properties" | "patternProperties" | "dependentSchemas", Value::Object(members)) => {
                let mut mended = Map::new();
                for (name, member) in members {
                    let name = if keyword == "patternProperties" { name.clone() } else { self.property_name(name) };
                    mended.insert(name, self.subschema(member, depth)?.into());
                }
                Some(mended.into())
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems" | "items", Value::Array(branches)) if !branches.is_empty() => {
                let mended = branches.iter().map(|branch| self.subschema(branch, depth).map(Value::Object));
                let mended = Value::Array(mended.collect::<Mended<_>>()?);
                // A list under `items` is the tuple of older drafts.
                Some(if keyword == "items" { json!({ "anyOf": mended }) } else { mended })
            }
            ("items", _)
            | (
                "additionalProperties"
                | "additionalItems"
                | "unevaluatedProperties"
                | "propertyNames"
                | "contains"
                | "not"
                | "if"
                | "then"
                | "else",
                Value::Object(_),
            ) => Some(self.subschema(value, depth)?.into()),
            ("required", Value::Array(names)) => {
                Some(names.iter().filter_map(Value::as_str).map(|name| self.property_name(name)).collect())
            }
            ("type", Value::Array(names)) => (!names.is_empty() && names.iter().all(is_type)).then(|| value.clone()),
            ("type", name) => is_type(name).then(|| name.clone()),
            ("properties" | "anyOf" | "oneOf" | "allOf" | "prefixItems" | "required", _)
            | ("exclusiveMinimum" | "exclusiveMaximum", Value::Bool(_))
            | ("description" | "title" | "enum", Value::Null) => None,
            _ => Some(value.clone()),
        })
    }

    /// A name that providers refuse gets a hash of itself, so that it can't be mistaken for any other key of a call.
    fn property_name(&mut self, name: &str) -> String {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
        if (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(is_allowed) {
            return name.into();
        }
        let hash = &blake3::hash(name.as_bytes()).to_hex()[..4];
        let readable = name.chars().map(|c| if is_allowed(c) { c } else { '_' }).take(MAX_NAME_BYTES - hash.len() - 1);
        let new_name = format!("{}_{hash}", readable.collect::<String>().trim_matches('_'));
        self.renamed.insert(new_name.clone(), name.into());
        new_name
    }
}

impl RenamedProperties {
    /// A call's arguments under the tool's own names. `None` if nothing needs to change.
    pub fn restore(&self, arguments: &str) -> Option<String> {
        if self.0.is_empty() {
            return None;
        }
        Some(self.restore_in(serde_json::from_str(arguments).ok()?).to_string())
    }

    fn restore_in(&self, value: Value) -> Value {
        match value {
            Value::Array(items) => items.into_iter().map(|item| self.restore_in(item)).collect(),
            Value::Object(members) => {
                let own_name = |name: String| self.0.get(&name).cloned().unwrap_or(name);
                members.into_iter().map(|(name, member)| (own_name(name), self.restore_in(member))).collect()
            }
            other => other,
        }
    }
}
