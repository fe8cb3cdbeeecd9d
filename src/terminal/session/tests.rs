//! The races between keys, questions and clocks, on a clock that the test moves.

use super::*;
use crate::protocol::{Mode, OnHangup, Preferences, QuestionId, QuestionKind, SessionId, StopKey, Submission};
use crate::slash::Builtin;
use crate::terminal::keys::Key;

struct Desk {
    session: Session,
    now: Instant,
    sent: Vec<Command>,
    hints: Vec<String>,
    bells: usize,
    _folder: tempfile::TempDir,
}

impl Desk {
    fn before_start(medium: Medium) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let commands = Commands::new([&["new"], &["tasks"]].map(|names| Builtin::of_engine::<()>(names, "", "")));
        let session = Session::new(medium, commands, History::new(folder.path().join("history")), None);
        Self { session, now: Instant::now(), sent: Vec::new(), hints: Vec::new(), bells: 0, _folder: folder }
    }

    fn working_on(medium: Medium) -> Self {
        let mut desk = Self::before_start(medium);
        desk.hear(started()).hear(status(Activity::Working));
        desk
    }

    fn working() -> Self {
        Self::working_on(Medium::Screen { colour: false })
    }

    fn hear(&mut self, event: Event) -> &mut Self {
        self.session.event(event, self.now);
        self.wait(0)
    }

    fn press(&mut self, key: Key) -> &mut Self {
        self.session.queue_keys(vec![Stroke { key, at: self.now, cancelled: false }]);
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
        while let Some(stroke) = self.session.next_key() {
            self.session.key(stroke);
        }
        self.session.tick(self.now);
        for effect in self.session.take_effects() {
            match effect {
                Effect::Send(Command::Sync | Command::Typing(_)) => {}
                Effect::Send(command) => self.sent.push(command),
                Effect::Hint(hint) => self.hints.push(hint),
                Effect::Bell => self.bells += 1,
                _ => {}
            }
        }
        self
    }

    fn row(&self) -> String {
        self.session.view(self.now, |live| {
            let entry = live.entry.filter(|entry| entry.inviting || !entry.draft.is_empty());
            let entry = entry.map(|entry| [entry.prompt, entry.draft.text()].concat());
            format!("{} {}", live.label, entry.unwrap_or_default()).trim().to_owned()
        })
    }
}

fn started() -> Event {
    let preferences = Preferences { bell: true, timestamps: false, esc_timeout_ms: None, on_hangup: OnHangup::Auto };
    let (id, model, folder) = (SessionId("s".into()), "m".into(), "/".into());
    let info = SessionInfo { id, model, mode: Mode::Ask, folder, loaded: vec![], commands: vec![], preferences };
    Event::Started(Box::new(info))
}

fn status(activity: Activity) -> Event {
    Event::Status(Status { activity, ..Status::default() })
}

fn asked(id: u64, kind: QuestionKind) -> Event {
    let timeout = (kind == QuestionKind::Survey).then_some(Duration::from_secs(30));
    let (text, initial, expected) = (String::new(), String::new(), kind == QuestionKind::Confirm);
    Event::Asked(Question { id: QuestionId(id), kind, text, diff: None, initial, expected, timeout })
}

fn message(text: &str) -> Command {
    Command::Submit(Submission::typed(text))
}

fn answer(id: u64, text: &str) -> Command {
    Command::Answer { id: QuestionId(id), text: text.into() }
}

#[test]
fn typing_through_an_approval_stays_a_message() {
    let mut desk = Desk::working();
    desk.write("y").wait(400).hear(asked(1, QuestionKind::Approval)).wait(400).write("e").wait(499).enter("s");
    desk.hear(Event::Synced).wait(499);
    assert_eq!(desk.row(), "Working…");
    assert_eq!(desk.wait(1).row(), "allow>");
    assert_eq!(desk.enter("n").sent, [message("yes"), answer(1, "n")]);
    assert_eq!(desk.bells, 1);
}

#[test]
fn a_key_from_before_the_row_was_drawn_does_not_answer() {
    let mut desk = Desk::working();
    let early = desk.now;
    desk.wait(5).hear(asked(1, QuestionKind::Approval));
    desk.session.queue_keys(vec![Stroke { key: Key::Text("y".into()), at: early, cancelled: false }]);
    assert_eq!(desk.wait(0).row(), "Working… > y");
}

