//! The text of `/help`: an overview that fits a small window, one topic, or every command.

use super::Commands;
use crate::protocol::CustomCommand;
use crate::protocol::slash::{CommandGroup, SlashCommand};
use crate::util::text::{nearest, one_line};

const USAGE_COLUMNS: usize = 35;
const TOPIC_COLUMNS: usize = 12;
/// The overview gives the user's own commands a row each if there are this few, and else names as many as fit this.
const OWN_ROWS: usize = 3;
const OWN_CHARS: usize = 110;

const OTHER_TOPICS: [&str; 3] = ["yours", "keys", "all"];

const MAIN_KEYS: &[(&str, &str)] = &[
    ("!COMMAND", "run a command; the model sees its output"),
    ("@PATH", "attach a file; Tab finds it by name"),
    ("Esc, Ctrl+C", "stop the turn"),
    ("Ctrl+B, /bg", "move the turn to the background"),
    ("Alt+Enter", "start a new line, as \\ then Enter does"),
];

const MORE_KEYS: &[(&str, &str)] = &[
    ("!!COMMAND", "run one on the terminal, without the model"),
    ("Ctrl+X", "drop the waiting messages"),
    ("Tab", "complete a command, a choice or a path"),
    ("Up, Down", "go through the lines, then the history"),
    ("Ctrl+R", "search the history"),
    ("Ctrl+W, Ctrl+U, Ctrl+K", "cut a word, to the start, or to the end"),
    ("Ctrl+Y", "put back what was cut"),
    ("Ctrl+_", "undo an edit of what you are typing"),
    ("Ctrl+X Ctrl+E", "when idle, edit the draft in your editor"),
    ("Ctrl+D", "leave"),
    ("Ctrl+Z", "suspend"),
];

/// The help on one command explains those of these that it takes.
const OPTIONS: &[(&str, &str)] = &[
    ("--isolated", "work in a copy, which you keep or drop"),
    ("--until 'COMMAND'", "keep working until COMMAND passes"),
    ("--agent NAME", "use one of your named agents"),
];

impl Commands {
    /// Every command and key, for a reader who has no window to fit.
    pub fn help(&self) -> String {
        let groups = CommandGroup::ALL.into_iter().map(|group| self.group_rows(group));
        let parts = groups.chain([self.own_rows(), key_rows()]).filter(|rows| !rows.is_empty());
        parts.map(|rows| columns(&rows, USAGE_COLUMNS)).collect::<Vec<_>>().join("\n\n")
    }

    /// The help on a group or a command, or the overview if `topic` is empty.
    pub fn help_on(&self, topic: &str) -> String {
        let name = topic.trim_start_matches('/').to_lowercase();
        let group = CommandGroup::ALL.into_iter().find(|group| group.name() == name);
        let builtin = self.builtin(name.strip_prefix(super::OWN_PREFIX).unwrap_or(&name));
        let rows = match (name.as_str(), group, self.custom(&name), builtin) {
            ("", ..) => return self.overview(),
            ("all", ..) => return self.help(),
            ("keys", ..) => key_rows(),
            ("yours", ..) if self.custom.is_empty() => return "You have no commands or skills of your own.".into(),
            ("yours", ..) => self.own_rows(),
            (_, Some(group), ..) => self.group_rows(group),
            (_, _, Some(own), _) => vec![(own_row(own).0, one_line(&own.description, 1000))],
            (.., Some(builtin)) => {
                let options = OPTIONS.iter().filter(|(option, _)| builtin.command.arguments.contains(option));
                let options = options.map(|(option, about)| (format!("  {option}"), about.to_string()));
                [self.builtin_row(&builtin.command)].into_iter().chain(options).collect()
            }
            _ => return self.unknown_topic(&name),
        };
        columns(&rows, rows.iter().map(|(usage, _)| usage.len()).max().unwrap_or(0).min(USAGE_COLUMNS))
    }

