//! The races between keys, questions and clocks, on a clock that the test moves.

use super::*;
use crate::frontend::input::answer::AnswerRow;
use crate::frontend::terminal::keys::Key;
use crate::protocol::slash::SlashCommand;
use crate::protocol::{
    Answer, ApprovalRequest, ApprovalSubject, CallNumber, Confirmation, Decision, InputType, Mode, Preferences,
    QuestionBody, QuestionId, SessionId, StopKey, Submission, SurveyForm, SurveyInput, SurveyQuestion, SurveyStep,
};

struct TestTerminal {
    session: InputState,
    now: Instant,
    sent: Vec<Command>,
    hints: Vec<String>,
    bells: usize,
    _folder: tempfile::TempDir,
}

impl TestTerminal {
    fn before_start(style: OutputStyle) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let commands = Commands::new([&["new"], &["tasks"]].map(|names| SlashCommand::new::<()>(names, "", "")));
        let session = InputState::new(style, commands, History::new(folder.path().join("history")), Vec::new());
        Self { session, now: Instant::now(), sent: Vec::new(), hints: Vec::new(), bells: 0, _folder: folder }
    }

    fn working_on(style: OutputStyle) -> Self {
        let mut terminal = Self::before_start(style);
        terminal.receive(started()).receive(status(Activity::Working));
        terminal
    }

    fn working() -> Self {
        Self::working_on(OutputStyle::Screen { colour: false })
    }

    fn receive(&mut self, event: Event) -> &mut Self {
        self.session.event(event, self.now);
        self.wait(0)
    }

    fn press(&mut self, key: Key) -> &mut Self {
        self.session.queue_keys(vec![KeyPress { key, at: self.now, cancel_sent: false }]);
        self.wait(0)
    }

    fn write(&mut self, text: &str) -> &mut Self {
        self.press(Key::Text(text.into()))
    }

    fn enter(&mut self, text: &str) -> &mut Self {
        self.write(text).press(Key::Enter)
    }

    fn wait(&mut self, milliseconds: u64) -> &mut Self {
        self.now += Duration::from_millis(milliseconds);
        while let Some(press) = self.session.next_key() {
            self.session.key(press);
        }
        self.session.tick(self.now);
        for effect in self.session.take_effects() {
            match effect {
                Effect::Send(Command::Sync | Command::Typing(_)) => {}
                Effect::Send(command) => self.sent.push(command),
                Effect::Hint(hint) | Effect::Choices(hint) => self.hints.push(hint),
                Effect::Bell => self.bells += 1,
                _ => {}
            }
        }
        self
    }

    fn row(&self) -> String {
        self.session.view(self.now, |live| {
            let input = live.input.filter(|input| input.show_when_empty || !input.draft.is_empty());
            let input = input.map(|input| [input.prompt, input.draft.text()].concat());
            let label_without_time = live.label.split_inclusive('…').next().unwrap_or_default();
            format!("{label_without_time} {}", input.unwrap_or_default()).trim().to_owned()
        })
    }
}

fn started() -> Event {
    let preferences = Preferences { bell: true, ..Preferences::default() };
    let (id, model, folder) = (SessionId("s".into()), "m".into(), "/".into());
    let info =
        SessionInfo { id, model, effort: None, mode: Mode::Ask, folder, loaded: vec![], commands: vec![], preferences };
    Event::Started(Box::new(info))
}

fn status(activity: Activity) -> Event {
    Event::Status(Status { activity, ..Status::default() })
}

fn asked(id: u64, kind: AnswerRow) -> Event {
    let timeout = (kind == AnswerRow::Survey).then_some(Duration::from_secs(30));
    let (call, text) = (CallNumber(1), String::new());
    let body = match kind {
        AnswerRow::Survey => {
            let form = SurveyForm::Input { kind: InputType::Text, placeholder: String::new() };
            let question = SurveyQuestion { number: 1, total: 1, text, form, step: SurveyStep::Start, earlier: None };
            QuestionBody::Survey { call, question }
        }
        AnswerRow::Confirm => QuestionBody::Confirm(Confirmation::Setup { text }),
        _ => {
            let subject = ApprovalSubject::Run { command: text };
            QuestionBody::Approval {
                call: crate::protocol::CallRef::Foreground(call),
                request: ApprovalRequest { subject, reason: String::new(), always: None },
            }
        }
    };
    Event::Asked(Question { id: QuestionId(id), body, expected: kind == AnswerRow::Confirm, timeout })
}

fn message(text: &str) -> Command {
    Command::Submit(Submission::typed(text))
}

fn answer(id: u64, answer: Answer) -> Command {
    Command::Answer { id: QuestionId(id), answer }
}

fn refusal() -> Answer {
    Answer::Approval(Decision::No { reason: String::new() })
}

#[test]
fn typing_through_an_approval_stays_a_message() {
    let mut terminal = TestTerminal::working();
    terminal.write("y").wait(400).receive(asked(1, AnswerRow::Approval)).wait(400).write("e").wait(499).enter("s");
    terminal.receive(Event::Synced).wait(499);
    assert_eq!(terminal.row(), "Working…");
    assert_eq!(terminal.wait(1).row(), "allow>");
    assert_eq!(terminal.enter("n").sent, [message("yes"), answer(1, refusal())]);
    assert_eq!(terminal.bells, 1);
}

