//! This module loads slash commands from Markdown files, and lets skills be invoked by name.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use super::front_matter::{FrontMatterError, MarkdownFile};
use super::skills::Skill;
use super::sources::{SourceLoader, SourcePath, slug};
use super::template::Template;
use crate::agent::plugin::CustomCommands;
use crate::config::Paths;
use crate::protocol::CustomCommand;
use crate::util::text;

const MAX_DESCRIPTION_CHARS: usize = 100;
/// Other agents run a file's inline commands themselves. We leave them to the model, so that the rules and the
/// sandbox apply to them.
const SHELL_NOTE: &str = "Where this message has !`COMMAND`, run that command first and use its output there.";

/// The model never invokes a command, so the last of these always holds.
const USED_KEYS: [&str; 3] = ["argument-hint", "arguments", "disable-model-invocation"];

/// This is the set of custom slash commands, with the skills that the user can invoke.
pub struct CommandSet {
    paths: Arc<Paths>,
    by_name: BTreeMap<String, CommandEntry>,
}

struct CommandEntry {
    listed: CustomCommand,
    prompt: CommandPrompt,
}

enum CommandPrompt {
    /// Held from start-up, since that is the text which the user trusted.
    Command(Template),
    /// Read when it is invoked.
    Skill(SourcePath),
}

impl CommandSet {
    pub fn load(paths: &Arc<Paths>, built_in: &[String], sources: &mut SourceLoader) -> Self {
        let mut by_name = BTreeMap::new();
        for (mut sub_folders, file) in sources.markdown_files("commands") {
            sub_folders.push(file.stem());
            let name = slug(&sub_folders.join(":"));
            if is_among(&name, built_in) {
                sources.skip(&file, format!("/{name} is a built-in command. Give the file another name"));
            } else if name != "readme"
                && let Some((entry, text)) =
                    sources.parse(&file, |text| parse(&name, text).map(|it| (it, text.to_owned())))
            {
                match by_name.entry(name) {
                    Entry::Occupied(earlier) => sources.shadowed(earlier.key(), &file),
                    Entry::Vacant(free) => {
                        sources.admit("command", &file, &text, &USED_KEYS, None);
                        free.insert(entry);
                    }
                }
            }
        }
        Self { paths: paths.clone(), by_name }
    }

    pub fn count(&self) -> usize {
        self.by_name.len()
    }

    /// Where a command and a skill share a name, the command wins.
    pub fn add_skills(&mut self, skills: Vec<Skill>, built_in: &[String], sources: &mut SourceLoader) {
        for skill in skills.into_iter().filter(|skill| skill.for_user) {
            if is_among(&skill.name, built_in) {
                let (name, file) = (skill.name, sources.label(&skill.file));
                sources.warnings.push(format!("/{name} is a built-in command, so it does not invoke {file}"));
                continue;
            }
            let listed = listing(&skill.name, skill.argument_hint, &skill.description);
            self.by_name.entry(skill.name).or_insert(CommandEntry { listed, prompt: CommandPrompt::Skill(skill.file) });
        }
    }

    fn invoke_skill(&self, name: &str, file: &SourcePath, arguments: &str) -> anyhow::Result<String> {
        let text = file.read(&self.paths)?;
        let folder = file.path.parent().unwrap_or(&file.path).display().to_string();
        let text = text.replace("${CLAUDE_SKILL_DIR}", &folder);
        let body = prompt_from(&Template::skill(&MarkdownFile::parse(&text)?), arguments);
        Ok(format!("Follow the skill {name}. Paths in it start from {folder}.\n\n{body}"))
    }
}

impl CustomCommands for CommandSet {
    fn list(&self) -> Vec<CustomCommand> {
        self.by_name.values().map(|entry| entry.listed.clone()).collect()
    }

    fn expand(&self, line: &str) -> Option<Result<String, String>> {
        let line = line.trim().strip_prefix('/')?;
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let CommandEntry { listed, prompt } = self.by_name.get(&name.to_lowercase())?;
        Some(match prompt {
            CommandPrompt::Command(template) => Ok(prompt_from(template, arguments.trim())),
            CommandPrompt::Skill(file) => self
                .invoke_skill(&listed.name, file, arguments.trim())
                .map_err(|cause| format!("Could not read {}: {cause}", file.path.display())),
        })
    }
}

fn is_among(name: &str, commands: &[String]) -> bool {
    commands.iter().any(|command| command.strip_prefix('/') == Some(name))
}

fn parse(name: &str, text: &str) -> Result<CommandEntry, FrontMatterError> {
    let document = MarkdownFile::parse(text)?;
    if name.is_empty() || document.body.is_empty() {
        return Err(FrontMatterError::Missing(if name.is_empty() { "name" } else { "prompt" }));
    }
    let listed = listing(name, document.text("argument-hint").unwrap_or_default(), &document.description());
    Ok(CommandEntry { listed, prompt: CommandPrompt::Command(Template::command(&document)) })
}

fn prompt_from(template: &Template, arguments: &str) -> String {
    let prompt = template.fill(arguments);
    if template.wants_command_output() { format!("{prompt}\n\n{SHELL_NOTE}") } else { prompt }
}

fn listing(name: &str, argument_hint: String, description: &str) -> CustomCommand {
    CustomCommand { name: name.into(), argument_hint, description: text::one_line(description, MAX_DESCRIPTION_CHARS) }
}
