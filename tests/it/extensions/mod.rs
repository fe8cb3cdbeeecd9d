//! Instructions, skills, commands, agents, hooks and MCP.

mod agents;
mod commands;
mod hooks;
mod install;
mod instructions;
mod mcp;
mod reference_server;
mod schemas;
pub mod server;
mod skills;
