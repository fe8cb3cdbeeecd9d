//! Background tasks, from the user's side and the model's.

use serde_json::{Value, json};

use super::runs_held;
use crate::support::model::*;
use crate::support::scratch::Scratch;
use crate::support::terminal::{Key, Signal, Terminal};

fn task(arguments: Value) -> Step {
    calls("task", arguments)
}

#[test]
fn a_task_works_apart_and_its_result_reaches_the_model_once() {
    let gate = Gate::new();
    let model = Model::always(says("ok"))
        .route("audit", [says("NOISE").runs("echo scanning").after(&gate), says("All clean.")]);
    let mut term = Terminal::start(&model);
    term.exchange("/tasks").wait_for("No tasks.").exchange("/bg").wait_for("/bg PROMPT starts a new task");
    term.exchange("secret plan").exchange("/bg audit the code").wait_for("t1 started").type_text("my draft");
    gate.open();
    term.wait_for("t1 completed: All clean.")
        .wait_for_row("> my draft")
        .press(Key::Enter)
        .wait_for_count("ok\n", 2)
        .exchange("more");

    let of_task = model.request_with("audit the code");
    assert!(!of_task.contains("secret plan") && of_task.tool("task").is_none() && of_task.tool("ask_user").is_none());
    assert!(!term.shows("NOISE"));
    assert_eq!(model.last_request().count("Task t1 (audit the code) completed:\nAll clean."), 1);

    term.exchange("/tasks t1").wait_for("bash echo scanning").wait_for("Tokens:");
    term.exchange("/tasks t7").wait_for("The tasks are: t1.");
}

#[test]
fn esc_spares_tasks_and_stop_ends_them() {
    let model = Model::script([says("thinking").hangs()]).route("slow", [runs_held()]);
    let mut term = Terminal::start(&model);
    term.exchange("/bg slow job").wait_until_held().submit("go").wait_for("thinking").press(Key::Esc);
    term.wait_for("Still running: t1 (slow job)").wait_for_prompt();
    assert!(!term.surviving_processes().is_empty());

    term.exchange("/stop t1").wait_for("t1 stopped");
    assert!(term.surviving_processes().is_empty());
    term.exchange("/stop t1").wait_for("t1 has already ended: stopped");
}

#[test]
fn new_names_tasks_and_none_haunts_the_next_conversation() {
    let model = Model::script([says("ok")]).route("slow", [runs_held()]);
    let mut term = Terminal::start(&model);
    term.exchange("/bg slow job").wait_until_held().submit("/new").wait_for("cancel t1 (slow job)").answer("y");
    term.exchange("/tasks").wait_for("No tasks.").exchange("hi");
    assert!(term.surviving_processes().is_empty());
    assert_eq!(model.last_request().user_texts(), ["hi"]);
}

#[test]
fn tasks_never_prompt() {
    let blocked = || {
        [
            runs("touch m"),
            calls("ask_user", json!({"questions": ["Why?"]})),
            task(json!({"action": "list"})),
            says("gave up"),
        ]
    };
    let model = Model::script([]).route("first", blocked()).route("second", blocked());
    let mut term = Terminal::with(&model).mode("ask").args(["--survey"]).start();
    term.exchange("/bg first")
        .wait_for("will be blocked. /allow ID")
        .exchange("/bg second")
        .wait_for_count("completed: gave up", 2);
    term.exchange("/tasks 2").wait_for("Blocked:\n  bash touch m");

    assert!(!term.shows("allow>") && !term.scratch.exists("m"));
    let last = model.last_request();
    let starts = ["Blocked", "Nobody can answer", "Blocked"];
    assert!(last.results().iter().zip(starts).all(|(result, start)| result.starts_with(start)), "{:?}", last.results());
}

#[test]
fn a_failure_or_the_round_limit_harms_nothing_else() {
    let model = Model::script([says("fine")])
        .route("broken", [fails(400, "no such model")])
        .route("endless", [runs("echo 1"), runs("echo 2")]);
    let mut term = Terminal::with(&model).mode("full").config("[tasks]\nmax_rounds = 2").start();
    term.exchange("/bg broken").wait_for("t1 failed").wait_for("no such model");
    term.exchange("/bg endless")
        .wait_for("t2 failed: Stopped by the task's round limit")
        .exchange("hi")
        .wait_for("fine");
}

