//! Flags, and the subcommands that only print.

use crate::support::scratch::{Running, Scratch};

#[test]
fn help_has_examples_and_version_has_the_number() {
    let scratch = Scratch::new();
    let help = scratch.run_alone(&["--help"]).exits(0).prints("git diff | steerline -p").prints("--max-rounds").stdout;
    assert_eq!(help.lines().find(|line| line.len() > 80), None);
    scratch.run_alone(&["--version"]).exits(0).prints(env!("CARGO_PKG_VERSION"));
}

#[test]
fn bad_usage_exits_2_and_names_the_cause() {
    let scratch = Scratch::new();
    for (line, cause) in [
        ("--mode yolo", "read-only, ask, auto, full"),
        ("--api messages", "--api needs --base-url"),
        ("--base-url localhost:8080", "expected a URL"),
        ("--local --base-url http://127.0.0.1:0/v1", "--local can't be used with --base-url"),
        ("--fork", "--fork needs -c or --resume"),
        ("-c --resume abc", "cannot be used with"),
        ("-p one two", "one message, in quotes"),
        ("-p one two three", "one message, in quotes"),
        ("fix the bug", "one message, in quotes"),
        ("--max-rounds 0", "--max-rounds"),
        ("--max-cost nan", "above zero"),
        ("--json sessions", "a subcommand takes no"),
        ("send --steer --queue hi", "cannot be used with"),
        ("-C missing -p hi", "can't work in missing"),
        ("--config missing.toml -p hi", "missing.toml"),
    ] {
        let ran = scratch.run_alone(&line.split(' ').collect::<Vec<_>>()).exits(2).warns(cause);
        assert_eq!(ran.stdout, "", "{line}");
    }
}

#[test]
fn completions_and_the_manual_need_no_working_config() {
    let scratch = Scratch::new();
    scratch.config("not toml");
    for shell in ["bash", "zsh", "fish"] {
        scratch.run_alone(&["completions", shell]).exits(0).prints("max-rounds").prints("read-only");
    }
    scratch.run_alone(&["man"]).exits(0).prints(".TH steerline 1").prints(r"\-\-max\-rounds");
}

#[test]
fn a_subcommand_whose_reader_has_left_exits_quietly() {
    let scratch = Scratch::new();
    for args in [&["man"][..], &["completions", "bash"], &["--help"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = Running::start_with_stdout(scratch.steerline().args(args), writer).finish().exits(0);
        assert_eq!(ran.stderr, "");
    }
}
