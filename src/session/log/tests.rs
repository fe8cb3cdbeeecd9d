//! Session logs, written and read back.

use std::fs;
use std::io::Cursor;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::session::conversation::{Change, Conversation, Entry, UserKind, UserMessage};

const FIXTURE: &str = include_str!("../../../tests/fixtures/sessions/v1.jsonl");

fn sessions(root: &Path, folder: &str) -> Sessions {
    let (cwd, any) = (root.join(folder), root.to_owned());
    let (workspace, home, config_dir, config_file) = (cwd.clone(), any.clone(), any.clone(), any.clone());
    Sessions::new(Arc::new(Paths { cwd, workspace, home, config_dir, config_file, data: any }))
}

fn user_message(kind: UserKind, text: &str) -> Record {
    Record { task: None, event: LogEvent::Change(Change::User(UserMessage::new(kind, text))) }
}

fn begin(sessions: &Sessions, text: &str) -> SessionLog {
    let mut log = sessions.create();
    log.append(&[user_message(UserKind::Prompt, text)]).unwrap();
    log
}

fn read(bytes: &[u8]) -> (Vec<Record>, Option<String>) {
    let mut records = Vec::new();
    let damage = reader::records(Cursor::new(bytes), &mut Codec::default(), |record, _| records.push(record));
    (records, damage.unwrap().describe())
}

#[test]
fn the_fixture_is_still_read_and_written_as_it_was() {
    let (records, damage) = read(FIXTURE.as_bytes());
    assert_eq!((records.len(), damage), (FIXTURE.lines().count() - 1, None));
    let (mut codec, mut bytes) = (Codec::default(), Vec::new());
    records.iter().for_each(|record| codec.encode(record, &mut bytes).unwrap());
    for (written, kept) in String::from_utf8(bytes).unwrap().lines().zip(FIXTURE.lines().skip(1)) {
        assert_eq!(written.split(",\"time\":").next(), kept.split(",\"time\":").next());
    }
}

#[test]
fn a_session_in_which_nothing_was_said_leaves_no_file() {
    let root = tempfile::tempdir().unwrap();
    sessions(root.path(), "a").create().append(&[user_message(UserKind::Note, "The mode is now ask.")]).unwrap();
    assert_eq!(disk::children(root.path()).count(), 0);
}

#[test]
fn the_latest_is_the_last_written_even_if_its_link_is_lost() {
    let root = tempfile::tempdir().unwrap();
    let here = sessions(root.path(), "a");
    let (mut first, second) = (begin(&here, "first"), begin(&here, "second"));
    begin(&sessions(root.path(), "b"), "elsewhere");
    assert_eq!(here.find(&SessionSelector::Latest).unwrap().title, "second");
    first.append(&[user_message(UserKind::Prompt, "more")]).unwrap();
    assert_eq!(here.find(&SessionSelector::Latest).unwrap().title, "first");
    fs::remove_file(first.path()).unwrap();
    assert_eq!(&here.find(&SessionSelector::Latest).unwrap().id, second.id());
}

#[test]
fn what_could_not_be_written_is_written_later_in_order() {
    let root = tempfile::tempdir().unwrap();
    let obstacle = root.path().join("sessions");
    fs::write(&obstacle, "").unwrap();
    let records = [user_message(UserKind::Prompt, "one"), user_message(UserKind::Prompt, "two")];
    let mut log = sessions(root.path(), "a").create();
    log.append(&records[..1]).unwrap_err();
    fs::remove_file(obstacle).unwrap();
    log.append(&records[1..]).unwrap();
    assert_eq!(read(&fs::read(log.path()).unwrap()), (records.to_vec(), None));
}

#[test]
fn a_listing_reads_only_the_first_line() {
    let mut log = Cursor::new(FIXTURE);
    assert_eq!(reader::opening(&mut log).unwrap().header.unwrap().title, "Add a port setting like @old.toml");
    assert!(log.position() <= 512);
}

#[test]
fn a_result_is_never_given_to_another_call() {
    let lost = |line: &&str| line.contains(r#""call_id":"c1""#) || line.contains(r#""id":"c2""#);
    let log: Vec<_> = FIXTURE.lines().map(|line| if lost(&line) { "\0\0" } else { line }).collect();
    let (records, damage) = read(log.join("\n").as_bytes());
    assert!(!records.iter().any(|record| matches!(record.event, LogEvent::Change(Change::Result { .. }))));
    assert_eq!(damage.unwrap(), "4 damaged records (lines 12, 13, 14, 15)");
}

proptest! {
    // PROPTEST_CASES raises the count.
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_log_cut_anywhere_keeps_every_finished_record_and_takes_more(cut in 0..=FIXTURE.len(), text in ".*") {
        let root = tempfile::tempdir().unwrap();
        let here = sessions(root.path(), "a");
        let kept = &FIXTURE.as_bytes()[..cut];
        let path = here.folder().join("cut.jsonl");
        disk::write_private(&path, kept).unwrap();
        let (mut log, _) = here.open(SessionSelector::Latest, false, &mut drop).unwrap();
        log.append(&[user_message(UserKind::Prompt, &text)]).unwrap();

        let finished = FIXTURE.match_indices('\n').skip(1).filter(|(end, _)| *end <= cut).count();
        let expected = [&read(FIXTURE.as_bytes()).0[..finished], &[user_message(UserKind::Prompt, &text)]].concat();
        let bytes = fs::read(path).unwrap();
        prop_assert!(bytes.starts_with(kept));
        prop_assert_eq!(read(&bytes).0, expected);
    }

    #[test]
    fn damage_costs_only_the_lines_that_it_touches(
        wounds in prop::collection::vec((any::<prop::sample::Index>(), prop::collection::vec(any::<u8>(), 1..300)), 1..5),
    ) {
        let mut bytes = FIXTURE.as_bytes().to_vec();
        for (at, noise) in wounds {
            let at = at.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + noise.len()), noise);
        }
        let (records, _) = read(&bytes);
        let (whole, _) = read(FIXTURE.as_bytes());
        for (line, record) in FIXTURE.lines().skip(1).zip(&whole) {
            let untouched = bytes.split(|byte| *byte == b'\n').any(|kept| kept == line.as_bytes());
            // A result goes with the reply that it answers.
            prop_assert!(!untouched || line.contains("call_id") || records.contains(record), "lost {line}");
        }

        let describe = |call: &crate::session::conversation::ToolCall, number| crate::protocol::Call::user_command(number, &call.arguments);
        let (mut conversation, mut markdown) = (Conversation::default(), MarkdownExport::new(describe));
        for record in records {
            markdown.render(&record);
            if let (None, LogEvent::Change(change)) = (record.task, record.event) {
                conversation.apply(change);
            }
        }
        for entry in conversation.entries() {
            if let Entry::Exchange(exchange) = &**entry {
                prop_assert_eq!(exchange.calls().count(), exchange.reply().calls().count());
            }
        }
    }
}
