//! Replies that are no answer: refused, filtered, broken off, empty, or only reasoning.

use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::scratch::Scratch;
use crate::support::terminal::{Key, Terminal};

fn then_event(step: Step, event: Value) -> Step {
    step.sends(format!("data: {event}\n\n"))
}

/// Ends a reply of the chat dialect with this finish reason.
fn finishes(step: Step, reason: &str) -> Step {
    then_event(step, json!({"choices": [{"delta": {}, "finish_reason": reason}]})).sends("data: [DONE]\n\n")
}

fn refuses(step: Step, api: Api) -> Step {
    match api {
        Api::Chat => then_event(step, json!({"choices": [{"delta": {"refusal": "Against policy."}}]})),
        Api::Messages => {
            let delta = json!({"stop_reason": "refusal", "stop_details": {"explanation": "Against policy."}});
            then_event(
                then_event(step, json!({"type": "message_delta", "delta": delta})),
                json!({"type": "message_stop"}),
            )
        }
        Api::Responses => {
            let item =
                json!({"type": "message", "id": "m", "content": [{"type": "refusal", "refusal": "Against policy."}]});
            then_event(step, json!({"type": "response.output_item.done", "output_index": 9, "item": item}))
        }
    }
}

#[test]
fn a_refusal_runs_nothing_and_its_prompt_is_never_sent_again() {
    for api in Api::ALL {
        let (scratch, model) = (Scratch::new(), Model::script([refuses(runs("touch made"), api), says("ok")]).api(api));
        scratch.run(&model, &["--mode", "full", "-p", "forbidden"]).exits(1).warns("refused: Against policy.");
        assert!(!scratch.exists("made"));
        scratch.run(&model, &["--mode", "full", "-c", "-p", "hi"]).exits(0);
        assert_eq!(model.request(1).user_texts(), ["hi"]);
    }
}

#[test]
fn a_filtered_prompt_comes_back_as_the_draft() {
    let model = Model::script([finishes(says("Well"), "content_filter"), says("ok")]);
    let mut term = Terminal::start(&model);
    term.submit("forbidden").wait_for("content filter stopped this reply").wait_for_row("> forbidden");
    term.press(Key::Ctrl('u')).exchange("hi");
    assert_eq!(model.request(1).items, [Item::User("hi".into())]);
}

#[test]
fn a_result_that_was_refused_is_not_sent_again() {
    let model = Model::script([runs("cat bad"), refuses(nothing(), Api::Chat), says("ok")]);
    Scratch::new().write("bad", "POISON").script(&model, &["--mode", "full"], "go\nnext\n").prints("ok");
    assert!(model.request(1).contains("POISON") && !model.request(2).contains("POISON"));
    assert_eq!(model.request(2).prompts(), ["go", "next"]);
}

#[test]
fn a_reply_that_the_provider_gave_up_on_is_asked_for_again_and_then_fails() {
    for reason in ["insufficient_system_resource", "function_call_filter: MALFORMED_FUNCTION_CALL"] {
        let (scratch, broken) = (Scratch::new(), finishes(says("Half").runs("touch made"), reason));
        let model = Model::script([broken.clone(), says("Whole.")]).otherwise(broken);
        assert_eq!(scratch.run(&model, &["--mode", "full", "-p", "go"]).exits(0).stdout, "Whole.\n");
        scratch.run(&model, &["--mode", "full", "-p", "go"]).exits(1).warns("ended the reply early");
        assert_eq!((model.requests().len(), scratch.exists("made")), (5, false));
    }
}

#[test]
fn a_reply_that_fills_the_window_leads_to_a_compaction() {
    let full = finishes(says("Half"), "model_context_window_exceeded");
    let model = Model::script([runs("echo hi"), full, says("THE SUMMARY"), says("Whole.")]);
    assert_eq!(Scratch::new().run(&model, &["--mode", "full", "-p", "go"]).exits(0).stdout, "Whole.\n");
    assert!(model.request(3).contains("THE SUMMARY"));
}

#[test]
fn an_empty_reply_is_asked_for_again_and_a_second_one_fails_unless_tools_ran() {
    for api in Api::ALL {
        let run = |steps: &[Step]| {
            Scratch::new().run(&Model::script(steps.to_vec()).api(api), &["--mode", "full", "-p", "go"])
        };
        run(&[runs("true"), nothing(), says("Done.")]).exits(0).prints("Done.");
        run(&[thinks("hm"), says("Done.")]).exits(0).prints("Done.");
        run(&[nothing(), nothing()]).exits(1).warns("reply was empty");
        run(&[thinks("hm"), thinks("well")]).exits(1).warns("only reasoning");
        run(&[runs("true"), nothing(), nothing()]).exits(0).warns("reply was empty");
    }
}

#[test]
fn only_leading_think_tags_are_reasoning() {
    for api in Api::ALL {
        for (pieces, answer) in [
            (&["<thi", "nk>musing</th", "ink>Fix typo"][..], "Fix typo"),
            (&["\n<think>musing <", "b></think>\n", "\nFix typo"], "Fix typo"),
            (&["Write <think>", "a</think>"], "Write <think>a</think>"),
            (&["<", "thin"], "<thin"),
        ] {
            let paced = pieces.iter().fold(nothing(), |step, piece| step.says(*piece).pauses(BETWEEN_BATCHES));
            let (scratch, model) = (Scratch::new(), Model::always(paced).api(api));
            assert_eq!(scratch.run(&model, &["-p", "go"]).exits(0).stdout.trim_end(), answer);
            assert!(!scratch.script(&model, &["-c"], "more\n").prints(answer).stdout.contains("think>musing"));
            assert_eq!(model.request(1).assistant_texts(), [answer]);
        }
    }
}

/// Deltas that arrive closer together than this are joined before they are looked at.
const BETWEEN_BATCHES: std::time::Duration = std::time::Duration::from_millis(40);

#[test]
fn a_prompt_that_a_filter_refuses_with_an_error_is_never_sent_again() {
    for (status, error) in [
        (400, json!({"code": "content_filter", "message": "The response was filtered."})),
        (
            400,
            json!({"code": "invalid_prompt", "message": "It was flagged as potentially violating our usage policy."}),
        ),
        (403, json!({"code": 403, "message": "This model requires moderation. Your input was flagged."})),
    ] {
        let refusal = raw(status, json!({"error": error}).to_string());
        let (scratch, model) = (Scratch::new(), Model::script([refusal, says("ok")]));
        scratch.run(&model, &["-p", "forbidden"]).exits(1).warns("Word the request differently");
        scratch.run(&model, &["-c", "-p", "hi"]).exits(0);
        assert_eq!(model.request(1).user_texts(), ["hi"]);
    }
}

#[test]
fn a_message_or_a_result_that_the_server_rejects_does_not_block_later_turns() {
    for first in ["say poison", "read the file"] {
        let model = Model::always(answers(|request| match request.prompts().last() {
            _ if request.contains("poison") => fails(400, "Bad request"),
            Some(&"read the file") => calls("read", serde_json::json!({"path": "a.txt"})),
            _ => says("Hello."),
        }));
        let scratch = Scratch::new();
        scratch.write("a.txt", "poison");
        scratch.run(&model, &["-p", first]).exits(1).warns("Bad request");
        scratch.run(&model, &["-c", "-p", "hi"]).exits(0).prints("Hello.").warns("Going on without that");
        let requests = model.requests().len();
        scratch.run(&model, &["-c", "-p", "again"]).exits(0);
        assert_eq!(model.requests().len(), requests + 1);
    }
}
