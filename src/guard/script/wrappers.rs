//! Programs that run other programs, and how to find those among their arguments.

use super::walk::Reader;
use super::words::base_name;
use super::{Call, Role, Word, doubts};

const SHELLS: [&str; 8] = ["sh", "bash", "rbash", "dash", "ash", "ksh", "mksh", "zsh"];
/// They run commands, or change what a name runs, in ways that we don't follow.
const OPAQUE: &str = "alias bind chroot chrt compgen complete coproc csh enable fakeroot fc fish flock ltrace \
    nsenter parallel pkexec prlimit runuser script setarch setpriv sg strace su systemd-run taskset tcsh unshare watch";
/// Where one of these is taken for a program, the tree has gone wrong.
const KEYWORDS: &str = "! [[ ]] { } case do done elif else esac fi for function if in select then until while";
/// They set the variables that their arguments name.
const SETTERS: &str = "declare export getopts let local mapfile read readarray readonly typeset unset";

const MADE_LATE: &str = "a program's name is only made as it runs";
const NOT_FOLLOWED: &str = "it has another program run a command";

struct Wrapper {
    name: &'static str,
    /// Options that stand alone, and options that take a value. Any other makes the command unclear.
    flags: &'static str,
    valued: &'static str,
    /// Arguments between the options and the program.
    operands: usize,
    role: Role,
}

const fn wrapper(name: &'static str, flags: &'static str, valued: &'static str) -> Wrapper {
    Wrapper { name, flags, valued, operands: 0, role: Role::Wrapper }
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
    Wrapper { role: Role::Program, ..wrapper("doas", "-n", "-u") },
    Wrapper { role: Role::Program, ..wrapper("sudo", "-E -H -n", "-g -u --user") },
    Wrapper { role: Role::Program, ..wrapper("xargs", "-0 -r -t -x --null --no-run-if-empty", "-a -d -I -L -n -P -s") },
];

type OptionValues<'w> = Vec<(&'static str, &'w str)>;

impl Wrapper {
    /// The options' values and the words from the program on, or `None` if they can't be told apart.
    fn split<'w>(&self, mut args: &'w [Word]) -> Option<(OptionValues<'w>, &'w [Word])> {
        let mut values = Vec::new();
        while let [first, rest @ ..] = args
            && first.known()?.starts_with('-')
        {
            let option = first.known()?;
            args = rest;
            if option == "--" {
                break;
            } else if !lists(self.flags, option) {
                let name = self.valued.split_whitespace().find(|name| option.starts_with(name))?;
                let attached = &option[name.len()..];
                values.push((name, if attached.is_empty() { args.split_off_first()?.known()? } else { attached }));
            }
        }
        let (operands, command) = args.split_at(self.operands.min(args.len()));
        (!operands.contains(&Word::Unknown)).then_some((values, command))
    }
}

