//! Decides what of each event goes to stdout, and what to stderr.

use super::OutputFormat;
use super::json::JsonLines;
use super::printer::OutputChunk;
use crate::frontend::render::{Renderer, requested_text, safe};
use crate::protocol::{Event, Level, Outcome};

/// Sends each event to stdout, to stderr or to both, as the output format requires.
pub struct EventView {
    layout: Layout,
    renderer: Renderer,
    streams_are_one: bool,
}

enum Layout {
    /// `unshown` is the reply so far: only what follows it tells whether it is the answer.
    Answer {
        unshown: String,
        /// The last reply that went to stderr. It is the answer after all if only a finish line's check follows it.
        shown: String,
    },
    Transcript {
        started: bool,
    },
    Json(JsonLines),
}

impl EventView {
    pub fn new(format: OutputFormat, verbose: bool, streams_are_one: bool) -> Self {
        let layout = match format {
            OutputFormat::Answer => Layout::Answer { unshown: String::new(), shown: String::new() },
            OutputFormat::Transcript => Layout::Transcript { started: false },
            OutputFormat::Json => Layout::Json(JsonLines::default()),
        };
        Self { layout, renderer: Renderer::plain(verbose), streams_are_one }
    }

    pub fn show(&mut self, event: &Event) -> Vec<OutputChunk> {
        let out = match &mut self.layout {
            Layout::Answer { unshown, shown } => {
                return answer_only(event, unshown, shown, &mut self.renderer, self.streams_are_one);
            }
            Layout::Json(lines) => lines.render(event),
            Layout::Transcript { started } => {
                *started |= matches!(event, Event::Started(_));
                if !*started && is_problem(event) {
                    return vec![OutputChunk::Err(self.renderer.render(event))];
                }
                self.renderer.render(event)
            }
        };
        // Whoever sends stdout to a file or a program still learns what went wrong.
        let copy = (is_problem(event) && !self.streams_are_one).then(|| Renderer::plain(false).render(event));
        [OutputChunk::Out(out)].into_iter().chain(copy.map(|text| OutputChunk::Err(as_lines(&text)))).collect()
    }

    pub fn echo(&mut self, prompt: &str, line: &str) -> Vec<OutputChunk> {
        match self.layout {
            Layout::Transcript { .. } => vec![OutputChunk::Out(self.renderer.typed(prompt, line))],
            Layout::Answer { .. } | Layout::Json(_) => Vec::new(),
        }
    }
}

fn answer_only(
    event: &Event,
    unshown: &mut String,
    shown: &mut String,
    renderer: &mut Renderer,
    streams_are_one: bool,
) -> Vec<OutputChunk> {
    if let Some(text) = requested_text(event) {
        return vec![OutputChunk::Out(as_lines(&safe(&text)))];
    }
    let mut activity = String::new();
    match event {
        Event::Started(_) | Event::History(_) | Event::Accepted { .. } => {}
        Event::Text(text) => unshown.push_str(text),

        Event::TurnEnded(report) if report.outcome == Outcome::Done => {
            let (unshown, shown) = (std::mem::take(unshown), std::mem::take(shown));
            let is_there = streams_are_one && unshown.is_empty() && shown.trim() == report.answer.trim();
            let answer = if is_there { String::new() } else { as_lines(safe(&report.answer).trim_start_matches('\n')) };
            return vec![
                OutputChunk::Err(renderer.finish()),
                OutputChunk::Out(answer),
                OutputChunk::Err(as_lines(&renderer.render(event))),
            ];
        }
        Event::Retrying { .. } => {
            unshown.clear();
            activity = renderer.render(event);
        }
        Event::ToolStarted(_) | Event::TurnEnded(_) => {
            *shown = std::mem::take(unshown);
            activity = renderer.render(&Event::Text(shown.clone())) + &renderer.render(event);
        }
        _ => activity = renderer.render(event),
    }
    vec![OutputChunk::Err(activity)]
}

fn is_problem(event: &Event) -> bool {
    match event {
        Event::Notice { level, .. } => *level != Level::Info,
        Event::TurnEnded(report) => matches!(report.outcome, Outcome::Failed(_) | Outcome::Limited(_)),
        Event::Refused { .. } => true,
        _ => false,
    }
}

/// With exactly one newline at its end, or empty.
fn as_lines(text: &str) -> String {
    match text.trim_end_matches('\n') {
        "" => String::new(),
        text => format!("{text}\n"),
    }
}
