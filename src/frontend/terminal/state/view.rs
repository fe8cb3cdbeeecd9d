//! What stands below the conversation.

use std::time::Instant;

use super::InputState;
use crate::frontend::render::{counts, safe};
use crate::frontend::terminal::prompt::PROMPT;
use crate::frontend::terminal::surface::{InputRow, LiveRows};
use crate::protocol::{Activity, Event, Waiting};
use crate::util::text::{count, tail};

/// How much of a running command's output is kept, to find its latest line in.
const OUTPUT_BYTES: usize = 2048;
const BAR_CELLS: u64 = 20;

/// What is known of the work under way.
#[derive(Default)]
pub struct WorkProgress {
    output: String,
    download: Option<Download>,
}

struct Download {
    label: String,
    done: u64,
    total: u64,
}

impl WorkProgress {
    pub fn follow(&mut self, event: &Event) {
        match event {
            Event::ToolOutput { text, .. } => {
                self.output.push_str(tail(text, OUTPUT_BYTES));
                self.output = tail(&self.output, OUTPUT_BYTES).to_owned();
            }
            Event::ToolEnded { .. } | Event::TurnEnded(_) => self.output.clear(),
            Event::Progress { label, done, total } => {
                self.download = Some(Download { label: safe(label).replace('\n', " "), done: *done, total: *total });
            }
            Event::Status(_) => self.download = None,
            Event::Started(_) => *self = Self::default(),
            _ => {}
        }
    }

    pub fn is_downloading(&self) -> bool {
        self.download.is_some()
    }
}

impl Download {
    /// A plain screen prints each new label as a line, so there it changes only by tenths.
    fn label(&self, is_plain: bool) -> String {
        let Self { label, done, total } = self;
        let Some(percent) = done.min(total).saturating_mul(100).checked_div(*total) else { return label.clone() };
        if is_plain {
            return format!("{label} {}%", percent / 10 * 10);
        }
        let bar = "#".repeat((percent * BAR_CELLS / 100) as usize);
        format!("[{bar:-<width$}] {percent}% of {} MB {label}", total.div_ceil(1_000_000), width = BAR_CELLS as usize)
    }
}

impl InputState {
    /// Calls `draw` with the live rows as they are now.
    pub fn view<T>(&self, now: Instant, draw: impl FnOnce(LiveRows) -> T) -> T {
        let has_keys = self.unsynced == 0;
        let late = self.late.as_ref().filter(|late| !late.answer.is_empty());
        let question = self.question.as_ref().filter(|open| open.is_live() && self.late.is_none());
        let (label, input) = match (late, question) {
            (Some(late), _) => {
                (String::new(), InputRow { prompt: "too late> ", draft: &late.answer, show_when_empty: true })
            }
            (None, Some(open)) => {
                let left = open.seconds_left(now).filter(|_| self.counts_down() && has_keys);
                let input = InputRow { prompt: open.row.prompt(), draft: &open.answer, show_when_empty: true };
                (left.map(|left| format!("{left} s")).unwrap_or_default(), input)
            }
            (None, None) => {
                (self.label(), InputRow { prompt: PROMPT, draft: &self.draft, show_when_empty: self.is_idle() })
            }
        };
        let output = if question.is_none() { safe(&self.work.output) } else { String::new() };
        let is_unusual = self.status.waiting != Waiting::default() || self.status.activity == Activity::Paused;
        draw(LiveRows {
            label: &label,
            detail: output.trim_end().rsplit('\n').next().unwrap_or_default(),
            input: has_keys.then_some(input),
            show_while_streaming: input.show_when_empty || !input.draft.is_empty() || is_unusual,
        })
    }

    fn label(&self) -> String {
        if let Some(download) = &self.work.download {
            return download.label(!self.counts_down());
        }
        let (dots, counts) = (self.style.pick("…", "..."), counts(self.status.waiting));
        match self.status.activity {
            Activity::Idle if self.counts_down() && self.draft.text().contains('\n') => {
                format!("({})", count(self.draft.text().lines().count(), "line"))
            }
            Activity::Idle => String::new(),
            Activity::Working => format!("Working{dots}{counts}"),
            Activity::Paused => format!("Paused{counts}"),
            Activity::Stopping if self.counts_down() => format!("Stopping{dots}"),
            Activity::Stopping => String::new(),
        }
    }
}
