//! The built-in commands. A row here is all that parsing, `/help` and completion need.

use std::num::NonZeroUsize;
use std::str::FromStr;

use super::{Input, first_word};
use crate::protocol::{CallNumber, Command, Delivery, Submission, UnknownWord};

pub struct Builtin {
    /// The name, then its aliases.
    pub names: &'static [&'static str],
    arguments: &'static str,
    pub about: &'static str,
    meaning: Meaning,
}

/// Reads the text after the name. `None` means that it does not fit the usage.
type Meaning = fn(&str) -> Option<Input>;

const fn row(
    names: &'static [&'static str],
    arguments: &'static str,
    about: &'static str,
    meaning: Meaning,
) -> Builtin {
    Builtin { names, arguments, about, meaning }
}

#[rustfmt::skip]
pub const BUILTINS: &[Builtin] = &[
    row(&["help"], "", "show this list", |_| Some(Input::Help)),
    row(&["exit", "quit"], "", "leave (also Ctrl+D)", |text| bare(text, Command::Exit)),
    row(&["new", "clear"], "", "start a clean conversation (also /clear)", |text| bare(text, Command::New)),
    row(&["resume"], "[ID]", "go back to an earlier session", |text| send(Command::Resume(given(text)))),
    row(&["editor"], "", "write a message in your editor", |text| text.is_empty().then_some(Input::Editor)),

    row(&["steer"], "TEXT", "add a message to the running turn", |text| submit(text, Delivery::Steer)),
    row(&["queue"], "[TEXT]", "send after this turn, or list what waits", queue),
    row(&["unqueue"], "N", "drop a waiting message", |text| send(Command::Unqueue(number(text)?))),
    row(&["followup-behavior"], "[steer|followup]", "what Enter does during a turn", |text| word(text, Command::FollowupBehavior)),
    row(&["pause"], "", "hold the turn at its next tool boundary", |text| bare(text, Command::Pause)),
    row(&["continue"], "", "go on after a pause, a stop or a failure", |text| bare(text, Command::Continue)),

    row(&["background", "bg"], "[--agent NAME] PROMPT", "start a task (also /bg)", background),
    row(&["batch"], "[FILE]", "start a task for each line", |text| send(Command::Batch(given(unquoted(text)).map(Into::into)))),
    row(&["tasks"], "[ID]", "list the tasks, or show one", |text| send(Command::Tasks(given(text)))),
    row(&["stop"], "ID|all", "stop tasks", |text| send(Command::Stop(given(&text.to_lowercase())?))),

    row(&["survey"], "[on|off]", "let the model ask you questions", survey),
    row(&["skip"], "", "skip the rest of a survey", |text| bare(text, Command::SkipSurvey)),
    row(&["back"], "", "go back one question in a survey", |text| bare(text, Command::BackInSurvey)),

    row(&["output"], "[N]", "print a tool call's whole output", output),
    row(&["diff"], "[all]", "show the last turn's changes, or all", diff),
    row(&["undo"], "", "take back the last turn's changes", |text| bare(text, Command::Undo)),
    row(&["redo"], "", "reverse an undo", |text| bare(text, Command::Redo)),

    row(&["model"], "[PROVIDER/MODEL]", "choose a model", |text| send(Command::Model(given(text)))),
    row(&["mode"], "[MODE]", "show or set read-only, ask, auto or full", |text| word(text, Command::Mode)),
    row(&["compact"], "[WHAT TO KEEP]", "summarise the conversation to make room", |text| send(Command::Compact(text.to_owned()))),
    row(&["usage"], "", "show tokens, context and cost", |text| bare(text, Command::Usage)),
    row(&["mcp"], "[restart NAME]", "show the MCP servers, or restart one", |text| send(Command::Mcp(text.to_owned()))),
];

/// The rest of `/help`.
pub const KEYS: &[(&str, &str)] = &[
    ("!COMMAND", "run a command; the model sees its output"),
    ("@PATH", "attach a file"),
    ("Esc, Ctrl+C", "stop the turn"),
    ("Ctrl+X", "drop the waiting messages"),
    ("Ctrl+B, /bg", "move the turn to the background"),
    ("Alt+Enter, \\ then Enter", "start a new line"),
];

impl Builtin {
    pub fn usage(&self) -> String {
        format!("/{} {}", self.names[0], self.arguments).trim_end().to_owned()
    }

    pub fn read(&self, argument: &str) -> Input {
        (self.meaning)(argument).unwrap_or_else(|| Input::Problem(format!("Usage: {}", self.usage())))
    }
}

fn send(command: Command) -> Option<Input> {
    Some(Input::Send(command))
}

fn bare(text: &str, command: Command) -> Option<Input> {
    text.is_empty().then_some(Input::Send(command))
}

fn given(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

fn unquoted(text: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}

fn number(text: &str) -> Option<usize> {
    text.trim_start_matches('#').parse().ok().map(NonZeroUsize::get)
}

fn word<T: FromStr<Err = UnknownWord>>(text: &str, command: fn(Option<T>) -> Command) -> Option<Input> {
    match given(unquoted(text)).map(|word| word.parse()).transpose() {
        Ok(value) => send(command(value)),
        Err(unknown) => Some(Input::Problem(unknown.to_string())),
    }
}

fn submit(text: &str, delivery: Delivery) -> Option<Input> {
    send(Command::Submit(Submission { delivery: Some(delivery), ..Submission::typed(given(text)?) }))
}

fn queue(text: &str) -> Option<Input> {
    bare(text, Command::ListQueues).or_else(|| submit(text, Delivery::FollowUp))
}

fn output(text: &str) -> Option<Input> {
    bare(text, Command::Output(None)).or_else(|| send(Command::Output(Some(CallNumber(number(text)?)))))
}

fn diff(text: &str) -> Option<Input> {
    let whole_session = text.eq_ignore_ascii_case("all");
    (whole_session || text.is_empty()).then_some(Input::Send(Command::Diff { whole_session }))
}

fn survey(text: &str) -> Option<Input> {
    match text.to_lowercase().as_str() {
        "" => send(Command::Survey(None)),
        "on" => send(Command::Survey(Some(true))),
        "off" => send(Command::Survey(Some(false))),
        _ => None,
    }
}

fn background(text: &str) -> Option<Input> {
    let (agent, prompt) = match first_word(text) {
        ("", _) => return send(Command::MoveToBackground),
        ("--agent", rest) => {
            let (agent, prompt) = first_word(rest);
            (Some(agent), prompt)
        }
        (first, rest) => first.strip_prefix("--agent=").map_or((None, text), |agent| (Some(agent), rest)),
    };
    send(Command::StartTask { prompt: given(prompt)?, agent: agent.map(str::to_owned) })
}
