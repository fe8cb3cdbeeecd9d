//! `ask_user`, on a normal terminal and a dumb one.

use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::scratch::Scratch;
use crate::support::terminal::{Key, Signal, Terminal};

const TERMS: [&str; 2] = ["xterm-256color", "dumb"];

fn asks(questions: Value) -> Step {
    calls("ask_user", json!({"questions": questions}))
}

fn input(kind: &str) -> Value {
    json!({"kind": "input", "question": format!("Which {kind}?"), "input_type": kind})
}

fn store() -> Value {
    json!({"kind": "choice", "question": "Which store?", "options": ["Postgres", "SQLite"], "option_descriptions": ["in compose"]})
}

fn surveying(model: &Model, kind: &str, settings: &str) -> Terminal {
    let config = format!("[survey]\nenabled = true\n{settings}");
    let mut term = Terminal::with(model).mode("full").env("TERM", kind).config(&config).start();
    term.submit("go");
    term
}

#[test]
fn each_input_type_is_taken_as_people_type_it() {
    for kind in TERMS {
        let questions = ["text", "url", "number", "date", "email", "textarea"].map(input);
        let model = Model::script([asks(json!(questions)), says("thanks")]);
        let mut term = surveying(&model, kind, "max_questions = 6");
        term.wait_for("Question 1 of 6")
            .answer("plain words")
            .answer("no url")
            .wait_for("not a URL")
            .answer("example.com");
        term.answer("1,000").answer("03/04/2027").wait_for("ambiguous").answer("3 March 2027").answer("me@example.com");
        term.wait_for("end with an empty line").answer("first").answer("  second").answer("").wait_for("thanks");

        assert_eq!(
            model.request(1).last_result(),
            "1. Q: Which text?\n   A: plain words\n2. Q: Which url?\n   A: https://example.com\n\
             3. Q: Which number?\n   A: 1000\n4. Q: Which date?\n   A: 2027-03-03\n\
             5. Q: Which email?\n   A: me@example.com\n6. Q: Which textarea?\n   A: first\n  second"
        );
    }
}

#[test]
fn choices_go_by_number_name_or_other() {
    for kind in TERMS {
        let several =
            json!({"kind": "choice", "question": "Targets?", "options": ["x86", "arm", "wasm"], "multi_select": true});
        let model = Model::script([asks(json!([store(), store(), several])), says("thanks")]);
        let mut term = surveying(&model, kind, "");
        term.wait_for("  1. Postgres   in compose\n  2. SQLite\n  3. Other").answer("9").wait_for("not on the list");
        term.answer("sqlite").answer("3").wait_for("Your own answer").answer("Redis").answer("1-2").wait_for("thanks");

        let request = model.request(1);
        let answers: Vec<_> = request.last_result().lines().filter_map(|line| line.strip_prefix("   A: ")).collect();
        assert_eq!(answers, ["SQLite", "Redis", "x86, arm"]);
        assert!(!request.last_result().contains("Postgres"));
    }
}

#[test]
fn skipping_and_going_back_lose_no_answer() {
    for kind in TERMS {
        let model = Model::script([asks(json!([store(), input("text"), input("url"), input("date")])), says("thanks")]);
        let mut term = surveying(&model, kind, "max_questions = 4");
        term.answer("1").answer("/back").wait_for("Enter keeps your answer: Postgres").answer("");
        term.answer("/tasks").wait_for("No tasks.").answer("").answer("example.com").answer("/skip").wait_for("thanks");

        let request = model.request(1);
        let answers: Vec<_> = request.last_result().lines().filter_map(|line| line.strip_prefix("   A: ")).collect();
        assert_eq!(answers, ["Postgres", "(skipped)", "https://example.com", "(skipped)"]);
        assert!(request.last_result().contains("use your own judgment"));
    }
}

#[test]
fn a_cancel_keeps_the_answers_given() {
    for (kind, key) in TERMS.into_iter().zip([Key::Esc, Key::Ctrl('c')]) {
        let model = Model::script([asks(json!([store(), input("text")])), says("ok")]);
        let mut term = surveying(&model, kind, "");
        term.answer("2").wait_for("Question 2").wait_for_question().press(key).wait_for("Interrupted").exchange("hi");
        assert!(model.request(1).last_result().contains("A: SQLite\n2. Q: Which text?\n   A: (cancelled"));
    }
}

