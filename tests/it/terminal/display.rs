//! What the conversation looks like.

use serde_json::json;

use crate::support::model::*;
use crate::support::terminal::{Key, Terminal};

#[test]
fn a_turn_reads_as_a_few_quiet_lines() {
    let reads = calls("read", json!({"path": "a.txt"})).calls("read", json!({"path": "b.txt"}));
    let edit = calls("edit", json!({"path": "a.txt", "old_string": "old", "new_string": "new"}));
    let model = Model::script([reads, edit, runs("seq 8"), thinks("Hmm. ".repeat(40)).says("It is **done**.")]);
    let mut term = Terminal::with(&model).mode("full").file("a.txt", "old\n").file("b.txt", "1\n2\n").start();
    term.exchange("go");
    let expected = format!(
        "> go
▸ read a.txt  1 line
▸ read b.txt  2 lines
▸ edit a.txt  +1 -1
  1 -old
  1 +new
▸ bash seq 8  (5 earlier lines: /output 4)
  6
  7
  8
thinking: {}…

It is done.
",
        "Hmm. ".repeat(12)
    );
    assert!(term.shows(&expected) && term.shows(" s · context "), "{}", term.screen());
    term.exchange("/output 4").wait_for("\n1\n2\n3\n4\n");
}

#[test]
fn a_run_of_reads_folds_into_a_line_that_output_opens() {
    let read = |step: Step, name| step.calls("read", json!({ "path": name }));
    let model = Model::script([["a", "b"].into_iter().fold(nothing(), read), read(nothing(), "c"), hangs()]);
    let setup = Terminal::with(&model).mode("full").file("a", "first").file("b", "second").file("c", "third");
    let mut term = setup.start();
    term.submit("go").wait_for("> go\n▸ read a, b, c  (/output 1-3)\nWorking…").submit("/output 1-3");
    term.wait_for("(/output 1-3)\n> /output 1-3\nread a\nfirst\nread b\nsecond\nread c\nthird");
    assert_eq!(term.count("▸"), 1);
}

#[test]
fn a_script_keeps_its_lines_and_is_whole_wherever_it_is_kept() {
    let script = format!("{}echo last", "true\n".repeat(24));
    let model = Model::script([runs(&script), says("Done.")]);
    let mut term = Terminal::with(&model).mode("full").args(["--transcript", "log"]).start();
    term.exchange("go").wait_for("▸ bash true\n  │ true\n").wait_for("(5 more lines of the command: /output 1)");
    assert!(term.scratch.read("log").contains("\n  | echo last\n"));
    term.exchange("/output 1").wait_for(&format!("{script}\nlast")).quit();
    let export = term.scratch.steerline().arg("export").output().unwrap();
    assert!(String::from_utf8_lossy(&export.stdout).contains(&script), "{export:?}");
}

#[test]
fn a_failure_shows_its_reason_first() {
    let edit = calls("edit", json!({"path": "a", "old_string": "line 5 of nine\nx", "new_string": ""}));
    let model = Model::script([calls("read", json!({"path": "a"})), edit, runs("seq 9; exit 3"), says("Done.")]);
    let text: String = (1..=9).map(|number| format!("line {number} of 9\n")).collect();
    let mut term = Terminal::with(&model).mode("full").file("a", text).start();
    term.exchange("go").wait_for("failed: a was not changed: old_string was not found");
    term.wait_for("▸ bash seq 9; exit 3  failed: exit code 3  (4 earlier lines: /output 3)\n  5\n");
}

#[test]
fn the_live_row_shows_the_time_the_mode_and_the_activity() {
    let gates = [Gate::new(), Gate::new()];
    let model = Model::script([thinks("Hmm.").waits(&gates[1]).runs("sleep 300").after(&gates[0])]);
    let mut term = Terminal::start(&model);
    let row_ends = |end: &'static str| move |term: &Terminal| term.row().ends_with(end) && !term.row().contains(" 0 s");
    term.submit("go").wait_until("the wait", row_ends(" s · full mode · waiting for the server"));
    gates[0].open();
    term.wait_until("the thinking", row_ends(" · thinking"));
    gates[1].open();
    term.wait_until("the command", row_ends(" · running bash"));
}

