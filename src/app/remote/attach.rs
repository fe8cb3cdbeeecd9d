//! This module is `steerline attach`, which joins a live session or resumes one that has ended.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use anyhow::bail;

use super::{LiveSessionSearch, client_info, describe, find_saved, no_socket_message};
use crate::app::cli::Cli;
use crate::app::conversation::{self, open_transcript, terminal_options, with_transcript};
use crate::app::dialog::{StartupDialog, StartupExit};
use crate::app::on_runtime;
use crate::config::Paths;
use crate::frontend::remote::{self, AttachedSession, ClientError, ClientInfo, LiveSession};
use crate::frontend::terminal;
use crate::protocol::{self, EnginePort, Event, Outcome, exit};
use crate::session::conversation::{Change, UserKind};
use crate::session::log::{LogEvent, SessionError, SessionSummary, Sessions};
use crate::util::text::one_line;

const REASON_CHARS: usize = 200;

pub fn attach(cli: &Cli, paths: Arc<Paths>, id: Option<&str>) -> anyhow::Result<u8> {
    if !io::stdin().is_terminal() {
        bail!("attach needs a terminal; over ssh, use `ssh -t HOST steerline attach`");
    }
    let sessions = Sessions::new(paths.clone());
    let LiveSessionSearch { found, others } = LiveSessionSearch::new(&paths, id);
    match &found[..] {
        [only] => match join(cli, &paths, only)? {
            Some(code) => Ok(code),
            None => match find_saved(&sessions, Some(&only.id.0)) {
                Ok(session) => resume(cli, paths, &session, &[]),
                Err(_) => bail!("session {} {}", only.id, ClientError::Ended),
            },
        },
        [_, _, ..] => pick_and_join(cli, &paths, &found),
        [] => match find_saved(&sessions, id) {
            Ok(session) => resume(cli, paths, &session, if id.is_none() { &others } else { &[] }),
            // After a new login the user is in their home folder, so offer the sessions of other folders.
            Err(SessionError::NoneHere) if !others.is_empty() => pick_and_join(cli, &paths, &others),
            Err(SessionError::NoneHere) => bail!("no session is live, and this folder has none to resume"),
            Err(error) => Err(error.into()),
        },
    }
}

/// The exit code, or `None` if the session ended first.
fn join(cli: &Cli, paths: &Paths, live: &LiveSession) -> anyhow::Result<Option<u8>> {
    let transcript = open_transcript(cli)?;
    on_runtime(async {
        match remote::attach(live, client_info()).await {
            Ok(attachment) => Ok(Some(
                with_terminal(cli, paths, transcript, async |port| serve_attached(cli, attachment, port).await).await,
            )),
            Err(ClientError::Ended) => Ok(None),
            Err(error) => bail!("session {} {error}", live.id),
        }
    })?
}

fn pick_and_join(cli: &Cli, paths: &Arc<Paths>, choices: &[LiveSession]) -> anyhow::Result<u8> {
    let sessions = Sessions::new(paths.clone());
    let lines: Vec<_> = choices.iter().map(|live| describe(live, &sessions)).collect();
    let client_info = client_info();
    Ok(on_runtime(with_terminal(cli, paths, open_transcript(cli)?, async |port| {
        let mut dialog = StartupDialog::new(port, true);
        match pick(&mut dialog, choices, &lines, client_info).await {
            Ok(attachment) => serve_attached(cli, attachment, dialog.hand_over().0).await,
            Err(halt) => drop(dialog.end(halt).await),
        }
    }))?)
}

async fn pick(
    dialog: &mut StartupDialog,
    choices: &[LiveSession],
    lines: &[String],
    client_info: ClientInfo,
) -> Result<AttachedSession, StartupExit> {
    let live = &choices[dialog.pick("Attach to which session?", lines).await?.ok_or(StartupExit::Exit(exit::DONE))?];
    dialog.wait_for(remote::attach(live, client_info)).await?.map_err(|error| {
        let id = &live.id;
        StartupExit::Error(match error {
            ClientError::Ended => format!("session {id} {error}; `steerline attach {id}` resumes it"),
            _ => format!("session {id} {error}"),
        })
    })
}

async fn serve_attached(cli: &Cli, attachment: AttachedSession, port: EnginePort) {
    if cli.mode.is_some() || cli.model.is_some() || cli.local {
        let warning = "A live session keeps its own model and mode; /model and /mode change them.";
        let _ = port.events.send(Event::warning(warning)).await;
    }
    attachment.serve(port).await;
}

async fn with_terminal(
    cli: &Cli,
    paths: &Paths,
    transcript: Option<std::fs::File>,
    back: impl AsyncFnOnce(EnginePort),
) -> u8 {
    let (front, port) = protocol::ports();
    let front =
        with_transcript(front, transcript, async |front| terminal::run(front, terminal_options(cli, paths)).await);
    tokio::join!(front, back(port)).0
}

/// Resumes a session in the folder where it began, unless `-C` names another. `others` are live sessions that the user
/// may have meant instead.
fn resume(cli: &Cli, paths: Arc<Paths>, session: &SessionSummary, others: &[LiveSession]) -> anyhow::Result<u8> {
    if session.live {
        bail!(no_socket_message(&session.id));
    }
    let sessions = Sessions::new(paths.clone());
    let mut remark =
        format!("Session {} had ended, and is resumed. {}", session.id, last_turn_summary(&sessions, session)?);
    let paths = match session.folder.as_deref().filter(|folder| cli.dir.is_none() && folder.is_dir()) {
        Some(folder) => Arc::new(Paths::discover(Some(folder), cli.config.as_deref())?),
        None => paths,
    };
    for live in others {
        remark += &format!("\nLive elsewhere: {}", describe(live, &sessions));
    }
    let mut cli = cli.clone();
    cli.resume = Some(Some(session.id.0.clone()));
    conversation::run(&cli, paths, Some(remark.trim_end().to_owned()))
}

/// How its last turn ended, in words.
fn last_turn_summary(sessions: &Sessions, session: &SessionSummary) -> Result<String, SessionError> {
    let mut words = String::new();
    sessions.read(session, &mut |record| {
        words = match record.event {
            _ if record.task.is_some() => return,
            LogEvent::Change(Change::User(message)) if matches!(message.kind, UserKind::Prompt | UserKind::Check) => {
                "Its process was killed in the middle of a turn.".into()
            }
            LogEvent::TurnEnded(Outcome::Done) => "Its last turn ran to its end.".into(),
            LogEvent::TurnEnded(Outcome::Interrupted(Some(_))) => "You had interrupted its last turn.".into(),
            LogEvent::TurnEnded(Outcome::Interrupted(None)) => {
                "Its last turn was cancelled by a hang-up, a signal or /exit.".into()
            }
            LogEvent::TurnEnded(Outcome::Failed(reason)) => {
                format!("Its last turn failed: {}", one_line(&reason, REASON_CHARS))
            }
            LogEvent::TurnEnded(Outcome::Limited(reason)) => {
                format!("Its last turn was cut short: {}", one_line(&reason, REASON_CHARS))
            }
            LogEvent::TurnEnded(Outcome::Moved(task)) => {
                format!("Its last turn went on as {task}; /tasks {task} shows it.")
            }
            _ => return,
        };
    })?;
    Ok(words)
}
