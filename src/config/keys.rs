//! This module lists the keys that exist, by asking the settings' own types, and gives advice about an unknown key.

use serde::de::{self, DeserializeOwned, Visitor};
use serde_ignored::Path;

use super::settings::*;
use crate::util::text::nearest;

/// Returns each table with its keys. `*` stands for a name that the user chooses, or a place in a list.
pub fn tables() -> [(&'static [&'static str], &'static [&'static str]); 13] {
    [
        (&[], fields::<Config>()),
        (&["settings"], fields::<Settings>()),
        (&["survey"], fields::<SurveyConfig>()),
        (&["permissions"], fields::<PermissionsConfig>()),
        (&["sandbox"], fields::<SandboxConfig>()),
        (&["tasks"], fields::<TasksConfig>()),
        (&["providers", "*"], fields::<Provider>()),
        (&["models", "*"], fields::<ModelSettings>()),
        (&["prices", "*"], fields::<Price>()),
        (&["local"], fields::<LocalModelConfig>()),
        (&["hooks", "*", "*"], fields::<HookGroupConfig>()),
        (&["hooks", "*", "*", "hooks", "*"], fields::<HookConfig>()),
        (&["mcp", "*"], fields::<McpServerConfig>()),
    ]
}

/// Returns the keys and list positions that lead to a value.
pub fn segments(path: &Path) -> Vec<String> {
    match path {
        Path::Root => Vec::new(),
        Path::Seq { parent, index } => [segments(parent), vec![index.to_string()]].concat(),
        Path::Map { parent, key } => [segments(parent), vec![key.clone()]].concat(),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => segments(parent),
    }
}

pub fn describe_unknown(segments: &[String]) -> String {
    let advice = segments.split_last().and_then(|(key, table)| advise(table, key)).unwrap_or_default();
    format!("unknown key `{}` is ignored{advice}", segments.join("."))
}

fn advise(table: &[String], key: &str) -> Option<String> {
    let tables = tables();
    let right_table = tables.iter().find(|(_, keys)| keys.contains(&key)).map(|(right_table, _)| *right_table);
    let is_here = |pattern: &[&str]| {
        pattern.len() == table.len() && pattern.iter().zip(table).all(|(want, segment)| *want == "*" || want == segment)
    };
    let (_, sibling_keys) = tables.iter().find(|(pattern, _)| is_here(pattern))?;
    match (right_table, nearest(key, sibling_keys.iter().copied())) {
        (Some([]), _) => Some("; it belongs at the top, before any table".to_owned()),
        (Some([right_table]), _) => Some(format!("; it belongs under [{right_table}]")),
        (_, Some(near)) => Some(format!("; did you mean `{near}`?")),
        (Some([right_table, ..]), None) => Some(format!("; it belongs under [{right_table}.NAME]")),
        (None, None) => None,
    }
}

/// The names of a struct's fields, which serde tells only to a deserializer.
pub fn fields<T: DeserializeOwned>() -> &'static [&'static str] {
    struct FieldNameProbe<'a>(&'a mut &'static [&'static str]);

    impl<'de> de::Deserializer<'de> for FieldNameProbe<'_> {
        type Error = de::value::Error;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
            Err(de::Error::custom("only the names are wanted"))
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &'static str,
            fields: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, Self::Error> {
            *self.0 = fields;
            self.deserialize_any(visitor)
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    let mut fields = &[][..];
    let _ = T::deserialize(FieldNameProbe(&mut fields));
    fields
}