#[test]
fn tasks_past_the_limit_wait_their_turn() {
    let gate = Gate::new();
    let model = Model::script([]).route("first", [says("one").after(&gate)]).route("third", [says("three")]);
    let mut term = Terminal::with(&model).mode("full").config("[tasks]\nmax_running = 1").start();
    term.exchange("/bg first")
        .exchange("/bg second")
        .exchange("/bg third")
        .exchange("/tasks")
        .wait_for("third (waiting its turn)");
    term.exchange("/stop t2").wait_for("t2 stopped");
    gate.reached();
    assert_eq!(model.requests().len(), 1);

    gate.open();
    term.wait_for("t3 completed: three");
}

#[test]
fn the_model_starts_waits_for_and_stops_tasks() {
    let model = Model::script([
        task(json!({"action": "start", "prompt": "count"}))
            .calls("task", json!({"action": "start", "prompt": "stall"})),
        task(json!({"action": "wait", "id": "t1"})),
        task(json!({"action": "stop", "id": "t2"})).calls("task", json!({"action": "list"})),
        task(json!({"action": "output", "id": "t9"})),
        says("finished"),
    ]);
    let model = model.route("count", [says("forty-two")]).route("stall", [hangs()]);
    Scratch::new().run(&model, &["-p", "go"]).exits(0);

    let last = model.request_with("There is no task t9");
    assert!(last.results()[4].contains("t1   completed") && last.results()[4].contains("t2   stopped"));
    assert!(
        last.count("forty-two") >= 1 && last.user_texts().iter().filter(|text| text.contains("forty-two")).count() <= 1
    );
}

#[test]
fn a_wait_gives_way_to_a_steer_and_to_esc() {
    let wait = || task(json!({"action": "wait", "id": "t1"}));
    let model = Model::script([wait(), wait()]).route("stall", [hangs()]);
    let mut term = Terminal::start(&model);
    term.exchange("/bg stall").submit("go").wait_for("task wait t1").submit("any news?");
    assert!(model.request_with("any news?").last_result().contains("ended early"));
    term.wait_for_count("task wait t1", 2).press(Key::Esc).wait_for("Interrupted (Esc)").wait_for("Still running: t1");
}

#[test]
fn a_number_will_do_for_an_id() {
    let by_number = ["wait", "output", "stop"].map(|action| task(json!({"action": action, "id": 1})));
    let model =
        Model::script([task(json!({"action": "start", "prompt": "count"}))]).route("count", [says("forty-two")]);
    model.then(by_number.into_iter().chain([says("finished")]));
    Scratch::new().run(&model, &["-p", "go"]).exits(0).warns("task wait 1");
    let last = model.last_request();
    assert!(last.results().iter().all(|result| result.contains("t1")), "{last:?}");
}

#[test]
fn a_script_waits_for_its_agents() {
    let model = Model::script([]).route("job", [runs("sleep 0.2; touch made"), says("made it")]);
    let scratch = Scratch::new();
    scratch.script(&model, &["--mode", "full"], "/bg job\n").exits(0).prints("t1 completed: made it");
    assert!(scratch.exists("made"));
}

#[test]
fn after_a_kill_outputs_can_be_read_and_a_cut_off_task_is_stopped() {
    let model = Model::script([says("ok")])
        .route("quick", [says("the finding")])
        .route("stall", [says("half way").runs("true"), hangs()]);
    let mut term = Terminal::start(&model);
    term.exchange("/bg quick").wait_for("t1 completed").exchange("/bg stall");
    model.request_with("half way");
    term.signal(Signal::KILL).exit_code();
    term.scratch.run_alone(&["export"]).prints("Task t2 had not ended");

    let ran = term.scratch.script(&model, &["-c"], "/tasks\n/tasks t1\nhi\n").exits(0);
    ran.prints("ended: 1 task").prints("t2   stopped").prints("Output:\nthe finding");
    term.scratch.run_alone(&["export"]).prints("**Task t2 stopped**\n\n> Cut off when steerline ended.\n> half way");
    assert_eq!(model.last_request().count("the finding"), 1);
}

#[test]
fn a_named_agent_has_its_own_prompt_and_tools() {
    let (model, scratch) = (Model::script([runs("touch m"), says("looked")]), Scratch::new());
    let file = "---\nname: reviewer\ndescription: Reviews\ntools: Read, Grep\n---\nYou only review.";
    scratch.write(scratch.home().join(".claude/agents/reviewer.md"), file);
    let script = "/bg --agent nobody look\n/bg --agent reviewer look\n";
    let ran = scratch.script(&model, &["--mode", "full"], script).prints("t1 completed: looked");

    assert!((ran.stdout + &ran.stderr).contains("The agents are: reviewer."));
    assert!(model.request(0).system().starts_with("You only review."));
    assert_eq!(model.request(0).tool_names(), ["grep", "read"]);
    assert!(!scratch.exists("m"));
}
