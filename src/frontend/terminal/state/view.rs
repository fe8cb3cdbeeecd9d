//! What stands below the conversation.

use std::time::Instant;

use super::InputState;
use crate::frontend::render::{counts, whole_seconds};
use crate::frontend::terminal::editing::HistorySearch;
use crate::frontend::terminal::prompt::PROMPT;
use crate::frontend::terminal::surface::{InputRow, LiveRows};
use crate::protocol::{Activity, Mode, Waiting};
use crate::util::text::count;

impl InputState {
    /// Calls `draw` with the live rows as they are now.
    pub fn view<T>(&self, now: Instant, draw: impl FnOnce(LiveRows) -> T) -> T {
        let has_keys = self.unsynced == 0;
        let late = self.late.as_ref().filter(|late| !late.answer.is_empty());
        let question = self.question.as_ref().filter(|open| open.is_live() && self.late.is_none());
        let (label, prompt, draft) = match (late, question) {
            (Some(late), _) => (String::new(), "too late> ".into(), &late.answer),
            (None, Some(open)) => {
                let left = open.seconds_left(now).filter(|_| self.counts_down() && has_keys);
                let countdown = left.map(|left| format!("{left} s ")).unwrap_or_default();
                (String::new(), countdown + open.row.prompt(), &open.answer)
            }
            (None, None) => {
                (self.label(now), self.search.as_ref().map_or(PROMPT.to_owned(), HistorySearch::prompt), &self.draft)
            }
        };
        let input = InputRow { prompt: &prompt, draft, show_when_empty: prompt != PROMPT || self.is_idle() };
        let is_unusual = self.status.waiting != Waiting::default() || self.status.activity == Activity::Paused;
        draw(LiveRows {
            label: &label,
            detail: &if question.is_none() { self.work.latest_output_line() } else { String::new() },
            input: has_keys.then_some(input),
            show_while_streaming: input.show_when_empty || !input.draft.is_empty() || is_unusual,
            ..LiveRows::default()
        })
    }

    /// When the time on the live row next changes. A plain screen shows none.
    pub(super) fn next_tick(&self, now: Instant) -> Option<Instant> {
        self.work.next_tick(now).filter(|_| self.counts_down() && self.status.activity == Activity::Working)
    }

    fn label(&self, now: Instant) -> String {
        if let Some(label) = self.work.download_label(!self.counts_down()) {
            return label;
        }
        let counts = counts(self.status.waiting);
        match self.status.activity {
            Activity::Idle if self.counts_down() && self.draft.text().contains('\n') => {
                format!("({})", count(self.draft.text().lines().count(), "line"))
            }
            Activity::Idle => String::new(),
            Activity::Working if self.counts_down() => {
                let mode = self.info.as_ref().map(|info| info.mode).filter(|mode| *mode != Mode::default());
                let facts = [mode.map(|mode| format!("{mode} mode")), self.work.activity(now)];
                let facts: String = facts.into_iter().flatten().map(|fact| format!(" · {fact}")).collect();
                format!("Working…{counts} {}{facts}", whole_seconds(self.work.elapsed(now)))
            }
            Activity::Working => format!("Working...{counts}"),
            Activity::Paused => format!("Paused{counts}"),
            Activity::Stopping if self.counts_down() => "Stopping…".into(),
            Activity::Stopping => String::new(),
        }
    }
}
