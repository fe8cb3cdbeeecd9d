//! Two runs in two folders, which share their tools and hooks.

use std::sync::Arc;

use serde_json::json;

use super::TestEngine;
use super::mock::MockAction;
use crate::config::Config;
use crate::protocol::{Answer, Command, Event, Mode};
use crate::{extensions, tools};

/// steerline starts its supervisors by running its own binary again, which here is the test binary.
// SAFETY: `.init_array` holds functions of this type. This one runs before the test harness, as it would before `main`.
#[used]
#[unsafe(link_section = ".init_array")]
static SERVE_IF_HELPER: extern "C" fn() = {
    extern "C" fn serve() {
        crate::workspace::process::serve_if_helper();
    }
    serve
};

#[tokio::test(flavor = "local")]
async fn commands_edits_hooks_and_undo_stay_in_the_folder_of_their_run() {
    let hook = "[[hooks.PreToolUse]]\nmatcher = 'Bash'\nhooks = [{ command = 'echo $CLAUDE_PROJECT_DIR > by-hook' }]";
    let mut config: Config = toml::from_str(hook).unwrap();
    config.permissions.mode = Mode::Full;
    let (tools, mut plugins) = (tools::all(Arc::default()), None);
    let mut engines = Vec::new();
    for _ in 0..2 {
        let engine = TestEngine::start_with(config.clone(), |services| {
            let load = || extensions::load(services.guard.paths(), &config, false, &services.supervisor, &[]).0;
            services.plugins = plugins.get_or_insert_with(load).clone();
            services.tools = tools.clone();
        });
        engines.push(engine.await);
    }

    engines.iter().for_each(|engine| engine.say("go"));
    for (number, engine) in engines.iter().enumerate() {
        let write = json!({"path": "by-edit", "content": number.to_string()});
        engine.mock.reply_when_asked(MockAction::Call("write", write)).await;
    }
    for engine in &engines {
        engine.mock.reply_when_asked(MockAction::Call("bash", json!({"command": "pwd > by-command"}))).await;
    }
    for engine in &mut engines {
        engine.mock.reply_when_asked(MockAction::Stop).await;
        engine.wait_for(|event| matches!(event, Event::TurnEnded(_)).then_some(())).await;
    }
    let files = |engine: &TestEngine| {
        ["by-edit", "by-command", "by-hook"].map(|name| std::fs::read_to_string(engine.project().join(name)).ok())
    };
    let expected = |number: usize, engine: &TestEngine| {
        let folder = format!("{}\n", engine.project().display());
        [Some(number.to_string()), Some(folder.clone()), Some(folder)]
    };
    for (number, engine) in engines.iter().enumerate() {
        assert_eq!(files(engine), expected(number, engine));
    }

    let first = &mut engines[0];
    first.send(Command::slash("undo", ""));
    let id = first.wait_for(|event| if let Event::Asked(question) = event { Some(question.id) } else { None }).await;
    first.send(Command::Answer { id, answer: Answer::Confirm(true) });
    first.wait_for(|event| matches!(event, Event::Listing(_)).then_some(())).await;
    assert_eq!(files(&engines[0])[..2], [None, None]);
    assert_eq!(files(&engines[1]), expected(1, &engines[1]));
}
