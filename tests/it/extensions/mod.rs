//! Instructions, skills, commands, agents, hooks and MCP.

mod agents;
mod commands;
mod conformance;
mod hook_sources;
mod hooks;
pub mod hosted;
mod install;
mod instructions;
mod mcp;
mod mcp_features;
mod mcp_login;
mod nothing_dropped;
mod path_instructions;
mod reference_server;
mod schemas;
pub mod server;
mod skills;