#[test]
fn a_key_from_before_the_row_was_drawn_does_not_answer() {
    let mut terminal = TestTerminal::working();
    let early = terminal.now;
    terminal.wait(5).receive(asked(1, AnswerRow::Approval));
    terminal.session.queue_keys(vec![KeyPress { key: Key::Text("y".into()), at: early, cancel_sent: false }]);
    assert_eq!(terminal.wait(0).row(), "Working… > y");
}

#[test]
fn the_draft_returns_after_a_question() {
    let mut terminal = TestTerminal::working();
    terminal.write("half a").receive(asked(1, AnswerRow::Approval)).wait(2000).enter("y").receive(Event::Synced);
    assert_eq!(terminal.row(), "Working… > half a");
}

#[test]
fn keys_typed_ahead_answer_a_confirmation_that_the_user_asked_for() {
    let mut terminal = TestTerminal::working();
    terminal.enter("/new").enter("y").receive(asked(1, AnswerRow::Confirm)).receive(Event::Synced);
    assert_eq!(terminal.sent, [Command::slash("new", ""), answer(1, Answer::Confirm(true))]);
    assert_eq!(terminal.bells, 0);
}

#[test]
fn a_late_answer_is_neither_a_message_nor_the_next_answer() {
    let mut terminal = TestTerminal::working();
    terminal.receive(asked(1, AnswerRow::Survey)).write("Post").wait(30_000).receive(Event::Settled(QuestionId(1)));
    terminal.receive(asked(2, AnswerRow::Approval)).wait(1500).write("y");
    assert_eq!(terminal.row(), "too late> y");
    terminal.wait(1500).press(Key::Enter);
    assert_eq!(terminal.sent, []);
    assert_eq!(terminal.hints, ["Post", "y"].map(|text| format!("Not sent, as the question has closed: {text}")));
    assert_eq!(terminal.wait(500).row(), "allow>");
}

#[test]
fn the_countdown_ticks_once_a_second_and_typing_restarts_it() {
    let mut terminal = TestTerminal::working();
    terminal.receive(asked(1, AnswerRow::Survey)).wait(4200);
    assert_eq!(terminal.row(), "26 s answer>");
    assert_eq!(terminal.session.deadline(terminal.now), Some(terminal.now + Duration::from_millis(800)));
    assert_eq!(terminal.write("a").row(), "30 s answer> a");
}

#[test]
fn a_plain_screen_gets_one_warning_in_place_of_a_countdown() {
    let mut terminal = TestTerminal::working_on(OutputStyle::PlainScreen);
    terminal.receive(asked(1, AnswerRow::Survey));
    assert_eq!(terminal.session.deadline(terminal.now), Some(terminal.now + Duration::from_secs(20)));
    assert_eq!(terminal.wait(20_000).wait(5000).hints, ["10 s left to answer"]);
    assert_eq!((terminal.row().as_str(), terminal.session.deadline(terminal.now)), ("answer>", None));
}

#[test]
fn at_a_survey_a_command_runs_and_a_path_answers() {
    let mut terminal = TestTerminal::working();
    terminal.receive(asked(1, AnswerRow::Survey)).enter("/tasks").receive(Event::Synced).enter("/no-such-folder");
    assert_eq!(
        terminal.sent,
        [Command::slash("tasks", ""), answer(1, Answer::Survey(SurveyInput::Text("/no-such-folder".into())))]
    );
}

#[test]
fn no_stop_key_ever_answers() {
    for (key, stop) in [(Key::Esc, StopKey::Esc), (Key::Ctrl('c'), StopKey::CtrlC), (Key::Ctrl('d'), StopKey::CtrlD)] {
        let mut terminal = TestTerminal::working();
        assert_eq!(terminal.receive(asked(1, AnswerRow::Approval)).write("y").press(key).sent, [Command::Cancel(stop)]);
    }
}

#[test]
fn a_line_typed_during_set_up_waits_for_the_prompt() {
    let mut terminal = TestTerminal::before_start(OutputStyle::PlainScreen);
    terminal.enter("y").receive(asked(1, AnswerRow::Approval)).wait(500).enter("n").receive(Event::Synced);
    assert_eq!(terminal.receive(started()).sent, [answer(1, refusal()), message("y")]);
}

#[test]
fn a_download_shows_its_progress_until_the_next_status() {
    let progress = Event::Progress { label: "model".into(), done: 55_000_000, total: 100_000_000 };
    let mut terminal = TestTerminal::working();
    assert_eq!(terminal.receive(progress.clone()).row(), "[###########---------] 55% of 100 MB model");
    assert_eq!(terminal.receive(status(Activity::Working)).row(), "Working…");
    assert_eq!(TestTerminal::working_on(OutputStyle::PlainScreen).receive(progress).row(), "model 50%");
}

#[test]
fn only_a_long_turn_that_ends_by_itself_rings() {
    let ended = |seconds, outcome| {
        let (answer, usage, elapsed) = (String::new(), Default::default(), Duration::from_secs(seconds));
        TestTerminal::working()
            .receive(Event::TurnEnded(crate::protocol::TurnReport {
                check: None,
                outcome,
                answer,
                usage,
                spending: Default::default(),
                changes: Default::default(),
                elapsed,
            }))
            .bells
    };
    assert_eq!([ended(9, Outcome::Done), ended(10, Outcome::Done), ended(10, Outcome::Interrupted(None))], [0, 1, 0]);
}
