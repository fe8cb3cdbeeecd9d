//! A conversation: a front end on one side of the channels, and set-up, then the engine, on the other.

use std::io::IsTerminal;
use std::sync::Arc;

use super::dialog::{StartupDialog, StartupExit};
use super::first_run::{self, ChosenModel, LocalServer};
use super::project::ProjectSettings;
use super::slash::slash_commands;
use super::{on_runtime, remote};
use crate::app::cli::Cli;
use crate::config::Paths;
use crate::engine::{self, RestoredSession, RunLimits, SESSIONS_OFFERED, Services};
use crate::frontend::{headless, render, terminal};
use crate::model::Catalog;
use crate::protocol::{self, Event, FrontPort, exit};
use crate::session::log::{SessionSelector, Sessions};
use crate::tools::shell::Shell;
use crate::util::disk::{blocking, private_file};
use crate::util::signals::Signals;
use crate::workspace::guard::Guard;
use crate::workspace::process::Supervisor;
use crate::workspace::sandbox::SessionFacts;
use crate::{extensions, tools};

/// `remark` is shown after the history of a resumed session.
pub fn run(cli: &Cli, paths: Arc<Paths>, remark: Option<String>) -> anyhow::Result<u8> {
    let project = ProjectSettings::load(cli, &paths)?;
    let transcript = open_transcript(cli)?;
    let headless = cli.headless(std::io::stdin().is_terminal());
    Ok(on_runtime(async {
        // Caught, a file-size limit is a failed write like a full disk, and not the end.
        let _file_too_large = Signals::listen([libc::SIGXFSZ]);
        let (front, back) = protocol::ports();
        let dialog = StartupDialog::new(back, headless.is_none());
        let front = with_transcript(front, transcript, async |front| match headless {
            Some(options) => headless::run(front, options, slash_commands()).await,
            None => remote::host(front, &paths, terminal_options(cli, &paths)).await,
        });
        tokio::join!(front, serve(cli, &paths, project, remark, dialog)).0
    })?)
}

pub fn terminal_options(cli: &Cli, paths: &Paths) -> terminal::TerminalOptions {
    let until = cli.until.as_ref().map(|command| format!("/steerline:until {command}"));
    let first_lines = cli.message().map(str::to_owned).into_iter().chain(until).collect();
    terminal::TerminalOptions {
        plain: cli.plain,
        verbose: cli.verbose,
        history: paths.data.join("history"),
        commands: slash_commands(),
        first_lines,
    }
}

pub fn open_transcript(cli: &Cli) -> anyhow::Result<Option<std::fs::File>> {
    let open = |path: &std::path::PathBuf| {
        private_file()
            .append(true)
            .open(path)
            .map_err(|error| anyhow::anyhow!("Can't write {}: {error}", path.display()))
    };
    cli.transcript.as_ref().map(open).transpose()
}

pub async fn with_transcript(
    port: FrontPort,
    file: Option<std::fs::File>,
    front: impl AsyncFnOnce(FrontPort) -> u8,
) -> u8 {
    let Some(file) = file else { return front(port).await };
    let (port, written) = render::tap(port, file);
    let code = front(port).await;
    let _ = written.await;
    code
}

/// The engine's side of a conversation: set-up, and then the engine until it exits.
pub async fn serve(
    cli: &Cli,
    paths: &Arc<Paths>,
    project: ProjectSettings,
    remark: Option<String>,
    mut dialog: StartupDialog,
) {
    let mut server = None;
    match set_up(cli, paths, project, &mut dialog, &mut server).await {
        Ok((services, mut resumed)) => {
            if let Some((resumed, remark)) = resumed.as_mut().zip(remark) {
                resumed.remark(remark);
            }
            let (port, early) = dialog.hand_over();
            engine::serve(services, resumed, port, early).await
        }
        Err(halt) => dialog.end(halt).await,
    };
    if let Some(server) = server {
        server.stop().await;
    }
}

