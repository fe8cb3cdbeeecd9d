//! This module loads skills. A skill is a folder with a `SKILL.md`, which the model reads only when it needs it.

use std::collections::BTreeMap;

use super::front_matter::{FrontMatterError, MarkdownFile};
use super::hooks::HookScope;
use super::sources::{MAX_DEPTH, SourceLoader, SourcePath, slug};
use crate::agent::ListEntry;
use crate::util::text;

const MAX_DESCRIPTION_CHARS: usize = 1024;

const USED_KEYS: [&str; 4] = ["argument-hint", "arguments", "user-invocable", "disable-model-invocation"];

/// A skill is a file of instructions for one kind of job. Only its name and description are held in memory.
pub struct Skill {
    pub name: String,
    pub description: String,
    pub argument_hint: String,
    pub file: SourcePath,
    /// Whether `/NAME` invokes it.
    pub for_user: bool,
    /// Whether the prompt lists it.
    for_model: bool,
}

/// Returns the skills in order of name. Of two with one name, the nearest folder wins, and the user's comes last.
pub fn load(sources: &mut SourceLoader) -> Vec<Skill> {
    let paths = sources.paths;
    let project = sources.project_folders().into_iter().rev().filter(|folder| folder.path != paths.home);
    let project = project.flat_map(|folder| [".steerline", ".agents", ".claude"].map(|name| folder.join(name)));
    let user = [".agents", ".claude", ".codex"].map(|name| paths.home.join(name));
    let user = std::iter::once(paths.config_dir.clone()).chain(user).map(SourcePath::user);

    let mut skills = BTreeMap::new();
    for folder in project.chain(user) {
        search(&folder.join("skills"), 0, sources, &mut skills);
    }
    skills.into_values().collect()
}

fn search(parent: &SourcePath, depth: usize, sources: &mut SourceLoader, skills: &mut BTreeMap<String, Skill>) {
    for folder in sources.entries(parent) {
        if let Some(file) = folder.find("SKILL.md") {
            let read = |text: &str| parse(text, &folder, &file).map(|skill| (skill, text.to_owned()));
            match sources.parse(&file, read) {
                Some((skill, _)) if skills.contains_key(&skill.name) => sources.shadowed(&skill.name, &file),
                Some((skill, text)) => {
                    let scope = HookScope::Skill { name: skill.name.clone(), file: file.path.clone() };
                    sources.admit("skill", &file, &text, &USED_KEYS, Some(scope));
                    skills.insert(skill.name.clone(), skill);
                }
                None => {}
            }
        } else if depth < MAX_DEPTH {
            search(&folder, depth + 1, sources, skills);
        }
    }
}

fn parse(text: &str, folder: &SourcePath, file: &SourcePath) -> Result<Skill, FrontMatterError> {
    let document = MarkdownFile::parse(text)?;
    let name = slug(&document.text("name").unwrap_or_else(|| folder.name()));
    let description = text::one_line(&document.description(), MAX_DESCRIPTION_CHARS);
    if name.is_empty() || description.is_empty() {
        return Err(FrontMatterError::Missing(if name.is_empty() { "name" } else { "description" }));
    }
    Ok(Skill {
        name,
        description,
        argument_hint: document.text("argument-hint").unwrap_or_default(),
        file: file.clone(),
        for_user: document.flag("user-invocable")?.unwrap_or(true),
        for_model: !document.flag("disable-model-invocation")?.unwrap_or(false),
    })
}

/// The skills that the model may be told of.
pub fn listed(skills: &[Skill]) -> Vec<ListEntry> {
    let entry = |skill: &Skill| ListEntry {
        label: format!("{} ({})", skill.name, skill.file.path.display()),
        description: skill.description.clone(),
    };
    skills.iter().filter(|skill| skill.for_model).map(entry).collect()
}
