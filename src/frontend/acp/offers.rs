//! What steerline offers an editor: its capabilities, its modes and its slash commands.

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, Implementation,
    InitializeResponse, McpCapabilities, PromptCapabilities, SessionCapabilities, SessionCloseCapabilities,
    SessionListCapabilities, SessionMode, SessionModeState, SessionResumeCapabilities, SessionUpdate,
    UnstructuredCommandInput,
};

use crate::frontend::input::Commands;
use crate::protocol::{Command, CustomCommand, Mode};

/// These would leave the conversation that the editor's session stands for, or need a terminal's keys.
const TERMINAL_ONLY: [&str; 6] = ["new", "resume", "rewind", "pause", "exit", "editor"];
/// These work, but only while a turn runs, when most editors send nothing.
const UNLISTED: [&str; 6] = ["steer", "queue", "unqueue", "followup-behavior", "skip", "back"];

const MODES: [(Mode, &str, &str); 4] = [
    (Mode::ReadOnly, "Read-only", "Changes nothing"),
    (Mode::Ask, "Ask", "Asks before each edit and command"),
    (Mode::Auto, "Auto", "Edits the workspace and runs sandboxed commands without asking"),
    (Mode::Full, "Full", "Runs everything without asking, and with no sandbox"),
];

pub fn introduction() -> InitializeResponse {
    let sessions = SessionCapabilities::new()
        .list(SessionListCapabilities::new())
        .resume(SessionResumeCapabilities::new())
        .close(SessionCloseCapabilities::new());
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(McpCapabilities::new().http(true))
        .session_capabilities(sessions);
    InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(capabilities)
        .agent_info(Implementation::new(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")))
}

pub fn modes(current: Mode) -> SessionModeState {
    let modes = MODES.map(|(mode, name, about)| SessionMode::new(mode.to_string(), name).description(about));
    SessionModeState::new(current.to_string(), modes.into())
}

pub fn commands(commands: &Commands) -> SessionUpdate {
    let describe = |CustomCommand { name, argument_hint, description }| {
        let hint = Some(argument_hint).filter(|hint| !hint.is_empty());
        let input = hint.map(|hint| AvailableCommandInput::Unstructured(UnstructuredCommandInput::new(hint)));
        AvailableCommand::new(name, description).input(input)
    };
    let listed = commands.described(|name| !TERMINAL_ONLY.contains(&name) && !UNLISTED.contains(&name));
    SessionUpdate::AvailableCommandsUpdate(AvailableCommandsUpdate::new(listed.into_iter().map(describe).collect()))
}

/// Names the command as the user knows it, if only a terminal can carry it out.
pub fn terminal_only(command: &Command) -> Option<String> {
    let has_word = |argument: &str, word| argument.split_whitespace().any(|given| given.eq_ignore_ascii_case(word));
    match command {
        Command::Exit => Some("/exit".into()),
        Command::Slash { name, argument } if name == "diff" && has_word(argument, "edit") => Some("/diff edit".into()),
        Command::Slash { name, argument } if name == "rewind" && has_word(argument, "files") => None,
        Command::Slash { name, .. } => TERMINAL_ONLY.contains(&name.as_str()).then(|| format!("/{name}")),
        _ => None,
    }
}