async fn set_up(
    cli: &Cli,
    paths: &Arc<Paths>,
    project: ProjectSettings,
    dialog: &mut StartupDialog,
    server: &mut Option<LocalServer>,
) -> Result<(Services, Option<RestoredSession>), StartupExit> {
    let ProjectSettings { config, mut warnings, is_trusted, .. } = project.ask_for_trust(cli, paths, dialog).await?;
    for warning in warnings.drain(..) {
        dialog.tell(Event::warning(warning)).await;
    }
    let sessions = Sessions::new(paths.clone());
    let resumed = resume(cli, &sessions, dialog).await?;

    let supervisor = Supervisor::new(Catalog::new(&config, None).key_variables());
    let ChosenModel { catalog, model, local } = first_run::choose(cli, &config, paths, &supervisor, dialog).await?;
    *server = local;
    let limits = RunLimits { max_rounds: cli.max_rounds.map(u32::from), max_cost: cli.max_cost };
    let model = limits.admit(model).map_err(StartupExit::Error)?;

    let flags = engine::GivenFlags {
        model: cli.model.is_some() || cli.local,
        effort: cli.effort.is_some(),
        mode: cli.mode.is_some(),
    };
    // An editor can put a session's questions to its user, though not those of start-up.
    let in_editor = cli.serves_editor();
    let (paths, attended) = (paths.clone(), dialog.can_ask || in_editor);
    let model_ports = crate::model::local_ports(&config, cli.base_url.as_deref());
    let (services, warnings) = blocking(move || {
        let guard = Arc::new(Guard::load(&paths, &config)?);
        guard.sandbox().serve(SessionFacts { attended, model_ports });
        let built_in = slash_commands().reserved_names();
        let (plugins, warnings) = extensions::load(&paths, &config, is_trusted, &supervisor, &built_in);
        let warnings = [guard.warnings(), &warnings].concat();
        let shell = Arc::<Shell>::default();
        let tools = tools::all(shell.clone());
        let catalog = Arc::new(catalog);
        Ok::<_, StartupExit>((
            Services {
                flags,
                supervisor,
                config,
                limits,
                catalog,
                model,
                guard,
                shell,
                tools,
                plugins,
                sessions,
                attended,
                can_wake: !in_editor,
            },
            warnings,
        ))
    })
    .await?;
    for warning in warnings {
        dialog.tell(Event::warning(warning)).await;
    }
    Ok((services, resumed))
}

async fn resume(
    cli: &Cli,
    sessions: &Sessions,
    dialog: &mut StartupDialog,
) -> Result<Option<RestoredSession>, StartupExit> {
    let selector = match &cli.resume {
        Some(Some(id)) => SessionSelector::Id(id.clone()),
        Some(None) => pick_session(sessions.clone(), dialog).await?,
        None if cli.continue_latest => SessionSelector::Latest,
        None => return Ok(None),
    };
    let (sessions, fork) = (sessions.clone(), cli.fork);
    Ok(Some(blocking(move || RestoredSession::read(&sessions, selector, fork)).await?))
}

async fn pick_session(sessions: Sessions, dialog: &mut StartupDialog) -> Result<SessionSelector, StartupExit> {
    let summaries = blocking(move || sessions.list()).await;
    if summaries.is_empty() {
        return Err(StartupExit::Error("This folder has no sessions to resume.".into()));
    }
    let lines: Vec<_> = summaries.iter().take(SESSIONS_OFFERED).map(ToString::to_string).collect();
    match dialog.pick("Resume which session?", &lines).await? {
        Some(index) => Ok(SessionSelector::Id(summaries[index].id.0.clone())),
        None if dialog.can_ask => Err(StartupExit::Exit(exit::DONE)),
        None => {
            Err(StartupExit::Error(format!("Nobody can be asked here, so --resume needs an id:\n{}", lines.join("\n"))))
        }
    }
}
