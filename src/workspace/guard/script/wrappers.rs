//! Recognises programs that run other programs, and finds the inner command among their arguments.

use super::walk::ScriptWalker;
use super::words::base_name;
use super::{CommandRole, ShellWord, SimpleCommand, ambiguity, list_contains};

const SHELLS: [&str; 8] = ["sh", "bash", "rbash", "dash", "ash", "ksh", "mksh", "zsh"];
/// These programs run commands, or change what a name runs, in ways that we don't analyse.
const OPAQUE: &str = "alias bind chroot chrt compgen complete coproc csh enable fakeroot fc fish flock ltrace \
    nsenter parallel pkexec prlimit runuser script setarch setpriv sg strace su systemd-run taskset tcsh unshare watch";
/// If one of these keywords is parsed as a program's name, the grammar has misread the script.
const KEYWORDS: &str = "! [[ ]] { } case do done elif else esac fi for function if in select then until while";
/// These builtins set the variables that their arguments name.
const SETTERS: &str = "declare export getopts let local mapfile read readarray readonly typeset unset";

const DYNAMIC_PROGRAM: &str = "a program's name is not known until it runs";
const NOT_FOLLOWED: &str = "it has another program run a command";

/// The command-line syntax of a program that runs another, such as `timeout` or `env`.
struct Wrapper {
    name: &'static str,
    /// The options that stand alone. Any option that is neither here nor in `valued` makes the command unclear.
    flags: &'static str,
    /// The options that take a value.
    valued: &'static str,
    /// The number of arguments between the options and the program.
    operands: usize,
    role: CommandRole,
}

const fn wrapper(name: &'static str, flags: &'static str, valued: &'static str) -> Wrapper {
    Wrapper { name, flags, valued, operands: 0, role: CommandRole::Wrapper }
}

const WRAPPERS: [Wrapper; 15] = [
    wrapper("builtin", "", ""),
    wrapper("busybox", "", ""),
    wrapper("command", "-p", ""),
    wrapper("env", "- -i --ignore-environment", "-u --unset"),
    wrapper("exec", "-c", ""),
    wrapper("ionice", "-t", "-c -n"),
    wrapper("nice", "", "-n --adjustment"),
    wrapper("nohup", "", ""),
    wrapper("setsid", "-f -w --fork --wait", ""),
    wrapper("stdbuf", "", "-i -o -e"),
    wrapper("time", "-p -v", "-f"),
    Wrapper { operands: 1, ..wrapper("timeout", "-v --foreground --preserve-status", "-k -s --kill-after --signal") },
    Wrapper { role: CommandRole::Program, ..wrapper("doas", "-n", "-u") },
    Wrapper { role: CommandRole::Program, ..wrapper("sudo", "-E -H -n", "-g -u --user") },
    Wrapper {
        role: CommandRole::Program,
        ..wrapper("xargs", "-0 -r -t -x --null --no-run-if-empty", "-a -d -I -L -n -P -s")
    },
];

type OptionValues<'w> = Vec<(&'static str, &'w str)>;

impl Wrapper {
    /// Splits `args` into the options' values and the inner command. Returns `None` if they can't be told apart.
    fn split<'w>(&self, mut args: &'w [ShellWord]) -> Option<(OptionValues<'w>, &'w [ShellWord])> {
        let mut values = Vec::new();
        while let [first, rest @ ..] = args
            && first.known()?.starts_with('-')
        {
            let option = first.known()?;
            args = rest;
            if option == "--" {
                break;
            } else if !list_contains(self.flags, option) {
                let name = self.valued.split_whitespace().find(|name| option.starts_with(name))?;
                let attached = &option[name.len()..];
                values.push((name, if attached.is_empty() { args.split_off_first()?.known()? } else { attached }));
            }
        }
        let (operands, command) = args.split_at(self.operands.min(args.len()));
        (!operands.contains(&ShellWord::Unknown)).then_some((values, command))
    }
}

