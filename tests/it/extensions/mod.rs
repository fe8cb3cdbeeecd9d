//! Instructions, skills, commands, agents, hooks and MCP.
