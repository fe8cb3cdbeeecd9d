//! Esc, Ctrl+C, `/new` and `/stop` at random moments: stopped means stopped.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use fastrand::Rng;

use super::rig::relay::Relay;
use super::rig::work::{Job, Work, step_for};
use super::rig::{self, json_lines, of_type, pick};
use crate::support::model::*;
use crate::support::terminal::{Key, Terminal};

const BANNER: &str = "/help for commands";
/// The longest delay between the moment that is waited for and the stop.
const SPREAD_MICROS: u64 = 12_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stop {
    Esc,
    CtrlC,
    New,
    /// `/stop`, of a task that `/bg` started.
    Task,
    /// `/stop`, of a turn that Ctrl+B moved.
    Moved,
}

/// A delay from Enter alone would, on a busy machine, never reach the later stages.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum After {
    Enter,
    Request,
    FirstWrite,
}

/// All that a job has done so far, apart from requests.
#[derive(Debug, PartialEq)]
struct Traces {
    files: BTreeMap<PathBuf, (u64, SystemTime)>,
    words: usize,
}

/// One steerline on a terminal, interrupted again and again.
struct Sitting {
    term: Terminal,
    relay: Relay,
    model: Model,
    /// The number of the last job that the model was asked about.
    asked: Arc<AtomicUsize>,
    requests: usize,
    interrupted: usize,
    stopped: Vec<(Job, Traces)>,
}

#[test]
fn after_an_interrupt_nothing_runs_writes_asks_or_prints() {
    let total = rig::setting("ABUSE_INTERRUPTS", 40);
    let tally = Mutex::new(BTreeMap::new());
    rig::in_batches("interrupts", total, total.div_ceil(4).min(50), |rng, cases| {
        let mut sitting = Sitting::start(rng);
        for number in 1..=cases {
            let job = Job { number, work: pick(rng, &Work::ALL) };
            let stop = match job.work {
                // It races the end of its turn, and only Ctrl+C can be followed at once by other keys.
                Work::Brief => Stop::CtrlC,
                _ => pick(rng, &[Stop::Esc, Stop::Esc, Stop::CtrlC, Stop::New, Stop::New, Stop::Task, Stop::Moved]),
            };
            sitting.begin(job, stop, rng);
            sitting.stop(job, stop);
            *tally.lock().unwrap().entry(stop).or_insert(0) += 1;
        }
        sitting.finish();
    });
    println!("{:?}", tally.lock().unwrap());
}

impl Sitting {
    fn start(rng: &mut Rng) -> Self {
        let asked = Arc::new(AtomicUsize::new(0));
        let latest = asked.clone();
        let model = Model::always(answers(move |request| {
            latest.fetch_max(Job::of(request).map_or(0, |job| job.number), Ordering::Relaxed);
            step_for(request)
        }))
        .api(pick(rng, &Api::ALL));
        let relay = Relay::to(&model);
        let config = rig::config(relay.provider()).replace("max_retries = 0", "max_retries = 1");
        let term = rig::terminal("exec").config(&config).mode(pick(rng, &["full", "auto"])).start();
        Self { term, relay, model, asked, requests: 0, interrupted: 0, stopped: Vec::new() }
    }

    fn enter(&mut self, line: &str) -> &mut Terminal {
        self.term.send([line.as_bytes(), &Key::Enter.bytes()].concat())
    }

    /// Starts a job, and returns at a random moment of it.
    fn begin(&mut self, job: Job, stop: Stop, rng: &mut Rng) {
        self.assert_no_new_request();
        let after = pick(rng, &[After::Enter, After::Request, After::FirstWrite]);
        self.enter(&format!("{}{job}", if stop == Stop::Task { "/bg " } else { "" }));
        if after >= After::Request {
            self.term.wait_until("a request", |_| self.asked.load(Ordering::Relaxed) == job.number);
        }
        if after >= After::FirstWrite && job.work.writes() {
            self.term.wait_until("a first write", |term| term.scratch.exists(job.to_string()));
        }
        std::thread::sleep(Duration::from_micros(rng.u64(..SPREAD_MICROS)));
    }

