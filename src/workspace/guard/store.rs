//! What the user has decided about a project. It is kept in the data folder, where no repository can write.

use std::io::{self, Write};
use std::path::PathBuf;

use super::GuardError;
use super::rules::Rule;
use crate::config::Paths;
use crate::util::disk;
use crate::workspace::places::Places;

const RULES_FILE: &str = "allow";
const RULES_LIMIT: u64 = 1024 * 1024;

pub fn project_file(paths: &Paths, name: &str) -> PathBuf {
    let hash = blake3::hash(paths.workspace.as_os_str().as_encoded_bytes()).to_hex();
    let label = paths.workspace.file_name().unwrap_or_default().to_string_lossy();
    paths.data.join("projects").join(format!("{}-{}", crate::util::text::head(&label, 40), &hash[..32])).join(name)
}

/// The rules that "always" has added: one a line, with `#` for comments.
pub fn load_rules(places: &Places) -> Result<Vec<Rule>, GuardError> {
    let file = project_file(&places.paths, RULES_FILE);
    let text = match disk::read_text(&file, RULES_LIMIT) {
        Ok(text) => text,
        Err(source) if file.exists() => return Err(GuardError::Unreadable { file, source }),
        Err(_) => return Ok(Vec::new()),
    };
    let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    lines
        .map(|(line, number)| Ok(Rule::parse_answered(line, &format!("{}:{number}", file.display()), places)?))
        .collect()
}

/// Appends, so that two sessions in one project lose none of each other's rules.
pub fn save_rules(paths: &Paths, rules: &[Rule]) -> io::Result<()> {
    let file = project_file(paths, RULES_FILE);
    file.parent().map(disk::create_private_dir).transpose()?;
    let unfinished = disk::read_text(&file, RULES_LIMIT).is_ok_and(|text| !text.is_empty() && !text.ends_with('\n'));
    let lines: String = rules.iter().map(|rule| format!("{rule}\n")).collect();
    disk::private_file()
        .append(true)
        .open(file)?
        .write_all(format!("{}{lines}", if unfinished { "\n" } else { "" }).as_bytes())
}
