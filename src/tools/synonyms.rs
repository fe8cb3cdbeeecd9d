//! Other names that models give our tools' arguments. They are replaced before anything looks at a call,
//! so that the screen, the hooks and the tool all see the same one.

use serde_json::{Map, Value};

/// The tools, the argument, and its synonyms.
const SYNONYMS: &[(&[&str], &str, &[&str])] = &[
    (&["read", "write", "edit", "grep"], "path", &["file_path", "filePath", "file", "filename"]),
    (&["grep", "glob"], "path", &["directory", "dir", "folder"]),
    (&["read"], "offset", &["start_line"]),
    (&["write"], "content", &["contents", "text", "file_text"]),
    (&["edit"], "old_string", &["old_str", "old_text", "oldString", "oldText", "old"]),
    (&["edit"], "new_string", &["new_str", "new_text", "newString", "newText", "new"]),
    (&["edit"], "replace_all", &["replaceAll"]),
    (&["grep"], "pattern", &["query", "regex", "search", "text"]),
    (&["grep"], "glob", &["include", "file_pattern"]),
    (&["grep"], "ignore_case", &["ignoreCase", "case_insensitive", "-i"]),
    (&["glob"], "pattern", &["glob", "query", "name", "file_pattern"]),
    (&["bash"], "command", &["cmd"]),
    (&["bash"], "background", &["run_in_background"]),
];

/// The arguments under their proper names. Text that is no JSON object is left for the tool to refuse.
pub fn standardize(tool: &str, arguments: &str) -> String {
    let mut rows = SYNONYMS.iter().filter(|(tools, ..)| tools.contains(&tool)).peekable();
    let object = rows.peek().and_then(|_| serde_json::from_str::<Map<String, Value>>(arguments).ok());
    let Some(mut object) = object else { return arguments.to_owned() };
    for (_, proper, synonyms) in rows {
        for synonym in *synonyms {
            if let Some(value) = object.shift_remove(*synonym) {
                object.entry(*proper).or_insert(value);
            }
        }
    }
    Value::Object(object).to_string()
}
