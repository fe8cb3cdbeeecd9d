//! What a request is charged: hidden thinking, the provider's own figure, and estimates for requests that don't finish.

use serde_json::{Value, json};

use crate::support::model::*;
use crate::support::scratch::Scratch;
use crate::support::terminal::{Key, Terminal};

const PRICE: &str = "[prices.mock]\ninput = 10\noutput = 100";

/// A reply in the Chat dialect, with exactly this `usage`.
fn reports(usage: Value) -> Step {
    let chunk = json!({ "choices": [{ "delta": { "content": "ok" }, "finish_reason": "stop" }], "usage": usage });
    raw(200, format!("data: {chunk}\n\ndata: [DONE]\n\n"))
}

#[test]
fn tokens_that_only_the_total_shows_count_as_output() {
    let model =
        Model::script([reports(json!({ "prompt_tokens": 3000, "completion_tokens": 50, "total_tokens": 103_050 }))]);
    Scratch::new().config(PRICE).script(&model, &[], "hi\n/usage\n").prints("3000 in, 100050 out").prints("$10.0350");
}

#[test]
fn the_cost_that_a_provider_reports_is_the_one_that_counts() {
    let model = Model::script([
        reports(json!({ "prompt_tokens": 1, "completion_tokens": 1, "cost": 0.25 })),
        reports(json!({ "cost": 0.1, "is_byok": true, "cost_details": { "upstream_inference_cost": 2 } })),
    ]);
    let scratch = Scratch::new();
    scratch.config(PRICE).script(&model, &["--max-cost", "1"], "a\nb\nc\n").exits(3).warns("$2.3500 spent");
}

#[test]
fn a_cancelled_request_counts_as_an_estimate_also_for_the_limit() {
    for api in Api::ALL {
        let model = Model::always(says("word ".repeat(400) + "so far ").hangs()).api(api);
        let mut term = Terminal::with(&model).config(PRICE).args(["--max-cost", "0.05"]).start();
        term.submit("one").wait_for("so far").press(Key::Esc).wait_for("Interrupted (Esc)").wait_for_prompt();
        term.exchange("/usage")
            .wait_for("an estimate of $0.0")
            .exchange("two")
            .wait_for("Stopped by --max-cost")
            .quit();
        term.scratch.script(&model, &["-c"], "/usage\n").prints("for 1 request");
    }
}

#[test]
fn a_reply_that_breaks_off_or_has_no_counts_is_estimated_and_one_that_is_turned_away_is_free() {
    let model = Model::script([fails(529, "busy"), says("half").breaks(), reports(Value::Null)]);
    Scratch::new()
        .config(PRICE)
        .script(&model, &[], "hi\n/usage\n")
        .prints("an estimate of $0.0")
        .prints("for 2 requests");
}
