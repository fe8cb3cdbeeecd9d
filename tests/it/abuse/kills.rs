//! `kill -9` at random moments: nothing is left running, and the session resumes with all that was finished.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use rustix::process::Signal;
use serde_json::Value;

use super::rig::work::{Job, Work, step_for};
use super::rig::{self, json_lines, of_type, pick};
use crate::support::model::*;
use crate::support::scratch::{Running, Scratch, eventually};
use crate::support::terminal::Key;

/// Those with many rounds, and so many moments, come more often.
const WORK: [Work; 9] = {
    use Work::*;
    [Stream, HalfCall, Family, Writer, Commands, Commands, Files, Files, Brief]
};
const SPREAD_MICROS: u64 = 25_000;

/// One session, killed and resumed again and again.
struct Lives {
    scratch: Arc<Scratch>,
    model: Model,
    mode: &'static str,
}

#[test]
fn after_kill_9_nothing_runs_on_and_all_that_was_finished_resumes() {
    let total = rig::setting("ABUSE_KILLS", 12);
    rig::in_batches("kills", total, total.div_ceil(4).min(10), |rng, cases| {
        let model = Model::always(answers(step_for)).api(pick(rng, &Api::ALL));
        let lives = Lives { scratch: Arc::new(Scratch::new()), model, mode: pick(rng, &["full", "auto"]) };
        lives.scratch.config(rig::config(&lives.model.provider("work")));
        for number in 1..=cases {
            let job = Job { number, work: pick(rng, &WORK) };
            let shown = if rng.bool() { lives.kill_script(job, rng) } else { lives.kill_terminal(job, rng) };
            let living = || rig::living(&lives.scratch);
            assert!(eventually(|| living().is_empty()), "{job} left orphans: {:?}", living());
            lives.resume(job, &shown);
        }
    });
}

#[test]
fn after_kill_9_a_tasks_change_and_its_messages_are_not_lost() {
    let total = rig::setting("ABUSE_KILLS", 8);
    rig::in_batches("kills among tasks", total, 1, |rng, _| {
        let (scratch, model, drops) = (Scratch::new(), Model::always(answers(step_among_tasks)), rng.bool());
        scratch.config(rig::config(&model.provider("work")));
        let mut run = Running::start(rig::steerline(&scratch).args(["--mode", pick(rng, &["full", "auto"])]));
        run.send("/bg --isolated --until 'test -e first' first\n/tell t1 second\ndelegate\n");
        run.send(if drops { "/drop t1\ny\n" } else { "/keep t1\n" });
        let requests = rng.usize(1..=6);
        assert!(eventually(|| model.requests().len() >= requests), "{}", run.output());
        std::thread::sleep(Duration::from_micros(rng.u64(..4 * SPREAD_MICROS)));
        let shown = run.signal(Signal::KILL).wait().stdout;
        assert!(eventually(|| rig::living(&scratch).is_empty()), "orphans: {:?}", rig::living(&scratch));

        let has_written =
            |name: &str| model.requests().iter().any(|request| request.contains(&format!("wrote {name}\n")));
        let written = Vec::from_iter(["first", "second"].into_iter().filter(|name| has_written(name)));
        assert!(!drops || !scratch.exists("first") && !scratch.exists("second"), "{shown}");
        let log: String = scratch.logs().iter().map(|log| scratch.read(log)).collect();
        assert!(!shown.contains(": second") || log.contains("\"second\""), "{shown}\n{log}");

        let resumed = Running::start(rig::steerline(&scratch).arg("-c")).send("/keep t1\nhi\n").finish();
        let kept = written.iter().filter(|name| scratch.exists(name)).count();
        assert!(kept == written.len() || drops && kept == 0, "{written:?}\n{shown}\n{}", resumed.stdout);
        resumed.exits(0).prints("Done.");
    });
}

/// A task writes a file for each of its messages. The foreground starts a sub-agent, whose result it waits for.
fn step_among_tasks(request: &Request) -> Step {
    let prompts = request.prompts();
    let is_due = |name: &&str| prompts.contains(name) && !request.contains(&format!("wrote {name}\n"));
    match ["first", "second"].into_iter().find(is_due) {
        Some(name) => runs(format!("touch {name}; echo wrote \"{name}\"")),
        None if prompts.last() == Some(&"delegate") && !request.contains("Started t") => {
            calls("task", serde_json::json!({"action": "start", "prompt": "look"}))
        }
        None => says("Done."),
    }
}

impl Lives {
    fn args(&self) -> Vec<&'static str> {
        ["--mode", self.mode].into_iter().chain((!self.scratch.logs().is_empty()).then_some("-c")).collect()
    }

    /// Returns what it printed. The moment may come during start-up, or while the session is being read.
    fn kill_script(&self, job: Job, rng: &mut Rng) -> Vec<Value> {
        let mut run = Running::start(rig::steerline(&self.scratch).args(self.args()).arg("--json"));
        run.send(format!("{job}\n"));
        self.wait_for_a_moment(job, rng);
        json_lines(&run.signal(Signal::KILL).wait().stdout)
    }

    fn kill_terminal(&self, job: Job, rng: &mut Rng) -> Vec<Value> {
        let mut term = rig::terminal("exec").scratch(&self.scratch).args(self.args()).start();
        term.send(job.to_string()).press(Key::Enter);
        self.wait_for_a_moment(job, rng);
        assert_eq!(term.signal(Signal::KILL).exit_code(), None);
        Vec::new()
    }

    fn wait_for_a_moment(&self, job: Job, rng: &mut Rng) {
        let requests = match job.work {
            Work::Commands | Work::Files => rng.usize(..4),
            _ => rng.usize(..3).min(1),
        };
        let asked = || self.model.requests().iter().filter(|request| Job::of(request) == Some(job)).count();
        assert!(eventually(|| asked() >= requests), "{job} never made {requests} requests");
        if requests > 0 && job.work.writes() && rng.bool() {
            assert!(eventually(|| self.scratch.exists(job.to_string())), "{job} never wrote");
            let is_supervisor = |line: &String| line.starts_with("sl-supervisor");
            let would_be_seen = job.work != Work::Family || rig::living(&self.scratch).iter().any(is_supervisor);
            assert!(would_be_seen, "the search for orphans misses supervisors");
        }
        std::thread::sleep(Duration::from_micros(rng.u64(..SPREAD_MICROS)));
    }

    /// Finished is all that the model was ever sent, and all that was printed as finished.
    fn resume(&self, job: Job, shown: &[Value]) {
        let prompt = format!("back after {job}");
        rig::run(&self.scratch, &[&self.args()[..], &["-p", &prompt]].concat()).exits(0).prints("Done.");
        let resumed = self.model.request_with(&prompt);
        for earlier in self.model.requests() {
            assert!(resumed.extends(&earlier), "after {job}, {resumed:#?}\ndoes not extend {earlier:#?}");
        }

        let prompt = Item::User(job.to_string());
        let kept: Vec<_> = resumed.items.iter().skip_while(|item| **item != prompt).collect();
        for reply in of_type(shown, "assistant") {
            let text = Item::Said(reply["text"].as_str().unwrap().into());
            assert!(kept.contains(&&text), "{text:?} is missing from {resumed:#?}");
        }
        let is_result = |item: &&&Item| matches!(item, Item::Result { text, .. } if !text.starts_with("Interrupted"));
        let ended = of_type(shown, "tool_end").count();
        assert!(kept.iter().filter(is_result).count() >= ended, "{ended} calls had ended, but {resumed:#?}");
    }
}
