//! This module loads what users add in files that other agents read too: instructions, skills, commands, agents,
//! hooks and MCP servers.

mod agents;
mod commands;
mod front_matter;
mod hooks;
mod instructions;
mod inventory;
mod mcp;
mod skills;
mod sources;
mod template;
mod tool_names;
mod unsupported;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::commands::CommandSet;
use self::hooks::HookSet;
pub use self::inventory::Inventory;
use self::mcp::{CommandsWithPrompts, McpServers};
use self::sources::{SourceLoader, SourceOwner};
use crate::agent::plugin::Plugins;
use crate::config::{Config, McpServerConfig, Paths};
use crate::util::text;
use crate::workspace::guard::trust::FrontMatterHooks;
use crate::workspace::process::Supervisor;

/// Reads every file, and returns a warning for each bad one. Blocks, and needs a runtime to start MCP servers in.
/// `built_in` names the slash commands that no file may replace, each with its slash.
pub fn load(
    paths: &Arc<Paths>,
    config: &Config,
    project_trusted: bool,
    supervisor: &Supervisor,
    built_in: &[String],
) -> (Plugins, Vec<String>) {
    let (mut plugins, servers, mut sources) = read(paths, config, project_trusted, built_in);
    sources.warnings.extend(sources.inventory.notice(paths));
    if !servers.is_empty() {
        let servers = Arc::new(McpServers::start(servers, paths, supervisor));
        plugins.commands = Some(Arc::new(CommandsWithPrompts { files: plugins.commands, servers: servers.clone() }));
        plugins.tools = Some(servers);
    }
    (plugins, sources.warnings)
}

/// Reads what [`load`] reads, and says what it found. It starts nothing. Blocks.
pub fn inspect(
    paths: &Arc<Paths>,
    config: &Config,
    project_trusted: bool,
    built_in: &[String],
) -> (Inventory, Vec<String>) {
    let (_, _, sources) = read(paths, config, project_trusted, built_in);
    (sources.inventory, sources.warnings)
}

/// Returns the hooks that the project's agents and skills would add if it were trusted. Blocks.
pub fn front_matter_hooks(paths: &Paths) -> Vec<FrontMatterHooks> {
    let mut sources = SourceLoader::new(paths, true);
    skills::load(&mut sources);
    agents::load(&mut sources);
    let of_project = sources.declared_hooks.iter().filter(|declared| declared.file.owner == SourceOwner::Project);
    Vec::from_iter(of_project.map(|declared| FrontMatterHooks {
        file: sources.label(&declared.file),
        hooks: declared.hooks.clone(),
        scripts: declared.hash_of_scripts(),
    }))
}

fn read<'a>(
    paths: &'a Arc<Paths>,
    config: &Config,
    project_trusted: bool,
    built_in: &[String],
) -> (Plugins, BTreeMap<String, McpServerConfig>, SourceLoader<'a>) {
    let mut sources = SourceLoader::new(paths, project_trusted);
    let instructions = instructions::load(&mut sources);
    let skills = skills::load(&mut sources);
    let mut commands = CommandSet::load(paths, built_in, &mut sources);
    let agents = agents::load(&mut sources);
    let hooks = HookSet::load(config, &mut sources);
    let servers = mcp::load(config, &mut sources);
    unsupported::find(&mut sources);

    let counts = [
        (skills.len(), "skill"),
        (commands.count(), "command"),
        (agents.len(), "agent"),
        (hooks.count(), "hook"),
        (servers.len(), "MCP server"),
    ];
    let counts = counts.into_iter().filter(|(number, _)| *number > 0).map(|(number, noun)| text::count(number, noun));
    let listed_skills = skills::listed(&skills);
    commands.add_skills(skills, built_in, &mut sources);

    let plugins = Plugins {
        instructions: instructions.text.trim().to_owned(),
        skills: listed_skills,
        loaded: instructions.labels.into_iter().chain(counts).collect(),
        agents,
        commands: (commands.count() > 0).then(|| Arc::new(commands) as _),
        tools: None,
        path_instructions: Some(Arc::new(instructions.by_path)),
        hooks: (hooks.count() > 0).then(|| Arc::new(hooks) as _),
    };
    (plugins, servers, sources)
}
