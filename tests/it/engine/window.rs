//! Fitting the conversation to the model: the size of the prompt, of results and of lists, and compaction's limits.

use serde_json::json;

use crate::support::model::*;
use crate::support::scratch::Scratch;
use crate::support::terminal::Terminal;

const FULL: [&str; 2] = ["--mode", "full"];

fn summarising(model: Model) -> Model {
    model.when(|request| !request.allows_tools(), vec![says("THE SUMMARY"); 50])
}

#[test]
fn each_page_of_a_long_file_is_seen_in_a_small_window() {
    let lines: String = (1..=1000).map(|number| format!("line {number:04} {}\n", "x".repeat(19))).collect();
    let reads_on = answers(|request| {
        let offset =
            request.results().last().map_or(Some("1"), |page| page.split_once("offset=")?.1.strip_suffix(".]"));
        offset.map_or(says("finished"), |offset| calls("read", json!({"path": "long", "offset": offset})))
    });
    let model = summarising(Model::always(reads_on)).window(8192).size_limit(8192 * 4);
    Scratch::new().write("long", &lines).run(&model, &["--max-rounds", "9", "-p", "go"]).exits(0).prints("finished");

    let requests = model.requests();
    let pages = requests.iter().filter(|request| request.allows_tools()).filter_map(|request| request.results().pop());
    assert_eq!(pages.map(|page| page.split("\n[Showing").next().unwrap()).collect::<String>(), lines);
    assert!(model.last_request().contains("THE SUMMARY"));
}

#[test]
fn the_results_of_one_reply_share_the_room() {
    let model = Model::script([runs("seq 9000").runs("seq 9001").runs("seq 9002"), says("ok")]).window(8192);
    Scratch::new().run(&model, &["--mode", "full", "-p", "go"]).exits(0);
    let request = model.request(1);
    assert!(request.results().concat().len() < 12_000 && request.count("Cut to fit the context window") == 3);
    assert!(request.last_result().contains("\n9002\n"));
}

#[test]
fn a_400_that_names_no_cause_gets_one_try_after_a_compaction() {
    for api in Api::ALL {
        let step = answers(|request| match request.results().last() {
            _ if request.bytes > 30_000 => fails(400, "Nope."),
            _ if !request.allows_tools() => says("THE SUMMARY"),
            _ if request.contains("THE SUMMARY") => says("finished"),
            _ => runs(format!("echo {}; seq 10000 11300", request.bytes)),
        });
        let (scratch, model) = (Scratch::new(), Model::always(step).api(api));
        scratch.run(&model, &["--mode", "full", "-p", "go"]).exits(0).prints("finished");
        let tried = model.last_request();
        scratch.run(&model, &["--mode", "full", "-c", "-p", "more"]).exits(0);
        assert!(model.last_request().extends(&tried));
    }
}

#[test]
fn that_compaction_is_not_kept_if_the_try_fails() {
    let script = [runs("seq 10000 12000"), runs("true"), fails(400, "Nope."), fails(400, "Still no."), says("ok")];
    let model = summarising(Model::script(script));
    Scratch::new().script(&model, &FULL, "go\nagain\n").exits(1).prints("Nope.").prints("left as it was");
    assert!(model.request(4).contains("THE SUMMARY"));
    assert!(model.request(5).extends(&model.request(2)));
}

#[test]
fn a_summary_is_asked_for_on_top_of_the_cached_prompt() {
    for api in Api::ALL {
        let model = summarising(Model::script([thinks("hm").runs("echo hi"), says("done")]).api(api));
        Scratch::new().script(&model, &FULL, "go\n/compact\n").exits(0).prints("Compacted");
        assert!(model.request(2).extends(&model.request(1)) && !model.request(2).allows_tools());
    }
}

#[test]
fn a_model_that_calls_a_tool_in_place_of_a_summary_is_given_a_transcript() {
    let model = Model::script([says("done"), runs("touch made"), says("THE SUMMARY"), says("ok")]);
    let scratch = Scratch::new();
    scratch.script(&model, &FULL, "go\n/compact\nnext\n").exits(0);
    assert!(model.request(2).tool_names().is_empty() && model.request(3).contains("THE SUMMARY"));
    assert!(!scratch.exists("made"));
}

#[test]
fn standing_instructions_and_running_tasks_outlive_any_summary() {
    let model = summarising(Model::always(says("ok"))).route("long job", [hangs()]);
    let mut term = Terminal::with(&model).mode("full").start();
    term.exchange("Fix the parser. Never touch vendor/.").exchange("/bg long job");
    model.request_with("long job");
    term.exchange("/compact").exchange("two").exchange("/compact").exchange("three");

    let last = model.last_request();
    assert_eq!([last.count("Never touch vendor/."), last.count("t1: long job"), last.count("Fix the")], [1, 1, 0]);
}

#[test]
fn long_lists_of_skills_and_agents_are_shortened_with_a_warning() {
    let scratch = Scratch::new();
    for number in 0..180 {
        let text = format!("---\ndescription: {}\n---\nBody", "Does one thing well. ".repeat(20));
        scratch.write(format!(".claude/skills/s{number}/SKILL.md"), &text);
        scratch.write(format!(".claude/agents/a{}.md", number % 40), &text);
    }
    let model = Model::always(says("ok")).window(16_384).size_limit(16_384 * 4);
    let ran = scratch.script(&model, &["--trust"], "hi\nagain\n").exits(0).prints("list of agents is shortened");
    assert_eq!(ran.stdout.matches("list of skills is shortened").count(), 1);
    assert!(model.request(0).bytes < 22_000 && model.request(0).contains("- s0 ("));
    assert!(model.request(0).tool("task").unwrap().to_string().contains("- a9: Does one thing"));
    assert!(model.request(1).extends(&model.request(0)));
}

#[test]
fn usage_shows_what_fills_the_context() {
    let model = Model::script([runs("seq 10000 12000"), says("ok")]);
    let ran = Scratch::new().script(&model, &FULL, "go\n/usage\n").exits(0);
    let parts: Vec<_> = ran.stdout.lines().skip_while(|line| !line.starts_with("Context:")).skip(1).take(3).collect();
    assert!(parts[0].ends_with("tool results") && parts[1].ends_with("built-in tools"), "{parts:?}");
    assert!(parts[2].contains("system prompt"));
}
