//! Timeouts, on a paused clock.

use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, advance};

use super::TestEngine;
use super::mock::MockAction;
use crate::config::Config;
use crate::protocol::{Answer, Command, Event, Question, SurveyAnswer, SurveyInput, ToolView};

fn asked(event: Event) -> Option<Question> {
    if let Event::Asked(question) = event { Some(question) } else { None }
}

#[tokio::test(flavor = "local")]
async fn typing_restarts_a_surveys_clock_and_a_timeout_keeps_earlier_answers() {
    let mut config = Config::default();
    config.survey.enabled = true;
    let mut engine = TestEngine::start(config).await;
    engine.say("go");
    engine.mock.reply_when_asked(MockAction::Call("ask_user", json!({"questions": ["One?", "Two?"]}))).await;
    let first = engine.wait_for(asked).await;
    engine.send(Command::Answer { id: first.id, answer: Answer::Survey(SurveyInput::Text("yes".into())) });
    let second = engine.wait_for(asked).await;

    tokio::time::pause();
    let start = Instant::now();
    advance(Duration::from_secs(100)).await;
    engine.send(Command::Typing(second.id));
    engine.wait_for(|event| (event == Event::Settled(second.id)).then_some(())).await;
    assert_eq!(start.elapsed().as_secs(), 220);
    tokio::time::resume();

    engine.send(Command::Answer { id: second.id, answer: Answer::Survey(SurveyInput::Text("too late".into())) });
    let items = engine.wait_for(|event| match event {
        Event::ToolEnded { view: ToolView::Survey(items), .. } => Some(items),
        _ => None,
    });
    let answers: Vec<_> = items.await.into_iter().map(|item| item.answer).collect();
    assert_eq!(answers, [SurveyAnswer::Given("yes".into()), SurveyAnswer::TimedOut]);
}
