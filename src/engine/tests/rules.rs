//! The design's first three rules, checked against what the engine said and what the model was sent.
//! Every test message reads `[m7]`, so that it can be found in a request.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use serde_json::Value;

use super::mock::IN_COPY;
use super::text_of;
use crate::protocol::{Activity, Delivery, Event, Outcome, TaskId, Waiting};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Waiting(Option<Delivery>),
    Delivered,
    HandedBack,
}

#[derive(Default)]
pub struct Witness {
    /// For each message: its fate, and the conversation that it was sent in.
    messages: HashMap<usize, (Fate, usize)>,
    conversation: usize,
    last_delivered: HashMap<bool, usize>,
    is_in_turn: bool,
    is_stopping: bool,
    /// The running tasks that events have named. The model starts its own without one.
    tasks: BTreeSet<TaskId>,
    /// Whether `/tasks` has shown that none runs, and nothing has happened since.
    has_no_tasks: bool,
    has_kept: bool,
    has_dropped: bool,
}

fn numbers(text: &str) -> impl Iterator<Item = usize> {
    text.split("[m").skip(1).filter_map(|rest| rest.split_once(']')?.0.parse().ok())
}

fn number(text: &str) -> usize {
    numbers(text).next().unwrap()
}

impl Witness {
    pub fn hear(&mut self, event: &Event) {
        self.has_no_tasks = match event {
            Event::Listing(text) if text.starts_with("t1 ") || text.starts_with("No tasks") => {
                !text.contains("running") && !text.contains("waiting")
            }
            Event::Status(_) => self.has_no_tasks,
            _ => false,
        };
        match event {
            Event::Started(_) => {
                assert!(!self.is_in_turn && self.tasks.is_empty(), "a conversation began before the work had ended");
                self.conversation += 1;
            }
            Event::Accepted { text, waits, .. } => {
                assert_eq!(self.messages.insert(number(text), (Fate::Waiting(*waits), self.conversation)), None);
            }
            Event::Refused { text, .. } if text.starts_with("/until") => {}
            Event::Refused { text, .. } => assert_eq!(self.messages.insert(number(text), (Fate::HandedBack, 0)), None),
            Event::Delivered { text, delivery } => {
                assert_eq!(self.advance(text, Fate::Delivered), Some(*delivery));
                let last = self.last_delivered.insert(*delivery == Delivery::Steer, number(text));
                assert!(last < Some(number(text)), "{text} overtook or repeated {last:?}");
            }
            Event::Dropped(texts) => {
                for text in texts {
                    // A message that waits behind a slow command is handed back before it has been accepted.
                    self.messages.entry(number(text)).or_insert((Fate::Waiting(None), self.conversation));
                    self.advance(text, Fate::HandedBack);
                }
            }
            Event::TurnStarted => assert!(!std::mem::replace(&mut self.is_in_turn, true), "two turns at once"),
            Event::TurnEnded(report) => {
                assert!(std::mem::take(&mut self.is_in_turn), "a turn ended twice");
                if let Outcome::Moved(id) = report.outcome {
                    self.tasks.insert(id);
                }
            }
            Event::Text(_) | Event::ToolStarted(_) | Event::ToolEnded { .. } => {
                assert!(self.is_in_turn, "{event:?} after the end")
            }
            Event::Status(status) => {
                let is_stopping = status.activity == Activity::Stopping;
                if !std::mem::replace(&mut self.is_stopping, is_stopping) && is_stopping {
                    assert_eq!(status.waiting, Waiting::default(), "a cancel left messages waiting");
                }
            }
            Event::TaskTold { id, text, .. } => {
                assert_eq!(self.messages.insert(number(text), (Fate::Waiting(None), self.conversation)), None);
                self.tasks.insert(*id);
            }
            Event::Listing(text) => {
                self.has_kept |= text.starts_with("Kept t");
                self.has_dropped |= text.starts_with("Dropped the change");
            }
            Event::Woken { .. } => assert!(!self.is_stopping, "the model was woken during a cancel"),
            Event::TaskStarted { id, .. } => _ = self.tasks.insert(*id),
            Event::TaskEnded { id, .. } => _ = self.tasks.remove(id),
            _ => {}
        }
    }

    pub fn is_idle(&self) -> bool {
        !self.is_in_turn && self.tasks.is_empty() && self.has_no_tasks
    }