impl ScriptWalker<'_> {
    /// Records a call, and every call that it makes in turn.
    pub fn call(&mut self, words: &[ShellWord]) {
        self.descend(|this| match words {
            [] => {}
            [ShellWord::Unknown, ..] => this.mark_unclear(DYNAMIC_PROGRAM),
            [ShellWord::Known(program), args @ ..] => {
                let role = match this.analyse_program(base_name(program), args) {
                    // `./env` could be anything.
                    CommandRole::Wrapper | CommandRole::ChangesFolder if program.contains('/') => CommandRole::Program,
                    role => role,
                };
                this.script.calls.push(SimpleCommand { words: words.to_vec(), role, is_piped: this.is_piped });
            }
        });
    }

    fn analyse_program(&mut self, name: &str, args: &[ShellWord]) -> CommandRole {
        let has = |option: &str| args.iter().filter_map(ShellWord::known).any(|arg| arg.starts_with(option));
        match name {
            "cd" | "pushd" | "popd" => return CommandRole::ChangesFolder,
            "source" | "." => return self.run_file(args.first()),
            "eval" => {
                let parts: Option<Vec<&str>> =
                    args.iter().map(ShellWord::known).skip_while(|arg| *arg == Some("--")).collect();
                self.read_known(parts.map(|parts| parts.join(" ")).as_deref());
                return CommandRole::Wrapper;
            }
            "trap" => args
                .iter()
                .filter(|arg| arg.known() != Some("--"))
                .take(1)
                .for_each(|action| self.read_known(action.known())),
            "find" => self.find(args),
            "command" if matches!(args.first().and_then(ShellWord::known), Some("-v" | "-V")) => {}
            "hash" if args.len() > 1 => self.mark_unclear(NOT_FOLLOWED),
            "jobs" if has("-x") => self.mark_unclear(NOT_FOLLOWED),
            "mapfile" | "readarray" if has("-C") => self.mark_unclear(NOT_FOLLOWED),
            "printf" | "test" => {
                self.script.not_covered_by_rules |= has("-v") || args.first() == Some(&ShellWord::Unknown)
            }
            _ if SHELLS.contains(&name) => return self.shell(args),
            _ if list_contains(OPAQUE, name) => self.mark_unclear(NOT_FOLLOWED),
            _ if list_contains(KEYWORDS, name) || name.contains('=') => self.mark_unclear(ambiguity::UNUSUAL_SYNTAX),
            _ if list_contains(SETTERS, name) => {
                self.script.not_covered_by_rules = true;
                args.iter().filter_map(ShellWord::known).for_each(|variable| self.assign(variable, true));
            }
            _ => {
                return WRAPPERS
                    .iter()
                    .find(|wrapper| wrapper.name == name)
                    .map_or(CommandRole::Program, |w| self.wrapped_call(w, args));
            }
        }
        CommandRole::Program
    }

    fn wrapped_call(&mut self, wrapper: &Wrapper, args: &[ShellWord]) -> CommandRole {
        let Some((values, mut command)) = wrapper.split(args) else {
            self.mark_unclear(NOT_FOLLOWED);
            return CommandRole::Program;
        };
        while let [ShellWord::Known(first), rest @ ..] = command
            && let Some((variable, _)) = first.split_once('=')
        {
            self.assign(variable, true);
            command = rest;
        }
        if command.is_empty() {
            return CommandRole::Program;
        }
        match (wrapper.name, values.iter().rfind(|(option, _)| *option == "-I")) {
            ("xargs", Some((_, placeholder))) => self.call(&with_placeholder_unknown(command, placeholder)),
            ("xargs", None) => self.call(&[command, &[ShellWord::Unknown]].concat()),
            _ => self.call(command),
        }
        wrapper.role
    }

    fn shell(&mut self, mut args: &[ShellWord]) -> CommandRole {
        let mut inline = false;
        while let [ShellWord::Known(option), rest @ ..] = args
            && option.starts_with(['-', '+'])
        {
            args = rest;
            match option.as_str() {
                "--" | "-" => break,
                "--version" | "--help" => return CommandRole::Program,
                "--login" | "--noprofile" | "--norc" | "--posix" => {}
                _ if option[1..].chars().all(|letter| "celnouvx".contains(letter)) => {
                    inline |= option.contains('c');
                    if (0..option.matches('o').count())
                        .any(|_| args.split_off_first().and_then(ShellWord::known).is_none())
                    {
                        self.mark_unclear(NOT_FOLLOWED);
                    }
                }
                _ => self.mark_unclear(NOT_FOLLOWED),
            }
        }
        if !inline {
            return self.run_file(args.first());
        }
        self.read_known(args.first().and_then(ShellWord::known));
        CommandRole::Wrapper
    }

    fn run_file(&mut self, file: Option<&ShellWord>) -> CommandRole {
        let is_stream =
            |file: &str| file.starts_with('-') || file.split('/').any(|part| ["dev", "proc", "stdin"].contains(&part));
        if file.and_then(ShellWord::known).is_none_or(is_stream) {
            self.mark_unclear("it feeds commands to a shell");
        }
        CommandRole::RunsFile
    }

    fn find(&mut self, args: &[ShellWord]) {
        if args.contains(&ShellWord::Unknown) {
            self.mark_unclear(NOT_FOLLOWED);
        }
        let mut rest = args;
        while let Some(action) =
            rest.iter().position(|arg| matches!(arg.known(), Some("-exec" | "-execdir" | "-ok" | "-okdir")))
        {
            rest = &rest[action + 1..];
            let ends = |at: &usize| match rest[*at].known() {
                Some("+") => *at > 0 && rest[at - 1].known() == Some("{}"),
                word => word == Some(";"),
            };
            let (command, after) = rest.split_at((0..rest.len()).find(ends).unwrap_or(rest.len()));
            self.call(&with_placeholder_unknown(command, "{}"));
            rest = after;
        }
    }

    fn read_known(&mut self, source: Option<&str>) {
        match source {
            Some(source) => self.read(source),
            None => self.mark_unclear("a command is not known until it runs"),
        }
    }
}

fn with_placeholder_unknown(command: &[ShellWord], placeholder: &str) -> Vec<ShellWord> {
    let fill = |word: &ShellWord| {
        if word.known().is_some_and(|text| text.contains(placeholder)) { ShellWord::Unknown } else { word.clone() }
    };
    command.iter().map(fill).collect()
}
