//! Which keys exist, asked of the settings' own types, and what to say about one that doesn't.

use serde::de::{self, DeserializeOwned, Visitor};
use serde_ignored::Path;

use super::settings::*;
use crate::text::nearest;

/// Each table and its keys. `*` stands for a name that the user chooses, or a place in a list.
pub fn tables() -> [(&'static [&'static str], &'static [&'static str]); 12] {
    [
        (&[], fields::<Config>()),
        (&["settings"], fields::<Settings>()),
        (&["survey"], fields::<Survey>()),
        (&["permissions"], fields::<Permissions>()),
        (&["sandbox"], fields::<Sandbox>()),
        (&["tasks"], fields::<Tasks>()),
        (&["providers", "*"], fields::<Provider>()),
        (&["prices", "*"], fields::<Price>()),
        (&["local"], fields::<Local>()),
        (&["hooks", "*", "*"], fields::<HookGroup>()),
        (&["hooks", "*", "*", "hooks", "*"], fields::<Hook>()),
        (&["mcp", "*"], fields::<McpServer>()),
    ]
}

/// The keys and list positions that lead to a value.
pub fn steps(path: &Path) -> Vec<String> {
    match path {
        Path::Root => Vec::new(),
        Path::Seq { parent, index } => [steps(parent), vec![index.to_string()]].concat(),
        Path::Map { parent, key } => [steps(parent), vec![key.clone()]].concat(),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => steps(parent),
    }
}

pub fn describe_unknown(steps: &[String]) -> String {
    let advice = steps.split_last().and_then(|(key, table)| advise(table, key)).unwrap_or_default();
    format!("unknown key `{}` is ignored{advice}", steps.join("."))
}

fn advise(table: &[String], key: &str) -> Option<String> {
    let tables = tables();
    let home = tables.iter().find(|(_, keys)| keys.contains(&key)).map(|(home, _)| *home);
    let is_here = |pattern: &[&str]| {
        pattern.len() == table.len() && pattern.iter().zip(table).all(|(want, step)| *want == "*" || want == step)
    };
    let (_, neighbours) = tables.iter().find(|(pattern, _)| is_here(pattern))?;
    match (home, nearest(key, neighbours.iter().copied())) {
        (Some([]), _) => Some("; it belongs at the top, before any table".to_owned()),
        (Some([home]), _) => Some(format!("; it belongs under [{home}]")),
        (_, Some(near)) => Some(format!("; did you mean `{near}`?")),
        (Some([home, ..]), None) => Some(format!("; it belongs under [{home}.NAME]")),
        (None, None) => None,
    }
}

/// The names of a struct's fields, which serde tells only to a deserializer.
pub fn fields<T: DeserializeOwned>() -> &'static [&'static str] {
    struct Probe<'a>(&'a mut &'static [&'static str]);

    impl<'de> de::Deserializer<'de> for Probe<'_> {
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
    let _ = T::deserialize(Probe(&mut fields));
    fields
}
