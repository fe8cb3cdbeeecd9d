//! Decides what of each event goes to stdout, and what to stderr.

use super::Format;
use super::json::JsonLines;
use super::printer::Chunk;
use crate::protocol::{Event, Level, Outcome};
use crate::transcript::{Renderer, safe};

pub struct View {
    layout: Layout,
    renderer: Renderer,
    streams_are_one: bool,
}

enum Layout {
    /// `unshown` is the reply so far: only what follows it tells whether it is the answer.
    Answer {
        unshown: String,
    },
    Transcript {
        started: bool,
    },
    Json(JsonLines),
}

impl View {
    pub fn new(format: Format, verbose: bool, streams_are_one: bool) -> Self {
        let layout = match format {
            Format::Answer => Layout::Answer { unshown: String::new() },
            Format::Transcript => Layout::Transcript { started: false },
            Format::Json => Layout::Json(JsonLines::default()),
        };
        Self { layout, renderer: Renderer::plain(verbose), streams_are_one }
    }

    pub fn show(&mut self, event: &Event) -> Vec<Chunk> {
        let out = match &mut self.layout {
            Layout::Answer { unshown } => return answer_only(event, unshown, &mut self.renderer),
            Layout::Json(lines) => lines.render(event),
            Layout::Transcript { started } => {
                *started |= matches!(event, Event::Started(_));
                if !*started && is_complaint(event) {
                    return vec![Chunk::Err(self.renderer.render(event))];
                }
                self.renderer.render(event)
            }
        };
        // Whoever sends stdout to a file or a program still learns what went wrong.
        let copy = (is_complaint(event) && !self.streams_are_one).then(|| Renderer::plain(false).render(event));
        [Chunk::Out(out)].into_iter().chain(copy.map(|text| Chunk::Err(as_lines(&text)))).collect()
    }

    pub fn echo(&mut self, prompt: &str, line: &str) -> Vec<Chunk> {
        match self.layout {
            Layout::Transcript { .. } => vec![Chunk::Out(self.renderer.typed(prompt, line))],
            Layout::Answer { .. } | Layout::Json(_) => Vec::new(),
        }
    }
}

fn answer_only(event: &Event, unshown: &mut String, renderer: &mut Renderer) -> Vec<Chunk> {
    let mut activity = String::new();
    match event {
        Event::Started(_) | Event::History(_) | Event::Accepted { .. } => {}
        Event::Text(text) => unshown.push_str(text),
        Event::Listing(text) | Event::Diff(text) => return vec![Chunk::Out(as_lines(&safe(text)))],
        Event::TurnEnded(report) if report.outcome == Outcome::Done => {
            unshown.clear();
            let answer = as_lines(safe(&report.answer).trim_start_matches('\n'));
            return vec![
                Chunk::Err(renderer.finish()),
                Chunk::Out(answer),
                Chunk::Err(as_lines(&renderer.render(event))),
            ];
        }
        Event::Retrying { .. } => {
            unshown.clear();
            activity = renderer.render(event);
        }
        Event::ToolStarted(_) | Event::TurnEnded(_) => {
            activity = renderer.render(&Event::Text(std::mem::take(unshown))) + &renderer.render(event);
        }
        _ => activity = renderer.render(event),
    }
    vec![Chunk::Err(activity)]
}

fn is_complaint(event: &Event) -> bool {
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
