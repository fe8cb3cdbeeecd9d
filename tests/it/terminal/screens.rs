//! Whole screens of the scenes in `tests/fixtures/screens`, and what must hold however their streams are cut.

use std::collections::BTreeMap;
use std::time::Duration;

use proptest::prelude::*;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::support::model::*;
use crate::support::terminal::{Setup, Terminal};

/// A scene is a project, a prompt and the model's replies.
#[derive(Deserialize)]
struct Scene {
    prompt: String,
    #[serde(default)]
    files: BTreeMap<String, String>,
    rounds: Vec<SceneRound>,
}

#[derive(Deserialize)]
struct SceneRound {
    says: Option<String>,
    #[serde(default)]
    calls: Vec<Map<String, Value>>,
}

impl Scene {
    fn answer() -> Self {
        toml::from_str(include_str!("../../fixtures/screens/answer.toml")).unwrap()
    }

    fn long_turn() -> Self {
        toml::from_str(include_str!("../../fixtures/screens/long_turn.toml")).unwrap()
    }

    fn model(&self) -> Model {
        Model::script(self.rounds.iter().map(|round| {
            round.calls.iter().cloned().fold(streams(round.says.clone()), |step, mut arguments| {
                let tool = arguments.shift_remove("tool").unwrap();
                step.calls(tool.as_str().unwrap(), arguments.into())
            })
        }))
    }

    fn setup(&self, model: &Model) -> Setup {
        self.files.iter().fold(Terminal::with(model).mode("full"), |setup, (path, text)| setup.file(path, text))
    }

    /// The screen from the prompt to the line before the turn's time.
    fn play(&self, setup: Setup) -> String {
        let screen = setup.start().exchange(&self.prompt).screen();
        let turn = screen.lines().skip_while(|line| !line.starts_with("> "));
        turn.take_while(|line| !line.contains("context ")).collect::<Vec<_>>().join("\n")
    }

    fn screen(&self, columns: u16) -> String {
        self.play(self.setup(&self.model()).size(columns, 24))
    }

    fn text(&self) -> &str {
        self.rounds[0].says.as_deref().unwrap()
    }
}

#[test]
fn a_realistic_answer() {
    insta::assert_snapshot!("answer_80", Scene::answer().screen(80));
    insta::assert_snapshot!("answer_40", Scene::answer().screen(40));
}

#[test]
fn a_realistic_answer_on_a_plain_screen() {
    let scene = Scene::answer();
    insta::assert_snapshot!("answer_plain", scene.play(scene.setup(&scene.model()).args(["--plain"])));
}

#[test]
fn a_realistic_long_turn() {
    let screen = Scene::long_turn().screen(80);
    assert!(screen.lines().count() <= 62, "{screen}");
    insta::assert_snapshot!("long_turn_80", screen);
}

#[test]
fn raw_mode_a_transcript_and_a_pipe_keep_the_models_own_text() {
    let (scene, config) = (Scene::answer(), "[settings]\nmarkdown = \"raw\"");
    let model = Model::always(streams(scene.text().split_inclusive(['a', '*', '\n'])));
    assert!(scene.play(scene.setup(&model).config(config)).contains(scene.text().trim_end()));

    let mut term = scene.setup(&model).args(["--transcript", "log"]).in_shell(r#""$@" | tee piped"#).start();
    term.submit("go").wait_for("context ").quit();
    assert!(["log", "piped"].iter().all(|file| term.scratch.read(file).contains(scene.text())));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4, max_shrink_iters: 0, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn however_the_stream_is_cut_the_screen_is_the_same_and_has_every_word(
        lengths in prop::collection::vec(1..24usize, 1..40),
        columns in 30..100u16,
    ) {
        let scene = Scene::answer();
        let (mut step, mut rest) = (nothing(), scene.text());
        for length in lengths.iter().cycle().take(rest.len()) {
            let (piece, after) = rest.split_at(rest.len().min(*length));
            if !piece.is_empty() {
                // The pause keeps the pieces from being joined on their way to the screen.
                (step, rest) = (step.says(piece).pauses(Duration::from_millis(10)), after);
            }
        }
        let screen = scene.play(scene.setup(&Model::script([step])).size(columns, 24));
        prop_assert_eq!(&screen, &scene.screen(columns));

        let words = |text: &str| -> Vec<String> {
            text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(Into::into).collect()
        };
        let mut shown = words(&screen);
        for word in words(scene.text()) {
            let at = shown.iter().position(|other| *other == word);
            prop_assert!(at.is_some(), "{word} is missing from:\n{screen}");
            shown.swap_remove(at.unwrap());
        }
    }
}