#[test]
fn the_draft_returns_after_a_question() {
    let mut desk = Desk::working();
    desk.write("half a").hear(asked(1, QuestionKind::Approval)).wait(500).enter("y").hear(Event::Synced);
    assert_eq!(desk.row(), "Working… > half a");
}

#[test]
fn keys_typed_ahead_answer_a_confirmation_that_the_user_asked_for() {
    let mut desk = Desk::working();
    desk.enter("/new").enter("y").hear(asked(1, QuestionKind::Confirm)).hear(Event::Synced);
    assert_eq!(desk.sent, [Command::slash("new", ""), answer(1, "y")]);
    assert_eq!(desk.bells, 0);
}

#[test]
fn a_late_answer_is_neither_a_message_nor_the_next_answer() {
    let mut desk = Desk::working();
    desk.hear(asked(1, QuestionKind::Survey)).write("Post").wait(30_000).hear(Event::Settled(QuestionId(1)));
    desk.hear(asked(2, QuestionKind::Approval)).wait(1500).write("y");
    assert_eq!(desk.row(), "too late> y");
    desk.wait(1500).press(Key::Enter);
    assert_eq!(desk.sent, []);
    assert_eq!(desk.hints, ["Post", "y"].map(|text| format!("Not sent, as the question has closed: {text}")));
    assert_eq!(desk.wait(500).row(), "allow>");
}

#[test]
fn the_countdown_ticks_once_a_second_and_typing_restarts_it() {
    let mut desk = Desk::working();
    desk.hear(asked(1, QuestionKind::Survey)).wait(4200);
    assert_eq!(desk.row(), "26 s answer>");
    assert_eq!(desk.session.deadline(desk.now), Some(desk.now + Duration::from_millis(800)));
    assert_eq!(desk.write("a").row(), "30 s answer> a");
}

#[test]
fn a_plain_screen_gets_one_warning_in_place_of_a_countdown() {
    let mut desk = Desk::working_on(Medium::PlainScreen);
    desk.hear(asked(1, QuestionKind::Survey));
    assert_eq!(desk.session.deadline(desk.now), Some(desk.now + Duration::from_secs(20)));
    assert_eq!(desk.wait(20_000).wait(5000).hints, ["10 s left to answer"]);
    assert_eq!((desk.row().as_str(), desk.session.deadline(desk.now)), ("answer>", None));
}

#[test]
fn at_a_survey_a_command_runs_and_a_path_answers() {
    let mut desk = Desk::working();
    desk.hear(asked(1, QuestionKind::Survey)).enter("/tasks").hear(Event::Synced).enter("/no-such-folder");
    assert_eq!(desk.sent, [Command::slash("tasks", ""), answer(1, "/no-such-folder")]);
}

#[test]
fn no_stop_key_ever_answers() {
    for (key, stop) in [(Key::Esc, StopKey::Esc), (Key::Ctrl('c'), StopKey::CtrlC), (Key::Ctrl('d'), StopKey::CtrlD)] {
        let mut desk = Desk::working();
        assert_eq!(desk.hear(asked(1, QuestionKind::Approval)).write("y").press(key).sent, [Command::Cancel(stop)]);
    }
}

#[test]
fn a_line_typed_during_set_up_waits_for_the_prompt() {
    let mut desk = Desk::before_start(Medium::PlainScreen);
    desk.enter("y").hear(asked(1, QuestionKind::Approval)).wait(500).enter("n").hear(Event::Synced);
    assert_eq!(desk.hear(started()).sent, [answer(1, "n"), message("y")]);
}

#[test]
fn a_download_shows_its_progress_until_the_next_status() {
    let progress = Event::Progress { label: "model".into(), done: 55_000_000, total: 100_000_000 };
    let mut desk = Desk::working();
    assert_eq!(desk.hear(progress.clone()).row(), "[###########---------] 55% of 100 MB model");
    assert_eq!(desk.hear(status(Activity::Working)).row(), "Working…");
    assert_eq!(Desk::working_on(Medium::PlainScreen).hear(progress).row(), "model 50%");
}

#[test]
fn only_a_long_turn_that_ends_by_itself_rings() {
    let ended = |seconds, outcome| {
        let (answer, usage, elapsed) = (String::new(), Default::default(), Duration::from_secs(seconds));
        Desk::working().hear(Event::TurnEnded(crate::protocol::TurnReport { outcome, answer, usage, elapsed })).bells
    };
    assert_eq!([ended(9, Outcome::Done), ended(10, Outcome::Done), ended(10, Outcome::Interrupted(None))], [0, 1, 0]);
}
