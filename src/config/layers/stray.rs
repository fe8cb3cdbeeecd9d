//! Finds deny and ask rules under a misspelt or wrong heading. Ignoring them would allow what the user meant to forbid.

use toml::{Table, Value};

use crate::config::PermissionsConfig;
use crate::util::text::nearest;

/// Adds the file's stray rules to `permissions`, and returns the keys that they were under.
pub fn adopt_rules(text: &str, permissions: &mut PermissionsConfig) -> Vec<String> {
    let root: Table = text.parse().unwrap_or_default();
    let tables = root.iter().filter_map(|(name, value)| Some((format!("{name}."), value.as_table()?)));
    let mut adopted = Vec::new();
    for (heading, table) in tables.chain([(String::new(), &root)]) {
        for (key, rules) in table.iter().filter_map(|(key, value)| Some((key, value.as_array()?))) {
            let list = match nearest(&key.to_lowercase(), ["deny", "ask"]) {
                Some(right) if heading == "permissions." && right == key => continue,
                Some("deny") => &mut permissions.deny,
                Some(_) => &mut permissions.ask,
                None => continue,
            };
            let before = list.len();
            // Under a misspelt key, only what looks like a rule is taken for one.
            let is_rule = |text: &&str| ["deny", "ask"].contains(&key.as_str()) || text.contains('(');
            list.extend(rules.iter().filter_map(Value::as_str).filter(is_rule).map(Into::into));
            adopted.extend((list.len() > before).then(|| format!("{heading}{key}")));
        }
    }
    adopted
}
