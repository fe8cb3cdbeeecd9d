//! Timeouts, on a paused clock.

use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, advance};

use super::Rig;
use super::stage::Move;
use crate::config::Config;
use crate::protocol::{Command, Event, Question, SurveyAnswer, ToolView};

fn asked(event: Event) -> Option<Question> {
    if let Event::Asked(question) = event { Some(question) } else { None }
}

#[tokio::test(flavor = "local")]
async fn typing_restarts_a_surveys_clock_and_a_timeout_keeps_earlier_answers() {
    let mut config = Config::default();
    config.survey.enabled = true;
    let mut rig = Rig::start(config).await;
    rig.say("go");
    rig.stage.reply_when_asked(Move::Call("ask_user", json!({"questions": ["One?", "Two?"]}))).await;
    let first = rig.wait_for(asked).await;
    rig.send(Command::Answer { id: first.id, text: "yes".into() });
    let second = rig.wait_for(asked).await;

    tokio::time::pause();
    let start = Instant::now();
    advance(Duration::from_secs(100)).await;
    rig.send(Command::Typing(second.id));
    rig.wait_for(|event| (event == Event::Settled(second.id)).then_some(())).await;
    assert_eq!(start.elapsed().as_secs(), 220);
    tokio::time::resume();

    rig.send(Command::Answer { id: second.id, text: "too late".into() });
    let items = rig.wait_for(|event| match event {
        Event::ToolEnded { view: ToolView::Survey(items), .. } => Some(items),
        _ => None,
    });
    let answers: Vec<_> = items.await.into_iter().map(|item| item.answer).collect();
    assert_eq!(answers, [SurveyAnswer::Given("yes".into()), SurveyAnswer::TimedOut]);
}
