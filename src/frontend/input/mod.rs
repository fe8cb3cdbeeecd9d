//! What a typed line means: a message, a `/command` or a `!shell` command.

pub mod answer;

mod builtin;
mod help;

use self::builtin::Builtin;
use crate::protocol::slash::{SlashCommand, first_word};
use std::collections::BTreeSet;

use crate::protocol::{Command, CustomCommand, MCP_PREFIX, Submission, TaskId};
use crate::util::text::{nearest, one_line};

/// A built-in can always be called by its name with this in front.
const OWN_PREFIX: &str = "steerline:";

/// Commands of other agents, each with ours that does the same.
const KNOWN_ELSEWHERE: [(&str, &str); 5] =
    [("approvals", "mode"), ("bashes", "tasks"), ("context", "usage"), ("cost", "usage"), ("permissions", "mode")];

/// The meaning of one typed line.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Nothing,
    Send(Command),
    /// `/help`, with its topic or nothing.
    Help(String),
    /// `!!COMMAND`.
    HandOver(String),
    Editor,
    /// Nothing is sent; this says why.
    Problem(String),
}

/// The commands that a line can name.
#[derive(Clone)]
pub struct Commands {
    builtins: Vec<Builtin>,
    custom: Vec<CustomCommand>,
}

impl Commands {
    pub fn new(of_engine: impl IntoIterator<Item = SlashCommand>) -> Self {
        Self {
            builtins: builtin::OF_FRONT_ENDS
                .iter()
                .copied()
                .chain(of_engine.into_iter().map(Builtin::of_engine))
                .collect(),
            custom: Vec::new(),
        }
    }

    /// They shadow only the built-ins that yield.
    pub fn set_custom(&mut self, custom: &[CustomCommand]) {
        let reserved = self.reserved_names();
        let is_free =
            |command: &&CustomCommand| !reserved.iter().any(|name| name[1..].eq_ignore_ascii_case(&command.name));
        self.custom = custom.iter().filter(is_free).cloned().collect();
    }

    /// The names, each with its slash, that no command or skill of the user's may take.
    pub fn reserved_names(&self) -> Vec<String> {
        let reserved = self.builtins.iter().filter(|builtin| !builtin.command.yields);
        reserved.flat_map(|builtin| builtin.command.names).map(|name| format!("/{name}")).collect()
    }

    pub fn parse(&self, line: &str) -> Input {
        let message = || Input::Send(Command::Submit(Submission::typed(line.trim_end())));
        let trimmed = line.trim();
        if trimmed.is_empty() {
            return Input::Nothing;
        }
        if let Some(command) = trimmed.strip_prefix('!') {
            return match command.trim() {
                "" => Input::Problem("Usage: !COMMAND".to_owned()),
                _ if command.starts_with('!') => match command[1..].trim() {
                    "" => Input::Problem("Usage: !!COMMAND".to_owned()),
                    _ => Input::HandOver(command[1..].to_owned()),
                },
                // A Markdown image.
                _ if command.starts_with('[') && command.contains("](") => message(),
                command => Input::Send(Command::Shell(command.to_owned())),
            };
        }
        let Some((name, argument)) = trimmed.strip_prefix('/').map(first_word) else { return message() };
        if let Some(command) = self.custom(name) {
            let text = format!("/{}{}", command.name, &trimmed[1 + name.len()..]);
            return Input::Send(Command::Submit(Submission::typed(text)));
        }
        if let Some(builtin) = self.builtin(name.strip_prefix(OWN_PREFIX).unwrap_or(name)) {
            return builtin.read(argument);
        }
        // A server may still be starting, so only the engine knows whether it has such a prompt.
        if is_path_or_prose(name) && trimmed != "/" || name.starts_with(MCP_PREFIX) {
            return message();
        }
        let names = self.names();
        let ours = KNOWN_ELSEWHERE.iter().find(|(theirs, _)| name.eq_ignore_ascii_case(theirs)).map(|(_, ours)| *ours);
        Input::Problem(match ours.or_else(|| nearest(name, names.iter().map(|name| &name[1..]))) {
            Some(near) => format!("Unknown command /{}. Did you mean /{near}?", one_line(name, 40)),
            None => format!("Unknown command /{}. /help lists the commands.", one_line(name, 40)),
        })
    }

    /// The words that can follow this command, for completion.
    pub fn choices(&self, name: &str, tasks: impl Iterator<Item = TaskId>) -> Vec<String> {
        let builtin = self.builtin(name.strip_prefix(OWN_PREFIX).unwrap_or(name));
        let Some(Builtin { command, .. }) = builtin.filter(|_| self.custom(name).is_none()) else { return Vec::new() };
        if command.names[0] == "help" {
            return Self::help_topics().map(Into::into).collect();
        }
        let tasks = tasks.filter(|_| command.takes_task()).map(|id| id.to_string());
        command.choices().map(Into::into).chain(tasks).collect::<BTreeSet<String>>().into_iter().collect()
    }

