//! This module changes one key of the user's config file. It splices the new text in, so every other byte stays.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};

use toml_edit::{Document, Item, Key, Table, TomlError, Value};

use super::{ConfigError, FileLine, MAX_FILE_BYTES};
use crate::util::disk;

const BOM: &str = "\u{feff}";
const MAX_LINKS: usize = 40;

/// Sets `key`, such as `["settings", "bell"]`. A file that does not parse is left alone. Blocks.
pub fn save(file: &Path, key: &[&str], value: impl Into<Value>) -> Result<(), ConfigError> {
    let unwritable = |cause| ConfigError::Unwritable { path: file.to_owned(), cause };
    let target = follow_links(file);
    let folder = target.parent().unwrap_or(Path::new("."));
    disk::create_private_dir(folder).map_err(unwritable)?;
    // Keeps two sessions that save at once from losing one of the changes, where the file system has locks.
    let _lock = File::open(folder).and_then(|folder| folder.lock().map(|()| folder));

    let old = match disk::read_limited(&target, MAX_FILE_BYTES) {
        Ok(bytes) => String::from_utf8(bytes).map_err(|_| unwritable(io::Error::other("it is not UTF-8 text")))?,
        Err(cause) if cause.kind() == ErrorKind::NotFound => String::new(),
        Err(cause) => return Err(ConfigError::Unreadable { path: file.to_owned(), cause }),
    };
    let (bom, text) = old.split_at(if old.starts_with(BOM) { BOM.len() } else { 0 });
    let new = with_key(text, key, &value.into())
        .map_err(|error| ConfigError::invalid(FileLine::new(file, text, error.span()), error.message()))?;
    replace(&target, [bom, &new].concat().as_bytes()).map_err(unwritable)
}

/// Unlike `canonicalize`, this also finds a target that does not exist yet.
fn follow_links(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(MAX_LINKS).last().unwrap_or_default()
}

fn with_key(text: &str, key: &[&str], value: &Value) -> Result<String, TomlError> {
    let (range, insertion) = splice(text, Document::parse(text)?.as_item(), key, value);
    let new = [&text[..range.start], &insertion, &text[range.end..]].concat();
    // Fails where the file uses the key's table for something else, as in `settings = 1`.
    Document::parse(&new)?;
    Ok(new)
}

/// The bytes to replace, and what with.
fn splice(text: &str, root: &Item, key: &[&str], value: &Value) -> (Range<usize>, String) {
    let found: Vec<_> = key.iter().scan(root, |item, segment| item.get(segment).inspect(|next| *item = next)).collect();
    if let Some(span) = found.get(key.len().saturating_sub(1)).and_then(|item| item.as_value()?.span()) {
        return (span, value.to_string());
    }
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let pair = |key: &[&str]| format!("{} = {value}", dotted(key));
    let (tables, name) = key.split_at(key.len().saturating_sub(1));

    // The innermost table that is written out, with braces or a header, takes the rest of the key.
    let mut parent = (0, root);
    for (depth, item) in (1..).zip(found.iter().take(tables.len())) {
        match item {
            Item::Table(table) if table.is_implicit() || table.is_dotted() => {}
            Item::Value(Value::InlineTable(table)) if table.is_dotted() => {}
            _ => parent = (depth, item),
        }
    }
    let spelt_with_dots = found.last().and_then(|item| item.as_table()).is_some_and(Table::is_dotted);
    match parent {
        (depth, Item::Value(Value::InlineTable(table))) => {
            let inside = table.span().map_or(0, |span| span.start + 1);
            (inside..inside, format!(" {}{}", pair(&key[depth..]), if table.is_empty() { " " } else { "," }))
        }
        (depth, Item::Table(table)) if depth == tables.len() || spelt_with_dots => {
            let values = table.get_values().into_iter().filter_map(|(_, value)| value.span());
            let header = table.span().filter(|_| depth > 0);
            let line = pair(&key[depth..]);
            let Some(last) = values.chain(header).map(|span| span.end).max() else { return (0..0, line + newline) };
            let end = text[last..].find(['\r', '\n']).map_or(text.len(), |at| last + at);
            (end..end, format!("{newline}{line}"))
        }
        _ => {
            let gap =
                newline.repeat(usize::from(!text.is_empty()) + usize::from(!text.is_empty() && !text.ends_with('\n')));
            (text.len()..text.len(), format!("{gap}[{}]{newline}{}{newline}", dotted(tables), pair(name)))
        }
    }
}

fn dotted(key: &[&str]) -> String {
    key.iter().map(|segment| Key::new(*segment).to_string()).collect::<Vec<_>>().join(".")
}

fn replace(target: &Path, bytes: &[u8]) -> io::Result<()> {
    match target.metadata() {
        Err(_) => disk::write_private(target, bytes),
        Ok(old) if old.permissions().readonly() => Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only")),
        Ok(_) => disk::replace(target, bytes, None),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

    use super::*;

    const BELL: &[&str] = &["settings", "bell"];

    #[test]
    fn only_the_one_key_changes_however_the_file_is_laid_out() {
        for (old, new) in [
            ("", "[settings]\nbell = false\n"),
            ("# mine", "# mine\n\n[settings]\nbell = false\n"),
            ("[settings]\r\n  bell=true # loud\n", "[settings]\r\n  bell=false # loud\n"),
            ("[settings] # a\r\n\r\n[tasks]\r\n", "[settings] # a\r\nbell = false\r\n\r\n[tasks]\r\n"),
            ("[settings]\na = [\n1,\n] # b\n# c\n", "[settings]\na = [\n1,\n] # b\nbell = false\n# c\n"),
            ("settings.a = 1\nb = 2\n[c]\n", "settings.a = 1\nb = 2\nsettings.bell = false\n[c]\n"),
            ("settings = { a = 1 }", "settings = { bell = false, a = 1 }"),
            ("settings = {}", "settings = { bell = false }"),
            ("settings = { bell = true }", "settings = { bell = false }"),
            ("[settings.a]\n", "[settings.a]\n\n[settings]\nbell = false\n"),
        ] {
            assert_eq!(with_key(old, BELL, &false.into()).unwrap(), new);
        }
        assert_eq!(with_key("[a]\nb = 1\n", &["model"], &"x/y".into()).unwrap(), "model = \"x/y\"\n[a]\nb = 1\n");
        assert!(with_key("settings = 1\n", BELL, &false.into()).is_err());
    }

    #[test]
    fn the_link_the_mode_and_the_bom_survive() {
        let folder = tempfile::tempdir().unwrap();
        let (link, real) = (folder.path().join("link"), folder.path().join("real"));
        symlink("real", &link).unwrap();
        save(&link, BELL, true).unwrap();
        assert_eq!(real.metadata().unwrap().mode() & 0o777, 0o600);

        fs::write(&real, "\u{feff}[settings]\r\nbell = true\r\n").unwrap();
        fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
        save(&link, BELL, false).unwrap();
        assert!(link.is_symlink());
        assert_eq!(real.metadata().unwrap().mode() & 0o777, 0o640);
        assert_eq!(fs::read_to_string(&real).unwrap(), "\u{feff}[settings]\r\nbell = false\r\n");
    }

    #[test]
    fn saves_made_at_once_all_land() {
        let folder = tempfile::tempdir().unwrap();
        let file = &folder.path().join("config.toml");
        std::thread::scope(|scope| {
            for key in ["a", "b", "c", "d"] {
                scope.spawn(move || save(file, &["settings", key], 1).unwrap());
            }
        });
        assert_eq!(fs::read_to_string(file).unwrap().matches(" = 1").count(), 4);
    }
}
