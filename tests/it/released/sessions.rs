//! Sessions that 0.2.0 saved are listed, resumed and exported whole.

use std::fs;

use serde_json::json;

use super::stored::*;
use super::{assert_in_order, assert_no_warning, events_of};
use crate::support::model::*;
use crate::support::scratch::Scratch;

/// Resumes a session with the message "Go on", and returns what the model was sent.
#[track_caller]
fn resume(scratch: &Scratch, id: &str, api: Api) -> Request {
    let model = Model::script([says("Going on.")]).api(api);
    let ran = scratch.run(&model, &["--json", "--mode", "full", "--resume", id, "-p", "Go on"]).exits(0);
    assert_no_warning(&ran);
    assert_eq!(events_of(&ran, "session")[0]["id"], id);
    model.request(0)
}

/// Checks that the history has these items in this order, each as its role and a part of its text.
/// Nothing else may stand between them but more text in the user's role, such as a note from steerline.
#[track_caller]
fn assert_history(request: &Request, expected: &[(&str, &str)]) {
    let mut expected = expected.iter().peekable();
    for item in &request.items {
        let (role, text) = match item {
            Item::User(text) => ("user", text.clone()),
            Item::Said(text) => ("said", text.clone()),
            Item::Call { tool, arguments, .. } => ("call", format!("{tool} {arguments}")),
            Item::Result { text, .. } => ("result", text.clone()),
            Item::Thought(_) | Item::Media { .. } => continue,
        };
        let mut is_expected = false;
        while expected.next_if(|(wanted, part)| *wanted == role && text.contains(part)).is_some() {
            is_expected = true;
        }
        assert!(is_expected || role == "user", "got {item:?} for {:?} in {request:#?}", expected.peek());
    }
    assert_eq!(expected.next(), None, "{request:#?}");
}

#[test]
fn they_are_listed_newest_first_with_their_titles() {
    let listing = used_by_release().run_alone(&["sessions"]).exits(0).stdout;
    let sessions = [
        [KILLED, "Write the report"],
        [UNDONE, "Greet the world"],
        [STEERED, "Run the tests"],
        [COMPACTED, "Port the parser"],
        [TASKS, "Start the server"],
        [SURVEY, "Plan a shop"],
    ];
    assert_in_order(&listing, sessions.as_flattened());
}

