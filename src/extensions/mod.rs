//! This module loads what users add in files that other agents read too: instructions, skills, commands, agents,
//! hooks and MCP servers.

mod agents;
mod commands;
mod front_matter;
mod hooks;
mod instructions;
mod json;
mod mcp;
mod skills;
mod sources;
mod template;
mod tool_names;

use std::sync::Arc;

use self::commands::CommandSet;
use self::hooks::HookSet;
use self::mcp::McpServers;
use self::sources::SourceLoader;
use crate::agent::plugin::Plugins;
use crate::config::{Config, Paths};
use crate::util::text;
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
    let mut sources = SourceLoader::new(paths, project_trusted);
    let instructions = instructions::load(&mut sources);
    let skills = skills::load(&mut sources);
    let mut commands = CommandSet::load(paths, built_in, &mut sources);
    let agents = agents::load(&mut sources);
    let hooks = HookSet::load(config, &mut sources);
    let servers = McpServers::start(paths, config, supervisor, &mut sources);

    let counts = [
        (skills.len(), "skill"),
        (commands.count(), "command"),
        (agents.len(), "agent"),
        (hooks.count(), "hook"),
        (servers.count(), "MCP server"),
    ];
    let counts = counts.into_iter().filter(|(number, _)| *number > 0).map(|(number, noun)| text::count(number, noun));
    let prompt = [instructions.text, skills::prompt(&skills, &mut sources.warnings)].join("\n\n");
    commands.add_skills(skills, built_in, &mut sources);

    let plugins = Plugins {
        instructions: prompt.trim().to_owned(),
        loaded: instructions.labels.into_iter().chain(counts).collect(),
        agents,
        commands: (commands.count() > 0).then(|| Arc::new(commands) as _),
        tools: (servers.count() > 0).then(|| Arc::new(servers) as _),
        hooks: (hooks.count() > 0).then(|| Arc::new(hooks) as _),
    };
    (plugins, sources.warnings)
}
