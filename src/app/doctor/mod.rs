//! This module is `steerline doctor`, which tries each part of the set-up and says how to fix what fails.

mod full;

use std::fmt::Display;
use std::io::Write;
use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::project::ProjectSettings;
use super::slash::slash_commands;
use super::{first_run, on_runtime};
use crate::app::cli::Cli;
use crate::config::{Config, Paths};
use crate::extensions;
use crate::frontend::render::safe;
use crate::model::local::{LocalServer, SetupListener};
use crate::model::{Catalog, Charge, Model, ModelRequest, ReplyListener, ReplyProgress};
use crate::protocol::exit;
use crate::session::conversation::{Change, Conversation, Epoch, Json, ToolSpec, UserKind, UserMessage};
use crate::util::text::one_line;
use crate::workspace::guard;
use crate::workspace::process::Supervisor;

/// A smaller context window is full after a few files.
const MIN_USEFUL_WINDOW: u64 = 16_384;

pub fn run(cli: &Cli, paths: Arc<Paths>, is_full: bool) -> anyhow::Result<u8> {
    let mut report = DoctorReport::default();
    let project = match ProjectSettings::load(cli, &paths) {
        Ok(project) => project,
        Err(error) => {
            report.fail("config", error);
            return Ok(exit::USAGE);
        }
    };
    let file = paths.config_file.display();
    report.pass("config", if paths.config_file.exists() { file.to_string() } else { format!("none at {file}") });
    for warning in &project.warnings {
        report.warn("config", warning);
    }
    list_extensions(&project, &paths, &report);
    match guard::sandbox_report(&paths, &project.config) {
        Ok(enforced) => report.pass("sandbox", enforced),
        Err(why) => report.warn("sandbox", why),
    }
    on_runtime(async {
        if let Some((model, server)) = find_model(cli, &project.config, &paths, &mut report).await {
            check_model(&model.with_usual_retries(), is_full, &mut report).await;
            if let Some(server) = server {
                server.stop().await;
            }
        }
    })?;
    Ok(if report.has_failed { exit::FAILED } else { exit::DONE })
}

/// Says what was loaded from where, and what was skipped.
fn list_extensions(project: &ProjectSettings, paths: &Arc<Paths>, report: &DoctorReport) {
    let reserved = slash_commands().reserved_names();
    let (inventory, warnings) = extensions::inspect(paths, &project.config, project.is_trusted, &reserved);
    inventory.loaded.iter().for_each(|(kind, what)| report.pass(kind, what));
    inventory.passed_over.iter().for_each(|what| report.pass("skipped", what));
    if let Some(offer) = &project.offer {
        report.warn("skipped", format!("{offer}\nThe folder is not trusted, so none of that is loaded."));
    }
    for (feature, mut files) in inventory.unsupported {
        files.retain(|file| !feature.contains(file.as_str()));
        let files = if files.is_empty() { String::new() } else { format!(" ({})", files.join(", ")) };
        report.warn("skipped", format!("not supported: {feature}{files}"));
    }
    warnings.iter().for_each(|warning| report.warn("skipped", warning));
    match guard::Guard::load(paths, &project.config) {
        Ok(guard) => guard.warnings().iter().for_each(|warning| report.warn("rules", warning)),
        Err(error) => report.warn("rules", error),
    }
}

/// The model that a conversation would start with. It asks nothing and downloads nothing.
async fn find_model(
    cli: &Cli,
    config: &Config,
    paths: &Paths,
    report: &mut DoctorReport,
) -> Option<(Model, Option<LocalServer>)> {
    let mut catalog = first_run::catalog(cli, config, paths);
    let (name, server) = match &config.model {
        _ if first_run::wants_local(cli, config) => {
            let server = start_local(&catalog, config, paths, report).await?;
            catalog.add_local(&server);
            (server.model_name(), Some(server))
        }
        Some(name) => (name.clone(), None),
        None => {
            let first = report.check("model", catalog.discover().await)?.into_iter().next();
            (report.check("model", first.ok_or_else(|| first_run::no_model_advice(cli, paths)))?.name, None)
        }
    };
    let model = report.check("model", first_run::resolve(cli, &catalog, &name))?;
    report.pass("model", model.name());
    Some((model, server))
}