    /// Every command, with its slash, in order.
    pub fn names(&self) -> Vec<String> {
        let builtins = self.builtins.iter().flat_map(|builtin| builtin.command.names).map(|name| self.free_name(name));
        let mut names: Vec<_> = builtins
            .chain(self.custom.iter().map(|command| command.name.clone()))
            .map(|name| format!("/{name}"))
            .collect();
        names.sort();
        names
    }

    /// A line without the `steerline:` of its command, unless that is needed to get past one of the user's.
    pub fn shortened(&self, line: String) -> String {
        match line.strip_prefix('/').and_then(|rest| rest.strip_prefix(OWN_PREFIX)) {
            Some(rest) if self.custom(first_word(rest).0).is_none() => format!("/{rest}"),
            _ => line,
        }
    }

    /// What to type for the built-in of this name.
    fn free_name(&self, name: &str) -> String {
        if self.custom(name).is_some() { format!("{OWN_PREFIX}{name}") } else { name.to_owned() }
    }

    fn custom(&self, name: &str) -> Option<&CustomCommand> {
        self.custom.iter().find(|command| command.name.eq_ignore_ascii_case(name))
    }

    fn builtin(&self, name: &str) -> Option<&Builtin> {
        self.builtins.iter().find(|builtin| builtin.command.names.iter().any(|known| known.eq_ignore_ascii_case(name)))
    }
}

/// `/usr/bin/env`, `/notes.txt`, `/tmp` and `// a comment` are not typos for a command.
fn is_path_or_prose(name: &str) -> bool {
    let could_be_command = name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | ':'));
    !could_be_command || std::path::Path::new("/").join(name).exists()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::Delivery;

    fn commands() -> Commands {
        let command = |name: &str| CustomCommand {
            name: name.to_owned(),
            argument_hint: String::new(),
            description: format!("custom {name}"),
        };
        let mut commands = Commands::new([SlashCommand::new::<Option<String>>(&["new", "clear"], "[TEXT]", "")]);
        commands.set_custom(&[command("review"), command("new")]);
        commands
    }

    fn sent(line: &str) -> Command {
        match commands().parse(line) {
            Input::Send(command) => command,
            other => panic!("{line}: {other:?}"),
        }
    }

    fn problem(line: &str) -> String {
        match commands().parse(line) {
            Input::Problem(problem) => problem,
            other => panic!("{line}: {other:?}"),
        }
    }

    #[test]
    fn paths_comments_and_custom_commands_are_sent_as_typed() {
        for line in ["/usr/bin/env fails", "/dev is full", "/a.txt", "// why", "/* why */", "![a](b)", "/review a  b"] {
            assert_eq!(sent(line), Command::Submit(Submission::typed(line)));
        }
    }

    #[test]
    fn a_custom_command_never_shadows_a_built_in() {
        assert_eq!(sent("/new"), Command::slash("new", ""));
        assert!(commands().help().contains("custom review") && !commands().help().contains("custom new"));
        assert_eq!(commands().names().iter().filter(|name| *name == "/new").count(), 1);
    }

    #[test]
    fn a_built_in_that_yields_moves_aside_for_the_users_command() {
        let mut commands =
            Commands::new([SlashCommand { yields: true, ..SlashCommand::new::<()>(&["review"], "", "") }]);
        assert_eq!(commands.parse("/review"), Input::Send(Command::slash("review", "")));
        commands.set_custom(&self::commands().custom);
        assert_eq!(commands.parse("/review"), Input::Send(Command::Submit(Submission::typed("/review"))));
        assert_eq!(commands.parse("/steerline:review"), Input::Send(Command::slash("review", "")));
        assert!(
            commands.help().contains("/steerline:review") && commands.names().contains(&"/steerline:review".into())
        );
    }

    #[test]
    fn a_built_in_is_sent_by_its_first_name_or_as_a_message() {
        assert_eq!(sent(" /CLEAR  It all "), Command::slash("new", "It all"));
        let queued = Submission { delivery: Some(Delivery::FollowUp), ..Submission::typed("a\nb") };
        assert_eq!(sent("/queue a\nb"), Command::Submit(queued));
    }

    #[test]
    fn a_typo_says_what_would_work() {
        assert_eq!(problem("/hlep"), "Unknown command /hlep. Did you mean /help?");
        assert_eq!(problem("/reveiw"), "Unknown command /reveiw. Did you mean /review?");
        assert_eq!(problem("/steer"), "Usage: /steer TEXT");
    }
}