    /// Looks at what is left as soon as the stop is confirmed.
    fn stop(&mut self, job: Job, stop: Stop) {
        let was_held = job.work.holds_a_reply() && self.asked.load(Ordering::Relaxed) == job.number;
        let (disconnects, banners) = (self.model.disconnects(), self.printed(BANNER));
        match stop {
            Stop::CtrlC if job.work == Work::Brief => {
                let before = self.printed("Interrupted (Ctrl+C)");
                self.term.press(Key::Ctrl('c')).send("?").wait_for_row("> ?").press(Key::Ctrl('u')).wait_for_prompt();
                self.interrupted += usize::from(self.printed("Interrupted (Ctrl+C)") > before);
            }
            Stop::Esc | Stop::CtrlC => {
                let (key, name) = if stop == Stop::Esc { (Key::Esc, "Esc") } else { (Key::Ctrl('c'), "Ctrl+C") };
                let confirmation = format!("Interrupted ({name})");
                let before = self.printed(&confirmation);
                self.term.press(key);
                self.wait_for_printed(&confirmation, before + 1);
                self.interrupted += 1;
            }
            Stop::New => {
                self.enter("/new").wait_for_question();
                self.enter("y");
                self.wait_for_printed(BANNER, banners + 1);
                self.interrupted += 1;
            }
            Stop::Task | Stop::Moved => {
                if stop == Stop::Moved {
                    self.term.press(Key::Ctrl('b'));
                }
                self.enter("/stop all");
                self.wait_for_printed(&format!("stopped: {job}"), 1);
            }
        }
        self.requests = self.relay.requests();
        self.stopped.push((job, self.traces(job)));
        assert_eq!(self.term.surviving_processes(), [""; 0], "after {stop:?} in {job}");
        self.model.wait_for_disconnects(disconnects + usize::from(was_held));
        self.term.wait_for_prompt();
    }

    /// By now every job has had time to go on in secret.
    fn finish(mut self) {
        self.assert_no_new_request();
        self.term.exchange("are you well?").wait_for("Done.").quit();
        let screen = self.term.screen();
        let logs: String = self.term.scratch.logs().iter().map(|log| self.term.scratch.read(log)).collect();
        for (job, traces) in &self.stopped {
            assert_eq!(self.traces(*job), *traces, "{job} went on after it was stopped:\n{screen}");
            let is_handed_back = screen.lines().any(|line| line.strip_prefix("  ") == Some(&job.to_string()));
            assert!(logs.contains(&format!("\"{job}\"")) || is_handed_back, "{job} was lost:\n{screen}");
            for path in traces.files.keys().filter(|_| job.work == Work::Files) {
                let is_whole = ["old\nend\n", "new\nend\n"].contains(&&*self.term.scratch.read(path));
                assert!(is_whole && path.extension().is_some_and(|end| end == "txt"), "{path:?} is half a write");
            }
        }
        let shown = screen.lines().filter(|line| line.starts_with("Interrupted")).count();
        assert_eq!(shown, self.interrupted, "{screen}");
        assert!(!screen.contains("error:"), "{screen}");
        // A turn that is stopped before its conversation has a first message leaves no log.
        let logged = of_type(&json_lines(&logs), "turn_ended").filter(|end| end["outcome"] == "interrupted").count();
        assert!(
            (shown.saturating_sub(screen.matches("Dropped").count())..=shown).contains(&logged),
            "{logs}\n{screen}"
        );
    }

    fn assert_no_new_request(&self) {
        assert_eq!(self.relay.requests(), self.requests, "a request came after the stop:\n{}", self.term.screen());
    }

    fn traces(&self, job: Job) -> Traces {
        let entries = fs::read_dir(self.term.scratch.path(job.to_string())).into_iter().flatten().flatten();
        let files = entries.map(|entry| {
            let metadata = entry.metadata().unwrap();
            (entry.path(), (metadata.len(), metadata.modified().unwrap()))
        });
        Traces { files: files.collect(), words: self.printed(&job.word()) }
    }

    /// Counts in the bytes, which is much cheaper than on the screen.
    fn printed(&self, text: &str) -> usize {
        self.term.raw().matches(text).count()
    }

    #[track_caller]
    fn wait_for_printed(&mut self, text: &str, count: usize) {
        self.term.wait_until(&format!("{count} of {text:?}"), |term| term.raw().matches(text).count() >= count);
    }
}