impl Reader<'_> {
    /// Notes a call, and every call that it makes in turn.
    pub fn call(&mut self, words: &[Word]) {
        self.descend(|this| match words {
            [] => {}
            [Word::Unknown, ..] => this.doubt(MADE_LATE),
            [Word::Known(program), args @ ..] => {
                let role = match this.look_inside(base_name(program), args) {
                    // `./env` could be anything.
                    Role::Wrapper | Role::ChangesFolder if program.contains('/') => Role::Program,
                    role => role,
                };
                this.script.calls.push(Call { words: words.to_vec(), role });
            }
        });
    }

    fn look_inside(&mut self, name: &str, args: &[Word]) -> Role {
        let has = |option: &str| args.iter().filter_map(Word::known).any(|arg| arg.starts_with(option));
        match name {
            "cd" | "pushd" | "popd" => return Role::ChangesFolder,
            "source" | "." => return self.run_file(args.first()),
            "eval" => {
                let parts: Option<Vec<&str>> =
                    args.iter().map(Word::known).skip_while(|arg| *arg == Some("--")).collect();
                self.read_known(parts.map(|parts| parts.join(" ")).as_deref());
                return Role::Wrapper;
            }
            "trap" => args
                .iter()
                .filter(|arg| arg.known() != Some("--"))
                .take(1)
                .for_each(|action| self.read_known(action.known())),
            "find" => self.find(args),
            "command" if matches!(args.first().and_then(Word::known), Some("-v" | "-V")) => {}
            "hash" if args.len() > 1 => self.doubt(NOT_FOLLOWED),
            "jobs" if has("-x") => self.doubt(NOT_FOLLOWED),
            "mapfile" | "readarray" if has("-C") => self.doubt(NOT_FOLLOWED),
            "printf" | "test" => self.script.beyond_rules |= has("-v") || args.first() == Some(&Word::Unknown),
            _ if SHELLS.contains(&name) => return self.shell(args),
            _ if lists(OPAQUE, name) => self.doubt(NOT_FOLLOWED),
            _ if lists(KEYWORDS, name) || name.contains('=') => self.doubt(doubts::SYNTAX),
            _ if lists(SETTERS, name) => {
                self.script.beyond_rules = true;
                args.iter().filter_map(Word::known).for_each(|variable| self.assign(variable, true));
            }
            _ => {
                return WRAPPERS
                    .iter()
                    .find(|wrapper| wrapper.name == name)
                    .map_or(Role::Program, |w| self.unwrap(w, args));
            }
        }
        Role::Program
    }

    fn unwrap(&mut self, wrapper: &Wrapper, args: &[Word]) -> Role {
        let Some((values, mut command)) = wrapper.split(args) else {
            self.doubt(NOT_FOLLOWED);
            return Role::Program;
        };
        while let [Word::Known(first), rest @ ..] = command
            && let Some((variable, _)) = first.split_once('=')
        {
            self.assign(variable, true);
            command = rest;
        }
        if command.is_empty() {
            return Role::Program;
        }
        match (wrapper.name, values.iter().rfind(|(option, _)| *option == "-I")) {
            ("xargs", Some((_, placeholder))) => self.call(&filled_in(command, placeholder)),
            ("xargs", None) => self.call(&[command, &[Word::Unknown]].concat()),
            _ => self.call(command),
        }
        wrapper.role
    }

    fn shell(&mut self, mut args: &[Word]) -> Role {
        let mut inline = false;
        while let [Word::Known(option), rest @ ..] = args
            && option.starts_with(['-', '+'])
        {
            args = rest;
            match option.as_str() {
                "--" | "-" => break,
                "--version" | "--help" => return Role::Program,
                "--login" | "--noprofile" | "--norc" | "--posix" => {}
                _ if option[1..].chars().all(|letter| "celnouvx".contains(letter)) => {
                    inline |= option.contains('c');
                    if (0..option.matches('o').count()).any(|_| args.split_off_first().and_then(Word::known).is_none())
                    {
                        self.doubt(NOT_FOLLOWED);
                    }
                }
                _ => self.doubt(NOT_FOLLOWED),
            }
        }
        if !inline {
            return self.run_file(args.first());
        }
        self.read_known(args.first().and_then(Word::known));
        Role::Wrapper
    }

    fn run_file(&mut self, file: Option<&Word>) -> Role {
        let is_stream =
            |file: &str| file.starts_with('-') || file.split('/').any(|part| ["dev", "proc", "stdin"].contains(&part));
        if file.and_then(Word::known).is_none_or(is_stream) {
            self.doubt("it feeds commands to a shell");
        }
        Role::RunsFile
    }

    fn find(&mut self, args: &[Word]) {
        if args.contains(&Word::Unknown) {
            self.doubt(NOT_FOLLOWED);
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
            self.call(&filled_in(command, "{}"));
            rest = after;
        }
    }

    fn read_known(&mut self, source: Option<&str>) {
        match source {
            Some(source) => self.read(source),
            None => self.doubt("a command is only made as it runs"),
        }
    }
}

fn filled_in(command: &[Word], placeholder: &str) -> Vec<Word> {
    let fill = |word: &Word| {
        if word.known().is_some_and(|text| text.contains(placeholder)) { Word::Unknown } else { word.clone() }
    };
    command.iter().map(fill).collect()
}

fn lists(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}