async fn start_local(
    catalog: &Catalog,
    config: &Config,
    paths: &Paths,
    report: &mut DoctorReport,
) -> Option<LocalServer> {
    let plan = report.check("model", first_run::plan(config, paths).await)?;
    if let Some(needs) = plan.downloads() {
        report.fail("model", format!("Not downloaded yet: {needs}.\nRun `steerline --local`."));
        return None;
    }
    let started = plan.start(&Supervisor::new(catalog.key_variables()), report, &CancellationToken::new()).await;
    report.check("server", started)
}

async fn check_model(model: &Model, is_full: bool, report: &mut DoctorReport) -> Option<()> {
    report.check("server", model.check_reachable().await)?;
    report.pass("server", format!("{} answers", model.address()));

    if is_full {
        print("", "cost", full::cost_notice(model));
    }
    let conversation = test_conversation();
    let request = ModelRequest { conversation: &conversation, allow_tools: true, cache_key: "doctor" };
    let answer = model.ask(request, report).await;
    let reply = report.check("request", answer)?.reply;
    report.pass("key", model.key_source().map_or("none needed from you".into(), |name| format!("{name} is accepted")));
    match reply.calls().next() {
        Some(call) => report.pass("tools", format!("called {} {}", call.name, one_line(&call.arguments, 80))),
        None => report.fail(
            "tools",
            format!(
                "Asked to read a file, the model called no tool. It said: {:?}\nPick a model trained for tools. \
                 llama.cpp needs --jinja; vLLM needs --enable-auto-tool-choice and --tool-call-parser.",
                one_line(&reply.text(), 80)
            ),
        ),
    }

    match model.known_window().await {
        Some(tokens) if tokens >= MIN_USEFUL_WINDOW => report.pass("window", format!("{tokens} tokens")),
        Some(tokens) => report.warn(
            "window",
            format!(
                "{tokens} tokens is little for agent work.\nRaise it to 32768 or more: OLLAMA_CONTEXT_LENGTH for Ollama, \
                 --ctx-size for llama.cpp, --max-model-len for vLLM, and `context_window` if the config sets it."
            ),
        ),
        None => report.warn(
            "window",
            format!(
                "The server doesn't say, so {} tokens is assumed.\nSet `context_window` in the model's or the provider's table.",
                model.window().await
            ),
        ),
    }
    if is_full && reply.calls().next().is_some() {
        full::check(model, &conversation, reply, report).await;
    }
    Some(())
}

/// The smallest request that needs a tool. The call is never run.
fn test_conversation() -> Conversation {
    let schema = r#"{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}"#;
    let read = ToolSpec { name: "read".into(), description: "Read a file.".into(), parameters: Json(schema.into()) };
    let system = "You are a coding agent. Use your tools.".into();
    let mut conversation = Conversation::default();
    conversation.apply(Change::Epoch(Epoch { system, tools: vec![read], ..Epoch::default() }));
    conversation.apply(Change::User(UserMessage::new(UserKind::Prompt, "Read notes.txt")));
    conversation
}

/// This prints each finding as it is made, and remembers whether any check failed.
#[derive(Default)]
struct DoctorReport {
    has_failed: bool,
}

impl DoctorReport {
    fn pass(&self, part: &str, finding: impl Display) {
        print("ok", part, finding);
    }

    fn warn(&self, part: &str, finding: impl Display) {
        print("warn", part, finding);
    }

    fn fail(&mut self, part: &str, finding: impl Display) {
        self.has_failed = true;
        print("FAIL", part, finding);
    }

    fn check<T>(&mut self, part: &str, outcome: Result<T, impl Display>) -> Option<T> {
        outcome.map_err(|error| self.fail(part, error)).ok()
    }
}

fn print(result: &str, part: &str, finding: impl Display) {
    let lead = format!("{result:<4}  {part:<7}  ");
    let finding = safe(&finding.to_string()).replace('\n', &format!("\n{:1$}", "", lead.len()));
    // A reader that has left is no reason to panic.
    let _ = writeln!(std::io::stdout(), "{lead}{finding}");
}

#[async_trait]
impl ReplyListener for DoctorReport {
    fn on_estimate(&mut self, _charge: Charge) {}

    async fn on_progress(&mut self, progress: ReplyProgress) {
        if let ReplyProgress::Retrying { reason: text, .. } | ReplyProgress::Warning(text) = progress {
            self.warn("request", text);
        }
    }
}

#[async_trait]
impl SetupListener for DoctorReport {
    async fn on_status(&mut self, text: String) {
        print("", "server", text);
    }

    async fn on_download(&mut self, _label: &str, _done: u64, _total: u64) {}
}
