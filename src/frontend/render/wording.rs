//! Small pieces of wording that several front ends share.

use std::borrow::Cow;
use std::time::Duration;

use crate::protocol::{Event, Spending, Waiting};

/// ` (2 steered)`, ` (1 queued)`, both, or nothing.
pub fn counts(waiting: Waiting) -> String {
    match (waiting.steered, waiting.queued) {
        (0, 0) => String::new(),
        (steered, 0) => format!(" ({steered} steered)"),
        (0, queued) => format!(" ({queued} queued)"),
        (steered, queued) => format!(" ({steered} steered, {queued} queued)"),
    }
}

/// The text of an event that answers a command of the user's. `None` for any other event.
pub fn requested_text(event: &Event) -> Option<Cow<'_, str>> {
    Some(match event {
        Event::Listing(text) | Event::Diff(text) => text.into(),
        Event::Output { call: None, text } => text.into(),
        Event::Output { call: Some(call), text } => format!("{}\n{text}", call.in_full()).into(),
        Event::ModeChanged(mode) => format!("Mode: {mode}").into(),
        Event::ModelChanged { model, is_delayed: false } => format!("Model: {model}").into(),
        Event::ModelChanged { model, is_delayed: true } => format!("Model: {model}, from the next turn").into(),
        Event::EffortChanged { effort, is_delayed } => {
            let when = if *is_delayed { ", from the next turn" } else { "" };
            format!("Effort: {}{when}", effort.as_deref().unwrap_or("the server's default")).into()
        }
        _ => return None,
    })
}

pub fn duration(time: Duration) -> String {
    if time.as_secs() < 10 { format!("{:.1} s", time.as_secs_f64().max(0.1)) } else { whole_seconds(time) }
}

pub fn whole_seconds(time: Duration) -> String {
    match time.as_secs() {
        seconds @ 0..60 => format!("{seconds} s"),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    }
}

/// How full the context is, and what the turn has cost if that is known.
pub fn spending(Spending { context_tokens, window, cost }: Spending) -> impl Iterator<Item = String> {
    let context = match window.filter(|window| *window > 0) {
        Some(window) => {
            format!("context {}% of {}", context_tokens.saturating_mul(100).div_ceil(window), rounded(window))
        }
        None => format!("context {} tokens", rounded(context_tokens)),
    };
    let cost = cost.filter(|cost| *cost > 0.0).map(|cost| format!("${cost:.*}", if cost < 0.1 { 4 } else { 2 }));
    [context].into_iter().chain(cost)
}

fn rounded(number: u64) -> String {
    match number {
        0..10_000 => number.to_string(),
        10_000..1_000_000 => format!("{}k", number / 1000),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}