#[test]
fn the_live_row_names_a_file_that_is_being_written() {
    let half = format!(r#"{{"path": "big.py", "content": "{}"#, "x".repeat(12_500));
    let model = Model::script([says("Here goes").calls_raw("write", &half).hangs()]);
    Terminal::start(&model).submit("go").wait_for("Here goes\nWorking…").wait_for(" · writing big.py 12 KB");
}

#[test]
fn the_last_line_shows_how_full_the_context_is_and_not_a_sum() {
    let model = Model::script([runs("true").usage(30_000, 10), says("Done.").usage(31_000, 10)]).window(100_000);
    Terminal::start(&model).exchange("go").wait_for(" s · context 32% of 100k");
}

#[test]
fn the_users_lines_have_a_colour_of_their_own() {
    let model = Model::script([hangs()]);
    let mut term = Terminal::start(&model);
    term.submit("go").wait_for_row("Working…").submit("on").wait_for("(1 steered)");
    assert!(
        ["go", "> on"].iter().all(|text| term.raw().contains(&format!("\x1b[35m{text}\x1b[0m"))),
        "{:?}",
        term.raw()
    );
}

#[test]
fn a_steer_does_not_split_a_word() {
    for args in [&[][..], &["--plain"]] {
        let gate = Gate::new();
        let model = Model::script([says("- Half a sen").waits(&gate).says("tence."), says("ok")]);
        let mut term = Terminal::with(&model).args(args.iter().copied()).start();
        term.submit("go").wait_for("Half a").submit("more").wait_for("> more (1 steered)");
        gate.open();
        term.wait_for("\n  sentence.\n");
        assert_eq!(term.count("sen"), 1, "{}", term.screen());
    }
}

#[test]
fn verbose_shows_all_the_reasoning() {
    let model = Model::script([thinks("Hmm. ".repeat(40)).says("Yes.")]);
    Terminal::with(&model).args(["--verbose"]).start().exchange("go").wait_for_count("Hmm.", 40);
}

#[test]
fn a_running_command_shows_its_latest_line() {
    let model = Model::script([runs("seq -f step%g 3; sleep 300")]);
    let mut term = Terminal::start(&model);
    term.submit("go").wait_for("  step3\nWorking…").press(Key::Esc).wait_for("Interrupted").wait_for_prompt();
    assert!(!term.shows("step3") && !term.shows("Working"), "{}", term.screen());
    term.exchange("/output").wait_for("step1\nstep2\nstep3");
}

#[test]
fn the_working_row_returns_under_a_silent_stream_or_command() {
    for step in [says("Half a line").hangs(), runs("sleep 300 # 🙂")] {
        let model = Model::script([step]);
        let mut term = Terminal::start(&model);
        term.submit("go")
            .wait_until("the row", |term| ["line", "🙂"].iter().any(|end| term.shows(&format!("{end}\nWorking…"))));
    }
}

#[test]
fn the_users_own_command_shows_all_its_output() {
    let mut term = Terminal::start(&Model::script([]));
    term.exchange("!seq 7").wait_for("> !seq 7\n1\n2\n3\n4\n5\n6\n7\n");
}

#[test]
fn a_long_command_is_not_broken_even_by_a_steer() {
    let (gate, command) = (Gate::new(), format!("echo {}", "x".repeat(295)));
    let reply = says(format!("```sh\n{}", &command[..150])).waits(&gate).says(format!("{}\n```", &command[150..]));
    let model = Model::script([reply, says("ok")]);
    let mut term = Terminal::start(&model);
    term.submit("go").wait_for("\necho xxx").submit("and more");
    gate.open();
    term.wait_for("ok");
    assert!(term.count("echo") == 1 && term.shows(&format!("\n{command}\n")), "{}", term.screen());
}

#[test]
fn streamed_text_costs_next_to_no_extra_bytes() {
    let words: Vec<_> = (1..=5000).map(|n| format!("w{n}{}", if n % 12 == 0 { "\n" } else { " " })).collect();
    let model = Model::script([streams(&words)]);
    let mut term = Terminal::start(&model);
    let extra = term.exchange("go").raw().replace("\r\n", "\n").len() - words.concat().len();
    assert!(extra < 1000, "{extra} extra bytes");
}

#[test]
fn control_codes_from_a_model_or_a_tool_never_reach_the_terminal() {
    let tool = runs(r"printf '\033[2Jtool\033]0;title\007 text\n'");
    let model = Model::script([tool, streams(["a\x1b", "[?1049hb\x1b]52;c;ZXZpbA==", "\x07c\u{9b}d\x08"])]);
    let mut term = Terminal::start(&model);
    term.exchange("go").wait_for("tool text").wait_for("abcd").exchange("/output");
    for code in ["\x1b[2J", "\x1b]", "1049", "\u{9b}", "\x08"] {
        assert!(!term.raw().contains(code), "{code:?} in {:?}", term.raw());
    }
}

#[test]
fn no_color_leaves_out_every_style() {
    let model = Model::script([runs("false"), says("# Title\n`code`")]);
    let mut term = Terminal::with(&model).mode("full").env("NO_COLOR", "1").start();
    term.exchange("go").wait_for("# Title\n`code`");
    let is_style = |code: &str| code.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').starts_with('m');
    assert!(!term.raw().split("\x1b[").skip(1).any(is_style), "{:?}", term.raw());
}

#[test]
fn timestamps_are_optional() {
    let model = Model::script([says("Hello.")]);
    let mut term = Terminal::with(&model).config("[settings]\ntimestamps = true").start();
    let shape = term.exchange("go").screen().replace(|c: char| c.is_ascii_digit(), "0");
    assert!(shape.contains("[00:00:00] Hello."), "{shape}");
}

#[test]
fn a_narrow_window_wraps_a_wide_draft_and_leaves_nothing_behind() {
    let (gate, draft) = (Gate::new(), "日本語のテキスト and 🙂 some more");
    let model = Model::script([says("Done.").after(&gate), says("Again.")]);
    let mut term = Terminal::with(&model).size(16, 10).start();
    term.submit("go");
    gate.reached();
    term.submit(draft).wait_for("(1 steered)");
    gate.open();
    term.wait_for("Again.").wait_for_prompt();
    assert!(term.shows(&format!("> go\n> {draft} (1 steered)\nDone.\n")), "{}", term.screen());
}

#[test]
fn thirty_turns_and_two_resizes_leave_each_turn_once() {
    let model = Model::always(answers(|request| says(format!("answer {}.", request.prompts().len()))));
    let mut term = Terminal::start(&model);
    for turn in 1..=30 {
        match turn {
            10 => term.resize(60, 24),
            20 => term.resize(100, 24),
            _ => &mut term,
        }
        .exchange(&format!("turn {turn}."));
    }
    let screen = term.screen();
    assert!((1..=30).all(|n| screen.matches(&format!("> turn {n}.\nanswer {n}.")).count() == 1), "{screen}");
    assert_eq!((term.count("turn"), term.count("Working")), (30, 0));
    assert!(!term.raw().contains("\x1b[6n"), "the terminal is never queried");
}
