//! What users bring: instructions, skills, commands, agents, hooks and MCP servers.