    /// The built-ins whose names `keep` accepts, and then the user's own, for a front end that has a menu.
    pub fn described(&self, keep: impl Fn(&str) -> bool) -> Vec<CustomCommand> {
        let builtins = self.builtins.iter().map(|builtin| &builtin.command).filter(|command| keep(command.names[0]));
        let describe = |command: &SlashCommand| CustomCommand {
            name: self.free_name(command.names[0]),
            argument_hint: command.arguments.into(),
            description: command.about.into(),
        };
        builtins.map(describe).chain(self.custom.iter().cloned()).collect()
    }

    /// What `/help` takes, apart from the names of commands.
    pub fn help_topics() -> impl Iterator<Item = &'static str> {
        CommandGroup::ALL.into_iter().map(CommandGroup::name).chain(OTHER_TOPICS)
    }

    fn overview(&self) -> String {
        let names = |rows: Vec<(String, String)>| {
            rows.iter().filter_map(|(usage, _)| usage.split(' ').next()).collect::<Vec<_>>().join(" ")
        };
        let shown = |group| {
            let commands = self.group(group).filter(|command| command.is_in_overview);
            names(commands.map(|command| self.builtin_row(command)).collect())
        };
        let mut groups = CommandGroup::ALL.map(|group| (group.name().to_owned(), shown(group))).to_vec();
        match self.custom.len() {
            ..=OWN_ROWS => groups.extend(self.custom.iter().enumerate().map(|(index, own)| {
                let line = one_line(&format!("/{}: {}", own.name, own.description), OWN_CHARS / 2 + 5);
                (if index == 0 { "yours" } else { "" }.to_owned(), line.trim_end_matches(':').to_owned())
            })),
            _ => groups.push(("yours".into(), one_line(&names(self.own_rows()), OWN_CHARS))),
        }
        format!(
            "{}\n\n{}\n\nFor more, try /help tasks, /help undo, /help keys or /help all.",
            columns(&groups, TOPIC_COLUMNS),
            columns(MAIN_KEYS, TOPIC_COLUMNS)
        )
    }

    fn unknown_topic(&self, name: &str) -> String {
        let names = self.names();
        let topics = Self::help_topics().map(|topic| -> &str { topic }).chain(names.iter().map(|name| &name[1..]));
        match nearest(name, topics) {
            Some(near) => format!("There is no help on {}. Did you mean /help {near}?", one_line(name, 40)),
            None => format!("There is no help on {}. /help lists the commands.", one_line(name, 40)),
        }
    }

    fn group(&self, group: CommandGroup) -> impl Iterator<Item = &SlashCommand> {
        self.builtins.iter().map(|builtin| &builtin.command).filter(move |command| command.group == group)
    }

    fn group_rows(&self, group: CommandGroup) -> Vec<(String, String)> {
        self.group(group).map(|command| self.builtin_row(command)).collect()
    }

    fn builtin_row(&self, command: &SlashCommand) -> (String, String) {
        (format!("/{} {}", self.free_name(command.names[0]), command.arguments), command.about.into())
    }

    fn own_rows(&self) -> Vec<(String, String)> {
        self.custom.iter().map(own_row).collect()
    }
}

fn own_row(command: &CustomCommand) -> (String, String) {
    (format!("/{} {}", command.name, one_line(&command.argument_hint, 40)), one_line(&command.description, 39))
}

fn key_rows() -> Vec<(String, String)> {
    MAIN_KEYS.iter().chain(MORE_KEYS).map(|(key, about)| (key.to_string(), about.to_string())).collect()
}

/// Two columns. A first field that is too wide gets a line of its own.
fn columns(rows: &[(impl AsRef<str>, impl AsRef<str>)], width: usize) -> String {
    let line = |first: &str, second: &str| match first.trim_end() {
        first if first.len() > width => format!("{first}\n{:width$}  {second}", ""),
        first => format!("{first:<width$}  {second}"),
    };
    let lines = rows.iter().map(|(first, second)| line(first.as_ref(), second.as_ref()).trim_end().to_owned());
    lines.collect::<Vec<_>>().join("\n")
}