#[test]
fn a_timeout_picks_nothing_and_sends_no_half_answer() {
    std::thread::scope(|scope| {
        for kind in TERMS {
            scope.spawn(move || {
                let model = Model::script([asks(json!([input("text"), store()])), says("deciding")]);
                let mut term = surveying(&model, kind, "timeout_secs = 1");
                term.wait_for("Using 10").answer("mine").wait_for("Question 2").wait_for_question().type_text("Postg");
                term.wait_for("deciding");

                assert!(model.request(1).last_result().contains("A: mine\n2. Q: Which store?\n   A: (timed out)"));
                assert_eq!(model.request(1).user_texts(), ["go"]);
            });
        }
    });
}

#[test]
fn the_limit_counts_questions_over_the_whole_turn() {
    let two = || asks(json!([input("text"), store()]));
    let model = Model::script([two(), two(), two(), says("end"), asks(json!([store()])), says("again")]);
    let mut term = surveying(&model, TERMS[0], "");
    term.answer("a").answer("1").wait_for("Question (120 s").answer("b").wait_for("end").wait_for_prompt();
    assert!(model.request(2).last_result().contains("1 more question"));
    assert!(model.request(3).last_result().ends_with("Decide for yourself, and say what you assumed."));

    term.submit("more").answer("2").wait_for("again");
}

#[test]
fn a_huge_survey_is_cut_to_the_limits() {
    let options: Vec<_> = (0..1000).map(|number| format!("option {number}")).collect();
    let mut questions = vec![json!({"kind": "choice", "question": "why ".repeat(250_000), "options": options})];
    questions.resize(1000, input("text"));
    let model = Model::script([asks(json!(questions)), says("thanks")]).window(1_000_000);
    let mut term = surveying(&model, TERMS[0], "");
    term.wait_for("21. Other").answer("/skip").wait_for("thanks");

    let request = model.request(1);
    for note in ["cut to 2000 bytes", "cut to 20 options", "997 more questions"] {
        assert!(request.last_result().contains(note), "{note}");
    }
}

#[test]
fn waiting_messages_stay_waiting_and_the_draft_is_kept() {
    let gate = Gate::new();
    let model = Model::script([asks(json!([store()])).after(&gate), says("thanks")]);
    let mut term = surveying(&model, TERMS[0], "");
    gate.reached();
    term.submit("1").wait_for("(1 steered)").type_text("half a thought");
    gate.open();
    term.answer("2").wait_for("thanks").wait_for_row("> half a thought");
    assert!(model.request(1).last_result().ends_with("A: SQLite"));
    assert_eq!(model.request(1).last_user_text(), "1");
}

#[test]
fn it_is_offered_only_where_a_person_can_answer() {
    let model = Model::script([asks(json!([store()])), says("ok")]);
    Scratch::new().run(&model, &["--survey", "--mode", "full", "-p", "go"]).exits(0);
    assert!(model.request(0).tool("ask_user").is_none());
    assert!(model.request(1).last_result().starts_with("Nobody can answer"));
}

#[test]
fn the_switch_is_saved_and_answers_outlive_it() {
    let model = Model::script([says("ok"), asks(json!([store()])), says("thanks"), says("ok")]);
    let mut term = Terminal::start(&model);
    term.exchange("/survey").wait_for("enabled = false, max_questions = 3, timeout_secs = 120").exchange("one");
    term.exchange("/survey on").submit("two").answer("2").wait_for("thanks");
    assert_eq!(term.scratch.read(term.scratch.config_file()).trim(), "[survey]\nenabled = true");

    term.exchange("/survey off").exchange("what did I say?");
    assert_eq!([0, 1, 3].map(|number| model.request(number).tool("ask_user").is_some()), [false, true, false]);
    assert!(model.request(3).contains("A: SQLite"));
}

#[test]
fn answers_survive_a_kill_and_show_on_resume_and_in_export() {
    let model = Model::script([asks(json!([store(), input("text")])), says("ok")]);
    let mut term = surveying(&model, TERMS[0], "");
    term.answer("2").wait_for("Question 2").signal(Signal::KILL).exit_code();

    let mut resumed = Terminal::with(&model).scratch(&term.scratch).args(["-c"]).start();
    resumed.wait_for("A1: SQLite").exchange("hi").quit();
    assert!(model.request(1).contains("A: SQLite"));
    term.scratch.run_alone(&["export"]).exits(0).prints("Which store?").prints("SQLite");
}
