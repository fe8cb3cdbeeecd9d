//! What becomes of the work when its terminal goes.

use serde_json::json;

use super::*;
use crate::support::model::*;
use crate::support::terminal::Signal;

#[test]
fn over_ssh_the_turn_its_follow_ups_and_tasks_finish_and_then_the_process_exits() {
    let (turn, task) = (Gate::new(), Gate::new());
    let model = Model::script([runs("sleep 300 & touch first").after(&turn), says("Turn done."), runs("touch second")])
        .route("the chore", [runs("touch third").after(&task), says("Chore done.")])
        .otherwise(says("Follow-up done."));
    let mut term = live_over_ssh(&model);
    term.exchange("/bg the chore").submit("start").submit("/queue and then").wait_for("(1 queued)").hang_up();

    turn.open();
    assert!(eventually(|| term.scratch.exists("second")));
    task.open();
    assert_eq!(term.exit_code(), Some(0));
    assert!(term.scratch.exists("first") && term.scratch.exists("third"));
    let saved = exported(&term.scratch);
    assert!(["Turn done.", "Follow-up done.", "Chore done."].iter().all(|text| saved.contains(text)), "{saved}");
    assert!(eventually(|| term.surviving_processes().is_empty()), "{:?}", term.surviving_processes());
    assert_eq!(live_files(&term.scratch), [] as [PathBuf; 0]);
}

#[test]
fn with_no_work_the_process_does_not_linger() {
    let model = Model::script([]);
    assert_eq!(live_over_ssh(&model).hang_up().exit_code(), Some(0));
}

#[test]
fn outside_ssh_the_session_is_saved_and_a_tool_and_an_mcp_server_end_with_it() {
    let model = Model::script([runs("touch started; sleep 301")]);
    let server = r#"
        touch serving
        while read -r line; do
            id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
            case $line in
                *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
                *) result='{"tools":[]}' ;;
            esac
            [ -z "$id" ] || echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$result}"
        done
        sleep 302"#;
    let setup = Terminal::with(&model).mode("full").file("server.sh", server);
    let mut term = live(setup.config("[mcp.stubborn]\ncommand = \"sh\"\nargs = [\"server.sh\"]\n"));
    term.submit("a long job");
    assert!(eventually(|| term.scratch.exists("started") && term.scratch.exists("serving")));

    assert_eq!(term.hang_up().exit_code(), Some(129));
    assert!(eventually(|| term.surviving_processes().is_empty()), "{:?}", term.surviving_processes());
    assert!(exported(&term.scratch).contains("a long job"));
}

#[test]
fn the_setting_overrides_ssh() {
    let gate = Gate::new();
    let model = Model::script([hangs(), says("Done.").after(&gate)]);
    let mut cancels = live(Terminal::with(&model).over_ssh().config("[settings]\non_hangup = \"cancel\"\n"));
    cancels.submit("one");
    model.request(0);
    assert_eq!(cancels.hang_up().exit_code(), Some(129));

    let mut continues = live(Terminal::with(&model).config("[settings]\non_hangup = \"continue\"\n"));
    continues.submit("two");
    gate.reached();
    continues.hang_up();
    gate.open();
    assert_eq!(continues.exit_code(), Some(0));
    assert!(exported(&continues.scratch).contains("Done."));
}

#[test]
fn with_nobody_attached_an_approval_comes_back_blocked() {
    let model = Model::script([runs("touch one"), runs("touch two"), says("Gave up.")]);
    let setup = Terminal::with(&model).mode("ask").over_ssh().config("[settings]\ndetached_approval_secs = 1\n");
    let mut term = live(setup);
    term.submit("go").wait_for_question().type_text("y");

    assert_eq!(term.hang_up().exit_code(), Some(0));
    assert!(!term.scratch.exists("one") && !term.scratch.exists("two"));
    let request = model.request(2);
    assert!(
        request.results().iter().all(|result| result.to_lowercase().contains("blocked")),
        "{:?}",
        request.results()
    );
}

#[test]
fn with_nobody_attached_a_survey_times_out() {
    let survey = json!({ "questions": [{ "kind": "choice", "question": "Which?", "options": ["red", "blue"] }] });
    let model = Model::script([calls("ask_user", survey), says("No answer, then.")]);
    let mut term = live(Terminal::with(&model).over_ssh().config("[survey]\nenabled = true\ntimeout_secs = 10\n"));
    assert_eq!(term.submit("ask me").wait_for_question().hang_up().exit_code(), Some(0));
    let result = model.request(1).last_result().to_lowercase();
    assert!(result.contains("time"), "{result}");
}

#[test]
fn a_signal_still_ends_a_session_that_has_lost_its_terminal() {
    for (signal, code) in [(Signal::TERM, 143), (Signal::INT, 130)] {
        let model = Model::script([runs("touch asked"), hangs()]);
        let setup = Terminal::with(&model).mode("ask").over_ssh().config("[settings]\ndetached_approval_secs = 0\n");
        let mut term = live(setup);
        term.submit("go").wait_for_question().hang_up();
        model.request(1);
        assert_eq!(term.signal(signal).exit_code(), Some(code));
    }
}

#[test]
fn the_transcript_goes_on_after_a_hang_up() {
    let gate = Gate::new();
    let model = Model::script([says("Before.\n").waits(&gate).says("After.")]);
    let mut term = live(Terminal::with(&model).over_ssh().args(["--transcript", "log.txt"]));
    term.submit("go").wait_for("Before.").hang_up();
    gate.open();
    assert_eq!(term.exit_code(), Some(0));
    assert!(term.scratch.read("log.txt").contains("Before.\nAfter."));
}

#[test]
fn a_terminal_that_is_no_longer_read_stalls_nothing_and_is_told_what_it_lost() {
    let gate = Gate::new();
    let model = Model::script([flood().runs("touch done").after(&gate), says("Done."), says("The end.")]);
    let model = model.window(100_000_000);
    let mut term = live_over_ssh(&model);
    term.submit("go").freeze(true);
    gate.open();
    model.request(1);
    assert!(term.scratch.exists("done"));
    // The engine's channel can hold the whole flood. A receipt comes behind it, so the relay has stopped waiting.
    term.scratch.run_alone(&["send", "and then?"]).exits(0);

    term.freeze(false).wait_until("the end", |term| term.raw().contains("The end."));
    assert!(term.raw().contains(&format!("is left out here. `steerline export {}`", id_of(&term))));
    term.quit();
}

#[test]
fn a_pipe_that_stops_reading_for_long_still_gets_every_byte() {
    let model = Model::script([flood().says("The end.")]).window(100_000_000);
    let mut term = Terminal::with(&model).args(["go"]).in_shell(r#""$@" | { sleep 4; cat > log.txt; }"#).spawn();
    assert!(eventually(|| term.scratch.exists("log.txt") && term.scratch.read("log.txt").contains("The end.")));
    assert_eq!(term.scratch.read("log.txt").matches(&"0123456789".repeat(7)).count(), 60_000);
    term.quit();
}