#[test]
fn an_attachment_and_a_survey_reach_the_model_in_every_dialect() {
    for api in Api::ALL {
        assert_history(
            &resume(&used_by_release(), SURVEY, api),
            &[
                ("user", "Plan a shop from @notes.txt"),
                ("user", "The café opens at nine."),
                ("call", r#"ask_user {"questions":[{"kind":"choice","question":"Which store?""#),
                ("result", "A: SQLite\n2. Q: Which port?\n   A: 8443\n3. Q: Any remarks?\n   A: (skipped)"),
                ("said", "SQLite it is."),
                ("user", "Leave a mark"),
                ("call", r#"bash {"command":"touch by-rule"}"#),
                ("result", ""),
                ("said", "Touched it."),
                ("user", "Go on"),
            ],
        );
    }
}

#[test]
fn each_tasks_result_reaches_the_model_once_and_its_work_never() {
    let request = resume(&used_by_release(), TASKS, Api::Chat);
    assert_history(
        &request,
        &[
            ("user", "Start the server"),
            ("call", r#""background":true"#),
            ("result", "Running in the background as task t1."),
            ("said", "The server runs."),
            ("user", "The audit found nothing."),
            ("user", "Build it"),
            ("call", "echo build passed"),
            ("result", "Moved to t3"),
            ("user", "The user moved the work above to background task t3."),
            ("user", "The build is done."),
            ("user", "completed:\nserver stopped"),
            ("user", "How did they go?"),
            ("said", "All three have ended."),
            ("user", "Go on"),
        ],
    );
    let results = ["The audit found nothing.", "The build is done.", "There are three files."];
    assert_eq!(results.map(|result| request.count(result)), [1; 3], "{request:#?}");
}

#[test]
fn tasks_keep_their_ids_and_results_and_a_new_one_takes_the_next_id() {
    let scratch = used_by_release();
    let model = Model::script([says("Dug.")]);
    let script = "/tasks t1\n/tasks t2\n/tasks t3\n/tasks t4\n/bg Dig\n";
    let ran = scratch.script(&model, &["--json", "--mode", "full", "--resume", TASKS], script).exits(0);
    let shown: String = events_of(&ran, "output").iter().map(|output| output["text"].to_string()).collect();
    let results = ["server stopped", "The audit found nothing.", "The build is done.", "There are three files."];
    assert_in_order(&shown, &results);
    assert_eq!(events_of(&ran, "task_start")[0]["task"], "t5");
}

#[test]
fn a_summary_and_the_survey_answers_stand_for_what_was_compacted() {
    let request = resume(&used_by_release(), COMPACTED, Api::Chat);
    assert_history(
        &request,
        &[
            ("user", "The parser is being ported."),
            ("user", "Q: Which language?\n   A: Rust"),
            ("user", "What comes next?"),
            ("said", "The lexer comes next."),
            ("user", "Go on"),
        ],
    );
    assert!(!request.contains("A long account"));
}

#[test]
fn a_steer_an_interrupt_a_users_command_and_a_change_of_mode_keep_their_places() {
    let request = resume(&used_by_release(), STEERED, Api::Chat);
    assert_history(
        &request,
        &[
            ("user", "Run the tests"),
            ("said", "Running the tests."),
            ("call", "echo 12 passed"),
            ("result", "12 passed"),
            ("user", "Use tabs"),
            ("said", "Tabs from now on."),
            ("user", "Run the slow tests"),
            ("call", "echo never"),
            ("result", "interrupted by the user"),
            ("user", "The user interrupted you here"),
            ("user", "echo my own command"),
            ("user", "Write a file"),
            ("user", "Permission mode: read-only"),
            ("call", "denied.txt"),
            ("result", "Denied: the mode is read-only."),
            ("said", "I may not write."),
            ("user", "Go on"),
        ],
    );

    // The log's last word is read-only, so the model has to be told that the mode is now another.
    let mut news = request.items.iter().rev().take_while(|item| matches!(item, Item::User(_)));
    assert!(news.any(|item| matches!(item, Item::User(text) if text.contains("full"))), "{request:#?}");
}

#[test]
fn the_latest_session_is_continued_and_the_call_that_a_kill_left_open_gets_a_result() {
    let (scratch, model) = (used_by_release(), Model::script([says("Going on.")]));
    scratch.run(&model, &["-c", "-p", "Go on"]).exits(0);
    assert_history(
        &model.request(0),
        &[("user", "Write the report\nand sign it “Zoë”"), ("call", "echo half"), ("result", ""), ("user", "Go on")],
    );
}

#[test]
fn a_resume_only_adds_to_the_log_and_the_next_resume_reads_both_parts() {
    for id in [SURVEY, TASKS, COMPACTED, STEERED, UNDONE, KILLED] {
        let scratch = used_by_release();
        let log = scratch.logs().into_iter().find(|log| log.file_stem().unwrap() == id).unwrap();
        let before = fs::read(&log).unwrap();
        let (first, second) = (resume(&scratch, id, Api::Chat), resume(&scratch, id, Api::Chat));
        assert!(second.extends(&first) && second.contains("Going on."), "{first:#?}\n{second:#?}");
        assert!(fs::read(&log).unwrap().starts_with(&before), "{id}");
    }
}

#[test]
fn a_fork_has_the_history_and_leaves_the_original_alone() {
    let (scratch, model) = (used_by_release(), Model::script([says("Forked.")]));
    let before = scratch.run_alone(&["export", SURVEY]).exits(0).stdout;
    let ran = scratch.run(&model, &["--json", "--resume", &SURVEY[..4], "--fork", "-p", "Go on"]).exits(0);
    assert_ne!(events_of(&ran, "session")[0]["id"], json!(SURVEY));
    assert!(model.request(0).contains("A: 8443"));
    assert_eq!(scratch.run_alone(&["export", SURVEY]).stdout, before);
}

#[test]
fn an_export_has_every_message_call_answer_and_task() {
    let scratch = used_by_release();
    let sessions: [(&str, &[&str]); 6] = [
        (SURVEY, &["Plan a shop", "Which store?", "SQLite", "8443", "SQLite it is.", "touch by-rule", "Touched it."]),
        (
            TASKS,
            &[
                "Start the server",
                "The audit found nothing.",
                "Build it",
                "The build is done.",
                "There are three files.",
            ],
        ),
        (COMPACTED, &["Port the parser", "Rust", "A long account", "What comes next?", "The lexer"]),
        (STEERED, &["Running the tests.", "12 passed", "Use tabs", "echo my own command", "denied.txt", "I may not"]),
        (UNDONE, &["Greet the world", "+Hello, world", "rm obsolete.txt", "farewell.txt", "Said goodbye."]),
        (KILLED, &["and sign it “Zoë”", "echo half > report.txt"]),
    ];
    for (id, parts) in sessions {
        let ran = scratch.run_alone(&["export", id]).exits(0);
        assert_in_order(&ran.stdout, parts);
        assert_eq!(ran.stderr, "");
    }
    scratch.run_alone(&["export"]).exits(0).prints("Write the report");
}
