//! Tests the relay between a fake engine and fake terminals. The clock only advances when every task is waiting.

use std::time::Duration;

use tokio::time::timeout;

use super::*;
use crate::protocol::{self, FrontPort, Preferences};

const AN_HOUR: Duration = Duration::from_secs(3600);

struct RelayFixture {
    engine: EnginePort,
    requests: mpsc::UnboundedSender<RelayRequest>,
}

impl RelayFixture {
    async fn open(is_piped: bool) -> (Self, FrontPort) {
        let ((front, engine), (requests, inbox)) = (protocol::ports(), mpsc::unbounded_channel());
        tokio::spawn(Relay::new(front.commands, watch::Sender::new(None)).run(front.events, inbox));
        let fixture = Self { engine, requests };
        let mut first = fixture.attach(ClientKind::Local, is_piped);
        fixture.emit(started()).await;
        assert_eq!(first.events.recv().await, Some(started()));
        (fixture, first)
    }

    fn attach(&self, kind: ClientKind, is_piped: bool) -> FrontPort {
        let (front, port) = protocol::ports();
        assert!(self.requests.send(RelayRequest::Attach(port, kind, ClientInfo { over_ssh: true, is_piped })).is_ok());
        front
    }

    async fn emit(&self, event: Event) {
        self.engine.events.send(event).await.unwrap();
    }

    async fn stream_mebibytes(&self, mebibytes: usize) {
        for _ in 0..mebibytes * 1024 {
            self.emit(Event::Text("x".repeat(1024))).await;
        }
        self.emit(Event::Exit(0)).await;
    }
}

fn started() -> Event {
    Event::Started(Box::new(SessionInfo {
        id: SessionId("abc".into()),
        model: "mock".into(),
        effort: None,
        mode: Default::default(),
        folder: "/project".into(),
        loaded: Vec::new(),
        commands: Vec::new(),
        preferences: Preferences {
            markdown: Default::default(),
            edit_mode: None,
            bell: false,
            timestamps: false,
            esc_timeout_ms: None,
            on_hangup: protocol::OnHangup::Auto,
        },
    }))
}

async fn read_all(terminal: &mut FrontPort, pause: Duration) -> Vec<Event> {
    let mut events = Vec::new();
    while let Some(event) = terminal.events.recv().await {
        events.push(event);
        tokio::time::sleep(pause).await;
    }
    events
}

fn kibibytes_of_text(events: &[Event]) -> usize {
    events.iter().map(|event| if let Event::Text(text) = event { text.len() } else { 0 }).sum::<usize>() / 1024
}

#[tokio::test(start_paused = true)]
async fn a_terminal_that_reads_nothing_holds_up_nothing_and_is_kept_a_bounded_backlog() {
    let (fixture, mut terminal) = RelayFixture::open(false).await;
    timeout(Duration::from_secs(3), fixture.stream_mebibytes(8)).await.unwrap();
    fixture.requests.closed().await;

    let events = read_all(&mut terminal, Duration::ZERO).await;
    let shown = kibibytes_of_text(&events);
    assert!((512..1200).contains(&shown), "{shown}");
    let note = format!("{} KiB of output is left out here. `steerline export abc` has it.", 8 * 1024 - shown);
    assert!(events.contains(&Event::warning(note)));
    assert_eq!(events.last(), Some(&Event::Exit(0)));
}

#[tokio::test(start_paused = true)]
async fn a_slow_terminal_and_a_stuck_pipe_get_every_byte() {
    for (is_piped, pause) in [(false, Duration::from_secs(1)), (true, AN_HOUR)] {
        let (fixture, mut terminal) = RelayFixture::open(is_piped).await;
        let ((), events) = tokio::join!(fixture.stream_mebibytes(3), read_all(&mut terminal, pause));
        assert_eq!(kibibytes_of_text(&events), 3 * 1024);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_passes_a_stuck_pipe() {
    let (mut fixture, terminal) = RelayFixture::open(true).await;
    assert!(timeout(AN_HOUR, fixture.stream_mebibytes(3)).await.is_err());
    let cancel = Command::Cancel(protocol::StopKey::Esc);
    terminal.commands.send(cancel.clone()).unwrap();
    assert_eq!(fixture.engine.commands.recv().await, Some(cancel));
}

#[tokio::test(start_paused = true)]
async fn a_new_client_gets_no_answer_to_the_syncs_of_the_old() {
    let (mut fixture, old) = RelayFixture::open(false).await;
    old.commands.send(Command::Sync).unwrap();
    assert_eq!(fixture.engine.commands.recv().await, Some(Command::Sync));
    let mut new = fixture.attach(ClientKind::Remote, false);
    assert_eq!(fixture.engine.commands.recv().await, Some(Command::Attached));
    new.commands.send(Command::Sync).unwrap();
    assert_eq!(fixture.engine.commands.recv().await, Some(Command::Sync));
    assert!(old.commands.send(Command::Exit).is_err());

    let between = Event::info("between");
    for event in [started(), Event::Synced, between.clone(), Event::Synced, Event::Exit(0)] {
        fixture.emit(event).await;
    }
    assert_eq!(read_all(&mut new, Duration::ZERO).await[3..], [between, Event::Synced, Event::Exit(0)]);
}

#[tokio::test(start_paused = true)]
async fn a_terminal_that_loses_the_race_with_the_exit_hears_only_of_that() {
    let (mut fixture, _old) = RelayFixture::open(false).await;
    let mut late = fixture.attach(ClientKind::Remote, false);
    assert_eq!(fixture.engine.commands.recv().await, Some(Command::Attached));
    fixture.emit(Event::info("the last words")).await;
    fixture.emit(Event::Exit(0)).await;
    assert_eq!(read_all(&mut late, Duration::ZERO).await, [Event::Exit(0)]);
}
