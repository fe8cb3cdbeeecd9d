//! A cancel while the disk does not answer. All file work goes through one thread here, which the test keeps busy.

use std::sync::atomic::Ordering;

use super::TestEngine;
use super::mock::MockAction;
use crate::config::Config;
use crate::protocol::{Command, Event, Outcome, StopKey};

#[test]
fn esc_stops_the_turn_and_hands_messages_back_and_the_log_catches_up_later() {
    let runtime = tokio::runtime::Builder::new_current_thread().max_blocking_threads(1).enable_all().build().unwrap();
    tokio::task::LocalSet::new().block_on(&runtime, async {
        let mut engine = TestEngine::start(Config::default()).await;
        engine.say("go");
        engine.mock.reply_when_asked(MockAction::Work(1)).await;
        while engine.mock.running_calls.load(Ordering::Relaxed) == 0 {
            engine.mock.arrived.notified().await;
        }
        let (release, stall) = std::sync::mpsc::channel::<()>();
        tokio::task::spawn_blocking(move || stall.recv());

        // The first message has to look for its attachment, and the second waits behind it.
        engine.say("see @notes.txt");
        engine.say("and then this");
        engine.send(Command::Cancel(StopKey::Esc));
        for text in ["see @notes.txt", "and then this"] {
            engine.wait_for(|event| (event == Event::Dropped(vec![text.into()])).then_some(())).await;
        }
        let outcome = engine.wait_for(|event| if let Event::TurnEnded(end) = event { Some(end.outcome) } else { None });
        assert_eq!(outcome.await, Outcome::Interrupted(Some(StopKey::Esc)));
        assert_eq!(engine.mock.running_calls.load(Ordering::Relaxed), 0);
        assert!(!engine.logs().contains("turn_ended"));

        drop(release);
        engine.send(Command::Exit);
        engine.wait_for(|event| matches!(event, Event::Exit(_)).then_some(())).await;
        assert!(engine.logs().contains(r#""outcome":"interrupted""#));
    });
}
