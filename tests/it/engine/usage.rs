//! Tokens and cost.

use crate::support::model::*;
use crate::support::scratch::{Running, Scratch};
use crate::support::terminal::Terminal;

const PRICE: &str = "[prices.mock]\ninput = 10\noutput = 100\ncache_read = 1";

#[test]
fn usage_counts_tasks_and_outlives_a_resume() {
    let model = Model::script([says("ok").usage(10_000, 1000).cached(5000)])
        .route("job", [says("ok").usage(10_000, 0)])
        .window(100_000);
    let mut term = Terminal::with(&model).mode("full").config(PRICE).start();
    term.exchange("hi").exchange("/bg job").wait_for("t1 completed").exchange("/usage");
    term.wait_for("20000 in, 1000 out (of which tasks: 10000 in, 0 out)").wait_for("5000 read (25% of input)");
    term.wait_for("11000 of 100000 tokens (11%)").wait_for("$0.2550").quit();

    term.scratch.script(&model, &["-c"], "/usage\n").prints("$0.2550");
}

#[test]
fn an_unknown_price_is_shown_as_unknown_and_refuses_a_cost_limit() {
    let (model, scratch) = (Model::script([says("ok")]), Scratch::new());
    scratch.script(&model, &[], "hi\n/usage\n").prints("Cost:    unknown");
    scratch.run(&model, &["--max-cost", "1", "-p", "hi"]).exits(2).warns("needs the price of mock");
}

#[test]
fn a_cost_limit_stops_before_the_next_request() {
    let model = Model::script([runs("echo 1").usage(6000, 0), runs("echo 2").usage(6000, 0)]);
    let scratch = Scratch::new();
    scratch
        .config(PRICE)
        .run(&model, &["--mode", "full", "--max-cost", "0.10", "-p", "go"])
        .exits(3)
        .warns("$0.1200 spent");
}

#[test]
fn a_server_that_was_loading_is_asked_for_its_window_again() {
    let model = Model::always(says("hello")).serves("/v1/models", fails(503, "Loading model"));
    let scratch = Scratch::new();
    let mut running = Running::start(&mut scratch.command(&model));
    running.send("/usage\n").wait_for("128000 tokens");
    let _loaded = model.window(8000);
    running.send("/usage\n").wait_for("of 8000 tokens").finish().exits(0);
}
