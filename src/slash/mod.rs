//! What a typed line means: a message, a `/command` or a `!shell` command.

mod table;

use table::{BUILTINS, Builtin};

use crate::protocol::{Command, CustomCommand, Submission};
use crate::text::{nearest, one_line};

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Nothing,
    Send(Command),
    Help,
    Editor,
    /// Nothing is sent; this says why.
    Problem(String),
}

pub fn parse(line: &str, custom: &[CustomCommand]) -> Input {
    let message = || Input::Send(Command::Submit(Submission::typed(line.trim_end())));
    let trimmed = line.trim();
    if trimmed.is_empty() {
        return Input::Nothing;
    }
    if let Some(command) = trimmed.strip_prefix('!') {
        return match command.trim() {
            "" => Input::Problem("Usage: !COMMAND".to_owned()),
            // A Markdown image.
            _ if command.starts_with('[') && command.contains("](") => message(),
            command => Input::Send(Command::Shell(command.to_owned())),
        };
    }
    let Some((name, argument)) = trimmed.strip_prefix('/').map(first_word) else { return message() };
    if let Some(builtin) = builtin(name) {
        return builtin.read(argument);
    }
    if let Some(command) = custom.iter().find(|command| command.name.eq_ignore_ascii_case(name)) {
        let text = format!("/{}{}", command.name, &trimmed[1 + name.len()..]);
        return Input::Send(Command::Submit(Submission::typed(text)));
    }
    if is_path_or_prose(name) && trimmed != "/" {
        return message();
    }
    let names = names(custom);
    Input::Problem(match nearest(name, names.iter().map(|name| &name[1..])) {
        Some(near) => format!("Unknown command /{}. Did you mean /{near}?", one_line(name, 40)),
        None => format!("Unknown command /{}. /help lists the commands.", one_line(name, 40)),
    })
}

pub fn help(custom: &[CustomCommand]) -> String {
    let row = |usage: &str, about: &str| format!("{usage:<35}  {about}").trim_end().to_owned();
    let mut rows: Vec<_> = BUILTINS.iter().map(|builtin| row(&builtin.usage(), builtin.about)).collect();
    rows.extend(reachable(custom).map(|command| {
        row(&format!("/{} {}", command.name, one_line(&command.argument_hint, 40)), &one_line(&command.description, 39))
    }));
    rows.push(String::new());
    rows.extend(table::KEYS.iter().map(|(key, about)| row(key, about)));
    rows.join("\n")
}

/// Every command, with its slash, in order.
pub fn names(custom: &[CustomCommand]) -> Vec<String> {
    let builtins = BUILTINS.iter().flat_map(|builtin| builtin.names.iter().copied());
    let mut names: Vec<_> =
        builtins.chain(reachable(custom).map(|command| command.name.as_str())).map(|name| format!("/{name}")).collect();
    names.sort();
    names
}

fn builtin(name: &str) -> Option<&'static Builtin> {
    BUILTINS.iter().find(|builtin| builtin.names.iter().any(|known| known.eq_ignore_ascii_case(name)))
}

fn reachable(custom: &[CustomCommand]) -> impl Iterator<Item = &CustomCommand> {
    custom.iter().filter(|command| builtin(&command.name).is_none())
}

/// `/usr/bin/env`, `/notes.txt`, `/tmp` and `// a comment` are not slips for a command.
fn is_path_or_prose(name: &str) -> bool {
    let could_be_command = name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | ':'));
    !could_be_command || std::path::Path::new("/").join(name).exists()
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{Delivery, Mode};

    fn custom() -> Vec<CustomCommand> {
        let command = |name: &str| CustomCommand {
            name: name.to_owned(),
            argument_hint: String::new(),
            description: format!("custom {name}"),
        };
        vec![command("review"), command("new")]
    }

    fn sent(line: &str) -> Command {
        match parse(line, &custom()) {
            Input::Send(command) => command,
            other => panic!("{line}: {other:?}"),
        }
    }

    fn problem(line: &str) -> String {
        match parse(line, &custom()) {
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
        assert_eq!(sent("/new"), Command::New);
        assert!(help(&custom()).contains("custom review") && !help(&custom()).contains("custom new"));
        assert_eq!(names(&custom()).iter().filter(|name| *name == "/new").count(), 1);
    }

    #[test]
    fn arguments_are_read() {
        assert_eq!(sent(" /MODE  Full "), Command::Mode(Some(Mode::Full)));
        assert_eq!(sent("/diff all"), Command::Diff { whole_session: true });
        assert_eq!(sent("/bg"), Command::MoveToBackground);
        assert_eq!(sent("/batch 'my list'"), Command::Batch(Some("my list".into())));
        let queued = Submission { delivery: Some(Delivery::FollowUp), ..Submission::typed("a\nb") };
        assert_eq!(sent("/queue a\nb"), Command::Submit(queued));
        for line in ["/bg --agent tester run it", "/background --agent=tester run it"] {
            assert_eq!(sent(line), Command::StartTask { prompt: "run it".into(), agent: Some("tester".into()) });
        }
    }

    #[test]
    fn a_slip_says_what_would_work() {
        assert_eq!(problem("/hlep"), "Unknown command /hlep. Did you mean /help?");
        assert_eq!(problem("/reveiw"), "Unknown command /reveiw. Did you mean /review?");
        assert_eq!(problem("/followup-behavior later"), "`later` is not one of: steer, followup");
        assert_eq!(problem("/survey maybe"), "Usage: /survey [on|off]");
        assert_eq!(problem("/unqueue 0"), "Usage: /unqueue N");
        assert_eq!(problem("/new start over"), "Usage: /new");
        assert_eq!(problem("/bg --agent tester"), "Usage: /background [--agent NAME] PROMPT");
    }

    #[test]
    fn help_fits_eighty_columns() {
        assert_eq!(help(&[]).lines().find(|line| line.len() >= 80), None);
    }
}