    fn advance(&mut self, text: &str, now: Fate) -> Option<Delivery> {
        let (fate, conversation) = self.messages.get_mut(&number(text)).unwrap();
        assert_eq!(*conversation, self.conversation, "{text} crossed into another conversation");
        match std::mem::replace(fate, now) {
            Fate::Waiting(way) => way,
            before => panic!("{text} was {before:?}, and now {now:?} too"),
        }
    }

    /// `recorded` is the text of every session log: a message is there once, or was handed back.
    pub fn judge(&self, sent: usize, requests: &[Vec<Value>], recorded: &str) {
        for message in 0..sent {
            let (fate, _) =
                self.messages.get(&message).unwrap_or_else(|| panic!("[m{message}] was never acknowledged"));
            let delivered = recorded.lines().filter(|line| line.contains(r#""type":"user""#));
            let times = delivered.filter(|line| line.contains(&format!("\"text\":\"[m{message}]\""))).count();
            assert_eq!(times, usize::from(*fate != Fate::HandedBack), "[m{message}] is {fate:?}");
        }
        let records = |kind| recorded.matches(&format!("\"type\":\"{kind}\"")).count();
        assert_eq!(records("queued"), records("dequeued"), "the log has a message that still waits");
        for (index, request) in requests.iter().enumerate() {
            assert_valid(request);
            self.assert_only_its_own(request);
            // A run's requests, and those of the foreground that it forked from, only ever grow.
            let has_begun = request.iter().any(|message| message["role"] == "assistant");
            // The system prompt is left out, since a moved turn that is set going again gets a task's.
            let extends = |earlier: &Vec<Value>| earlier.len() > 1 && request[1..].starts_with(&earlier[1..]);
            let was_answered = |earlier: &Vec<Value>| earlier.get(1) == request.get(1);
            if has_begun && requests[..index].iter().any(was_answered) {
                assert!(requests[..index].iter().any(extends), "request {index} rewrote history");
            }
        }
    }

    /// What an isolated task wrote reaches the project only by `/keep`, and is gone only after `/drop`.
    pub fn judge_copies(&self, root: &Path, project: &Path, recorded: &str) {
        let below = |folder: &Path| -> BTreeSet<String> {
            let files = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
            files.filter_map(|file| Some(file.file_name().to_str()?.strip_prefix(IN_COPY)?.to_owned())).collect()
        };
        assert!(self.has_kept || below(project).is_empty(), "a task's file reached the project without /keep");
        let created = format!("Created {IN_COPY}");
        let written = recorded.split(&created).skip(1).filter_map(|rest| rest.split(|c: char| !c.is_numeric()).next());
        let (present, written) = (below(root), BTreeSet::from_iter(written.map(str::to_owned)));
        assert!(self.has_dropped || written.is_subset(&present), "of {written:?}, only {present:?} are left");
    }

    fn assert_only_its_own(&self, request: &[Value]) {
        let texts = request.iter().filter(|message| message["role"] == "user").map(text_of);
        // A task's result quotes the message that the task came from.
        let own = texts.filter(|text| {
            !text.contains("Output of a background task") && !text.contains("background tasks are running")
        });
        let mut found: Vec<_> = own.flat_map(|text| numbers(&text).collect::<Vec<_>>()).collect();
        let mut conversations = found.iter().map(|message| {
            let (fate, conversation) = self.messages[message];
            assert_ne!(fate, Fate::HandedBack, "[m{message}] was handed back, and sent too");
            conversation
        });
        let first = conversations.next();
        assert!(conversations.all(|other| Some(other) == first), "{found:?} mixes conversations");
        found.sort_unstable();
        assert!(found.windows(2).all(|pair| pair[0] != pair[1]), "{found:?} holds one twice");
    }
}

fn assert_valid(request: &[Value]) {
    let mut open: Vec<&Value> = Vec::new();
    for message in request {
        if message["role"] == "tool" {
            assert_eq!(open.pop(), Some(&message["tool_call_id"]), "a result without its call");
        } else {
            assert!(open.is_empty(), "calls without results: {open:?}");
            open.extend(message["tool_calls"].as_array().into_iter().flatten().rev().map(|call| &call["id"]));
        }
    }
    assert!(open.is_empty() && request.last().is_some_and(|last| last["role"] != "assistant"));
}
