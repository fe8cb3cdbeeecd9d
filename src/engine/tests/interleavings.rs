//! Random interleavings of what the user, the model and the tools do.
//! `PROPTEST_CASES` sets how many, and `PROPTEST_RNG_SEED` the seed.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use proptest::prelude::*;

use super::TestEngine;
use super::mock::MockAction;
use super::rules::Witness;
use crate::config::Config;
use crate::protocol::{Activity, Answer, Command, Delivery, Event, Mode, QuestionId, StopKey, Submission};
use crate::tools;

#[derive(Clone, Debug)]
enum Step {
    Send(Option<Delivery>),
    Command(Command),
    /// Sends a message to the first task.
    Tell,
    /// Answers the last question put, open or not.
    Answer(bool),
    Model(usize, MockAction),
    /// Waits for a request first.
    Reply(MockAction),
    EndCall(usize),
}

/// How far the engine gets before the next step.
#[derive(Clone, Copy, Debug)]
enum Gap {
    None,
    Yields(usize),
    Sync,
    Arrival,
    /// Up to the moment that the engine next says something.
    Event,
}

fn step() -> impl Strategy<Value = (Step, Gap)> {
    let ways = [None, Some(Delivery::Steer), Some(Delivery::FollowUp)];
    let commands = vec![
        Command::slash("followup-behavior", "steer"),
        Command::slash("followup-behavior", "followup"),
        Command::ClearQueues,
        Command::slash("unqueue", "1"),
        Command::slash("pause", ""),
        Command::slash("continue", ""),
        Command::slash("continue", ""),
        Command::Cancel(StopKey::Esc),
        Command::Cancel(StopKey::CtrlC),
        Command::slash("new", ""),
        Command::slash("new", ""),
        Command::MoveToBackground,
        Command::slash("background", "a job"),
        Command::slash("stop", "all"),
        Command::slash("background", "--isolated a job"),
        Command::slash("keep", "t1"),
        Command::slash("drop", "t1"),
        Command::slash("until", "true"),
        Command::slash("until", "false"),
        Command::Wake,
        Command::Wake,
    ];
    let wait = MockAction::Call("task", serde_json::json!({"action": "wait"}));
    let moves = vec![
        MockAction::Say,
        MockAction::Stop,
        MockAction::Stop,
        MockAction::Work(1),
        MockAction::Work(2),
        wait,
        MockAction::Call("task", serde_json::json!({"action": "start", "prompt": "a job"})),
        MockAction::Write,
        MockAction::Fail,
    ];
    let step = prop_oneof![
        4 => prop::sample::select(ways.to_vec()).prop_map(Step::Send),
        4 => prop::sample::select(commands).prop_map(Step::Command),
        1 => prop::sample::select(vec![true, true, false]).prop_map(Step::Answer),
        4 => (0..4usize, prop::sample::select(moves)).prop_map(|(which, with)| Step::Model(which, with)),
        2 => (0..4usize).prop_map(Step::EndCall),
        2 => Just(Step::Tell),
    ];
    (
        step,
        prop_oneof![
            Just(Gap::None),
            (1..8usize).prop_map(Gap::Yields),
            Just(Gap::Sync),
            Just(Gap::Arrival),
            Just(Gap::Event)
        ],
    )
}

/// Random steps seldom get as far as a task that has changed its copy, or one whose end can wake the model.
fn opening() -> impl Strategy<Value = Vec<(Step, Gap)>> {
    let start = MockAction::Call("task", serde_json::json!({"action": "start", "prompt": "a job"}));
    let in_copy = vec![
        Step::Command(Command::slash("background", "--isolated a job")),
        Step::Reply(MockAction::Write),
        Step::Reply(MockAction::Stop),
    ];
    let delegating = vec![Step::Send(None), Step::Reply(start), Step::Reply(MockAction::Stop)];
    let openings = prop_oneof![4 => Just(Vec::new()), 1 => Just(in_copy), 1 => Just(delegating)];
    openings.prop_map(|steps| steps.into_iter().map(|step| (step, Gap::Sync)).collect())
}

struct Play {
    engine: TestEngine,
    witness: Witness,
    question: QuestionId,
    activity: Activity,
    sent: usize,
}

