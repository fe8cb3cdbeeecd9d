//! Follows the work under way, for the live row.

use std::time::{Duration, Instant};

use crate::frontend::render::safe;
use crate::protocol::{Activity, CallNumber, Event, Status};
use crate::util::text::{one_line, tail};

/// How much of a running command's output is kept, to find its latest line in.
const OUTPUT_BYTES: usize = 2048;
const BAR_CELLS: u64 = 20;
const NAME_CHARS: usize = 40;

/// What is known of the work under way.
#[derive(Default)]
pub struct WorkProgress {
    since: Option<Instant>,
    request: RequestStage,
    /// The calls that are running, each with its tool.
    running: Vec<(CallNumber, String)>,
    output: String,
    download: Option<Download>,
}

/// How far the request to the model has come.
#[derive(Default)]
enum RequestStage {
    /// The work is no turn, or the reply has ended.
    #[default]
    None,
    Waiting,
    Thinking,
    Answering,
    WritingCall {
        name: String,
        bytes: usize,
    },
    Retrying {
        at: Instant,
    },
}

struct Download {
    label: String,
    done: u64,
    total: u64,
}

impl WorkProgress {
    pub fn follow(&mut self, event: &Event, now: Instant) {
        let name = |text: &str| one_line(&safe(text), NAME_CHARS);
        match event {
            Event::TurnStarted => (self.since, self.request) = (Some(now), RequestStage::Waiting),
            Event::Reasoning(_) => self.request = RequestStage::Thinking,
            Event::Text(_) => self.request = RequestStage::Answering,
            Event::CallStreaming { tool, path, bytes } => {
                let name = if path.is_empty() { format!("a call to {}", name(tool)) } else { name(path) };
                self.request = RequestStage::WritingCall { name, bytes: *bytes };
            }
            Event::Retrying { wait, .. } => self.request = RequestStage::Retrying { at: now + *wait },
            Event::ReplyEnded => self.request = RequestStage::None,
            Event::Delivered { .. } => self.request = RequestStage::Waiting,
            Event::ToolStarted(call) if !call.is_user_command() => self.running.push((call.number, name(&call.tool))),
            Event::ToolOutput { text, .. } => {
                self.output.push_str(tail(text, OUTPUT_BYTES));
                self.output = tail(&self.output, OUTPUT_BYTES).to_owned();
            }
            Event::ToolEnded { call, .. } => {
                self.running.retain(|(number, _)| *number != call.number);
                (self.request, self.output) = (RequestStage::Waiting, String::new());
            }
            Event::Progress { label, done, total } => {
                self.download = Some(Download { label: safe(label).replace('\n', " "), done: *done, total: *total });
            }
            Event::Status(Status { activity, .. }) => {
                self.download = None;
                self.since = (*activity != Activity::Idle).then(|| self.since.unwrap_or(now));
            }
            Event::Started(_) | Event::TurnEnded(_) => *self = Self { since: self.since, ..Self::default() },
            _ => {}
        }
    }

    pub fn is_downloading(&self) -> bool {
        self.download.is_some()
    }

    /// A plain screen prints each new label as a line, so there it changes only by tenths.
    pub fn download_label(&self, is_plain: bool) -> Option<String> {
        let Download { label, done, total } = self.download.as_ref()?;
        let Some(percent) = done.min(total).saturating_mul(100).checked_div(*total) else { return Some(label.clone()) };
        if is_plain {
            return Some(format!("{label} {}%", percent / 10 * 10));
        }
        let (bar, width) = ("#".repeat((percent * BAR_CELLS / 100) as usize), BAR_CELLS as usize);
        Some(format!("[{bar:-<width$}] {percent}% of {} MB {label}", total.div_ceil(1_000_000)))
    }

    pub fn latest_output_line(&self) -> String {
        safe(&self.output).trim_end().rsplit('\n').next().unwrap_or_default().to_owned()
    }

    /// How long the work has taken, in whole seconds.
    pub fn elapsed(&self, now: Instant) -> Duration {
        Duration::from_secs(self.since.map_or(0, |since| now.saturating_duration_since(since).as_secs()))
    }

    /// When [`Self::elapsed`] next changes.
    pub fn next_tick(&self, now: Instant) -> Option<Instant> {
        Some(self.since? + self.elapsed(now) + Duration::from_secs(1))
    }

    /// What the work is doing or waiting for, in a few words.
    pub fn activity(&self, now: Instant) -> Option<String> {
        if let Some((_, tool)) = self.running.first() {
            return Some(format!("running {tool}"));
        }
        Some(match &self.request {
            RequestStage::None => return None,
            RequestStage::Waiting => "waiting for the server".into(),
            RequestStage::Thinking => "thinking".into(),
            RequestStage::Answering => "answering".into(),
            RequestStage::WritingCall { name, bytes: ..1000 } => format!("writing {name}"),
            RequestStage::WritingCall { name, bytes } => format!("writing {name} {} KB", bytes / 1000),
            RequestStage::Retrying { at } if *at <= now => "retrying".into(),
            RequestStage::Retrying { at } => format!("retrying in {} s", (*at - now).as_secs_f64().ceil()),
        })
    }
}
