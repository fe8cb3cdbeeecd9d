//! This module offers the prompts of MCP servers as slash commands, named `/mcp__SERVER__PROMPT`.

use std::sync::Arc;

use rmcp::model::{GetPromptRequestParams, Prompt, PromptArgument, Role};
use tokio::runtime::Handle;

use super::server::McpServer;
use super::{McpServers, START_WAIT, content};
use crate::agent::plugin::CustomCommands;
use crate::extensions::sources::slug;
use crate::extensions::template;
use crate::protocol::{CustomCommand, MCP_PREFIX};
use crate::util::json::JsonObject;
use crate::util::text;

const MAX_DESCRIPTION_CHARS: usize = 100;

/// These are the commands from the user's files, followed by the servers' prompts.
pub struct CommandsWithPrompts {
    pub files: Option<Arc<dyn CustomCommands>>,
    pub servers: Arc<McpServers>,
}

impl CustomCommands for CommandsWithPrompts {
    fn list(&self) -> Vec<CustomCommand> {
        let mut commands = self.files.as_ref().map(|files| files.list()).unwrap_or_default();
        for server in &self.servers.all {
            commands.extend(server.offer().prompts.iter().map(|prompt| CustomCommand {
                name: command_name(server, &prompt.name),
                argument_hint: hint(prompt),
                description: text::one_line(prompt.description.as_deref().unwrap_or(""), MAX_DESCRIPTION_CHARS),
            }));
        }
        commands
    }

    fn expand(&self, line: &str) -> Option<Result<String, String>> {
        self.files.as_ref().and_then(|files| files.expand(line)).or_else(|| {
            let line = line.trim().strip_prefix('/').filter(|line| line.starts_with(MCP_PREFIX))?;
            let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
            Some(Handle::current().block_on(self.fetch(&name.to_lowercase(), arguments)))
        })
    }
}

impl CommandsWithPrompts {
    async fn fetch(&self, name: &str, arguments: &str) -> Result<String, String> {
        for server in self.servers.all.iter().filter(|server| name.starts_with(&command_name(server, ""))) {
            server.wait_for_start(START_WAIT).await;
            if let Some(prompt) = server.offer().prompts.iter().find(|it| command_name(server, &it.name) == name) {
                let usage = |problem| format!("{problem} Usage: /{name} {}", hint(prompt)).trim_end().to_owned();
                let (values, rest) = assign(prompt, arguments).map_err(usage)?;
                return Ok(format!("{}\n\n{rest}", get(server, prompt, values).await?).trim_end().to_owned());
            }
        }
        Err(format!("Unknown command /{}. /mcp lists the servers and their prompts.", text::one_line(name, 80)))
    }
}

async fn get(server: &McpServer, prompt: &Prompt, arguments: JsonObject) -> Result<String, String> {
    let failed = |cause: &str| format!("The MCP server {} did not give its prompt: {cause}", server.name);
    let peer = server.peer().ok_or_else(|| failed("it is not running"))?;
    let mut request = GetPromptRequestParams::new(&prompt.name);
    request.arguments = Some(arguments);
    let answer = tokio::time::timeout(server.call_timeout(), peer.get_prompt(request)).await;
    let messages =
        answer.map_err(|_| failed("it timed out"))?.map_err(|error| failed(&server.explain(&error)))?.messages;
    // They become one message of the user's, so an example dialogue has to say who speaks.
    let is_dialogue = messages.iter().any(|message| message.role == Role::Assistant);
    let parts = messages.into_iter().map(|message| {
        let speaker = if message.role == Role::Assistant { "Assistant: " } else { "User: " };
        format!("{}{}", if is_dialogue { speaker } else { "" }, content::text_only(message.content))
    });
    Ok(parts.collect::<Vec<_>>().join("\n\n"))
}

/// Words fill the arguments in order, and the last argument takes all that is left. `NAME=VALUE` sets one by name.
/// Also returns the words that found no argument.
fn assign(prompt: &Prompt, typed: &str) -> Result<(JsonObject, String), String> {
    let declared = prompt.arguments.as_deref().unwrap_or_default();
    let (mut values, mut words) = (JsonObject::new(), template::words(typed));
    words.retain(|word| {
        let named = word.split_once('=').filter(|(name, _)| declared.iter().any(|argument| argument.name == *name));
        named.map(|(name, value)| values.insert(name.into(), value.into())).is_none()
    });
    let open: Vec<_> = declared.iter().filter(|argument| !values.contains_key(&argument.name)).collect();
    for (index, argument) in open.iter().enumerate() {
        if !words.is_empty() {
            let taken = if index + 1 == open.len() { words.len() } else { 1 };
            values.insert(argument.name.clone(), words.drain(..taken).collect::<Vec<_>>().join(" ").into());
        } else if argument.required == Some(true) {
            return Err(format!("The argument {} is missing.", argument.name));
        }
    }
    Ok((values, words.join(" ")))
}

pub fn command_name(server: &McpServer, prompt: &str) -> String {
    format!("{MCP_PREFIX}{}__{}", slug(&server.name), slug(prompt))
}

fn hint(prompt: &Prompt) -> String {
    let word = |argument: &PromptArgument| match argument.required {
        Some(true) => argument.name.clone(),
        _ => format!("[{}]", argument.name),
    };
    prompt.arguments.iter().flatten().map(word).collect::<Vec<_>>().join(" ")
}