impl Play {
    async fn take(&mut self, step: Step, gap: Gap) {
        match step {
            Step::Send(delivery) => {
                let text = format!("[m{}]", self.sent);
                self.sent += 1;
                self.engine.send(Command::Submit(Submission { text, delivery, ..Submission::typed("") }));
            }
            Step::Tell => {
                let message = Submission { task: Some("t1".into()), ..Submission::typed(format!("[m{}]", self.sent)) };
                self.sent += 1;
                self.engine.send(Command::Submit(message));
            }
            Step::Command(command) => self.engine.send(command),
            Step::Answer(yes) => self.engine.send(Command::Answer { id: self.question, answer: Answer::Confirm(yes) }),
            Step::Model(which, with) => _ = self.engine.mock.reply(which, with),
            Step::Reply(with) => self.engine.mock.reply_when_asked(with).await,
            Step::EndCall(which) => _ = self.engine.mock.end_call(which),
        }
        match gap {
            Gap::None => {}
            Gap::Yields(count) => {
                for _ in 0..count {
                    tokio::task::yield_now().await;
                }
            }
            Gap::Sync => self.sync().await,
            Gap::Event => {
                if let Ok(event) = tokio::time::timeout(Duration::from_millis(3), self.engine.port.events.recv()).await
                {
                    self.hear(&event.unwrap());
                }
            }
            Gap::Arrival => {
                self.sync().await;
                self.let_it_run().await;
            }
        }
    }

    /// Only stirs the schedule: no check depends on how long this takes.
    async fn let_it_run(&self) {
        let _ = tokio::time::timeout(Duration::from_millis(1), self.engine.mock.arrived.notified()).await;
    }

    async fn sync(&mut self) {
        self.engine.send(Command::slash("tasks", ""));
        self.engine.send(Command::Sync);
        loop {
            match self.engine.port.events.recv().await.unwrap() {
                Event::Synced => break,
                event => self.hear(&event),
            }
        }
        if self.activity == Activity::Idle && self.witness.is_idle() {
            assert_eq!(self.engine.mock.running_calls.load(Ordering::Relaxed), 0, "a tool outlived its run");
        }
    }

    fn hear(&mut self, event: &Event) {
        self.witness.hear(event);
        match event {
            Event::Asked(question) => self.question = question.id,
            Event::Status(status) => self.activity = status.activity,
            _ => {}
        }
    }

    /// Lets everything end by itself, so that a stranded message shows.
    async fn wind_down(&mut self) {
        loop {
            self.sync().await;
            match self.activity {
                Activity::Idle if self.witness.is_idle() => return,
                Activity::Paused => self.engine.send(Command::slash("continue", "")),
                _ if self.engine.mock.reply(0, MockAction::Stop) || self.engine.mock.end_call(0) => {}
                _ => self.let_it_run().await,
            }
        }
    }
}

async fn play(steps: Vec<(Step, Gap)>) {
    let mut config = Config::default();
    config.permissions.mode = Mode::Full;
    let engine = TestEngine::start_with(config, |services| services.tools.extend(tools::all(Arc::default()))).await;
    let mut play =
        Play { engine, witness: Witness::default(), question: QuestionId(0), activity: Activity::Idle, sent: 0 };
    for (step, gap) in steps {
        play.take(step, gap).await;
    }
    play.wind_down().await;
    assert_eq!(play.engine.mock.late_calls.load(Ordering::Relaxed), 0, "a tool began after its cancel");
    let logs = play.engine.logs();
    play.witness.judge(play.sent, &play.engine.mock.requests.lock().unwrap(), &logs);
    play.witness.judge_copies(play.engine.folder.path(), &play.engine.project(), &logs);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(150))]

    #[test]
    fn no_message_is_lost_doubled_reordered_or_leaked(opening in opening(), steps in prop::collection::vec(step(), 1..40)) {
        let steps = [opening, steps].concat();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build_local(Default::default()).unwrap();
        let played = runtime.block_on(async { tokio::time::timeout(Duration::from_secs(60), play(steps)).await });
        prop_assert!(played.is_ok(), "the engine hung");
    }
}
