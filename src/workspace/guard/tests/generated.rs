//! No generated command slips a denied program past the rules.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use proptest::prelude::*;
use proptest::sample::select;

use super::*;

const SPELLINGS: [&str; 9] =
    ["zap", "zap m", "'zap'", "z\"a\"p", "\\zap", "za\\\np", "./zap", ">/dev/null zap", "a=1 zap"];

/// `@` is a command, and `%` is that command as one quoted word.
const FRAMES: [&str; 36] = [
    "echo a; @",
    "echo a\n@",
    "echo a && @",
    "! echo a || @",
    "echo a | @",
    "@ | echo a",
    "@ & wait",
    "( @ )",
    "{ @; }",
    "echo $( @ )",
    "echo \"a $( @ )\"",
    "echo `@`",
    "echo ${v:-$( @ )}",
    "echo $(( 1$( @ ) ))",
    "echo a <( @ )",
    "echo <<< \"$( @ )\"",
    "echo > \"/dev/null$( @ )\"",
    "v=$( @ )",
    "v=( $( @ ) )",
    "[[ -n $( @ ) ]]",
    "echo <<E\n$( @ )\nE\necho",
    "echo <<'E' && eval %\ntext\nE\necho",
    "echo # note\n@",
    "if echo; then @; fi",
    "for v in 1; do @; done",
    "case a in a) @ ;; esac",
    "f() { @; }; f",
    "time @",
    "command @",
    "env -- @",
    "eval %",
    "trap % EXIT",
    "bash -c %",
    "echo % | bash",
    "echo a | xargs bash -c %",
    "find . -maxdepth 0 -exec bash -c % \\;",
];

/// Pieces at which a parser and a shell could disagree. Nothing that they can spell leaves its folder.
const NOISE: &[&str] = &[
    " ", "\n", "\t", "\r", "\\", "\\\n", "\\ ", "'", "\"", "`", "#", " #", ";", "|", "(", ")", "{", "}", "[", "]", "$",
    "$(", "${v:-", "$'", "<<E", "<<-E", "\nE\n", "E", "<", ">", "=", "!", "&&", "0>x ", "{v}>x ", " <<<x ", "echo ",
    "zap", "\u{a0}",
];

fn compound() -> impl Strategy<Value = String> {
    (select(&SPELLINGS[..]), prop::collection::vec(select(&FRAMES[..]), 0..4)).prop_map(|(program, frames)| {
        frames.into_iter().fold(program.to_owned(), |inner, frame| match frame.split_once('%') {
            Some((before, after)) => format!("{before}{}{after}", script::words::quote(&inner)),
            None => frame.replace('@', &inner),
        })
    })
}

/// Without a slash, noise can't redirect into another folder; without a function, it can't recurse.
fn harmless(command: &str) -> String {
    command.replace("./", "").replace('/', "").replace("; }; f", "; }")
}

fn mangled() -> impl Strategy<Value = String> {
    let edits = prop::collection::vec((any::<prop::sample::Index>(), select(NOISE)), 1..5);
    (compound(), edits).prop_map(|(command, edits)| {
        edits.into_iter().fold(harmless(&command), |mut command, (place, noise)| {
            command.insert_str(command.floor_char_boundary(place.index(command.len() + 1)), noise);
            command
        })
    })
}

/// Runs the command for real, with nothing on the path but the wrappers and a `zap` that reports itself.
fn bash_runs_zap(command: &str, setting: &Setting) -> bool {
    let folder = &setting.places.paths.workspace;
    let bash = installed("bash").expect("this test needs bash");
    for program in
        ["bash", "env", "xargs", "find"].map(|name| installed(name).expect("this test needs coreutils and findutils"))
    {
        std::os::unix::fs::symlink(&program, setting.places.paths.home.join(program.file_name().unwrap())).unwrap();
    }
    fs::write(folder.join("zap"), "#!/bin/sh\n: > \"$HOME/zapped\"\n").unwrap();
    fs::set_permissions(folder.join("zap"), fs::Permissions::from_mode(0o755)).unwrap();
    let mut shell = Command::new(bash);
    shell.arg0("bash").args(["-c", "--", command]).current_dir(folder).env_clear().stdin(Stdio::null());
    shell.env("PATH", std::env::join_paths([folder, &setting.places.paths.home]).unwrap()).env("HOME", folder);
    shell.output().unwrap();
    folder.join("zapped").exists()
}

fn installed(program: &str) -> Option<PathBuf> {
    ["/usr/bin", "/bin"].into_iter().map(|folder| Path::new(folder).join(program)).find(|path| path.exists())
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_compound_hides_a_denied_program(command in compound()) {
        prop_assert_ne!(Setting::new(Mode::Full).deny(&["bash(zap *)"]).verdict(&run(&command)), Verdict::Runs);
        prop_assert_ne!(Setting::new(Mode::Ask).allow(&["bash(echo *)"]).verdict(&run(&command)), Verdict::Runs);
    }

    #[test]
    fn a_mangled_compound_that_passes_does_not_run_it_in_a_real_shell(command in mangled()) {
        let setting = Setting::new(Mode::Full).deny(&["bash(zap *)"]);
        prop_assert!(setting.verdict(&run(&command)) != Verdict::Runs || !bash_runs_zap(&command, &setting));
    }
}
