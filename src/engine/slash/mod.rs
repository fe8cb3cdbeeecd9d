//! The slash commands that the engine carries out. A row here is all that parsing, `/help` and completion need.

mod diff;
mod keep;
mod mcp;
mod model;
mod rewind;
mod settings;
mod undo;
mod usage;

use super::Engine;
use super::lifecycle::AfterLeaving;
use crate::protocol::slash::{Argument, CheckCommand, CommandGroup, Misuse, Number, SlashCommand};
use crate::workspace::undo::UndoDirection;

#[rustfmt::skip]
fn table() -> Vec<Row> {
    let groups = [
        (CommandGroup::Conversation, vec![
            row(&["new", "clear"], "", "start a clean conversation (also /clear)", |engine, ()| engine.ask_to_leave(AfterLeaving::New)),
            row(&["resume"], "[ID]", "go back to an earlier session", Engine::resume),
            row(&["rewind"], "[N [chat|files]]", "go back to before one of your messages", Engine::rewind).yielding(),
            row(&["compact"], "[WHAT TO KEEP]", "summarise the conversation to make room", |engine, keep| engine.compact(keep)),
            row(&["usage"], "", "show tokens, context and cost", |engine, ()| engine.show_usage()),
            row(&["output"], "[N|N-M]", "print the whole output of tool calls", |engine, number| engine.show_output(number)),
        ]),
        (CommandGroup::Steering, vec![
            row(&["unqueue"], "N", "drop a waiting message", |engine, Number(number)| engine.unqueue(number)).named_when_needed(),
            row(&["followup-behavior"], "[steer|followup]", "what Enter does during a turn", Engine::set_followup_behavior),
            row(&["pause"], "", "hold the turn before its next step", |engine, ()| engine.pause()),
            row(&["continue"], "", "go on after a pause, a stop or a failure", |engine, ()| engine.continue_turn()),
            row(&["until"], "COMMAND", "keep working until COMMAND passes", |engine, CheckCommand(command)| engine.set_finish_line(command)).yielding(),
            row(&["plan"], "MESSAGE", "get a plan to approve first", Engine::plan).yielding(),
        ]),
        (CommandGroup::Changes, vec![
            row(&["diff"], "[all|edit|ID] [PATH...]", "show the last turn's changes, or edit them", Engine::show_diff),
            row(&["undo"], "[ID] [PATH...]", "take back a turn's or a task's changes", |engine, what| engine.offer_undo(UndoDirection::Undo, what)),
            row(&["redo"], "[ID] [PATH...]", "reverse an undo", |engine, what| engine.offer_undo(UndoDirection::Redo, what)).named_when_needed(),
        ]),
        (CommandGroup::Tasks, vec![
            row(&["background", "bg"], "[--isolated] [--until 'COMMAND'] [--agent NAME] PROMPT", "start a background task (also /bg)", Engine::background),
            row(&["batch"], "[--isolated] [--until 'COMMAND'] [--agent NAME] [FILE]", "start a task for each line", Engine::batch),
            row(&["tasks"], "[ID]", "list the tasks, or show one", |engine, id| engine.show_tasks(id)),
            row(&["stop"], "ID|all", "stop tasks", |engine, which: String| engine.stop_tasks(&which)),
            row(&["tell"], "ID TEXT", "steer a task, or restart a finished one", Engine::tell_command).yielding(),
            row(&["allow"], "ID", "approve or refuse a task's blocked calls", |engine, id: String| engine.review_blocked(&id)).yielding().named_when_needed(),
            row(&["keep"], "ID", "merge an isolated task's change", Engine::keep_change).yielding().named_when_needed(),
            row(&["drop"], "ID", "discard an isolated task's change", Engine::offer_drop).yielding().named_when_needed(),
        ]),
        (CommandGroup::Surveys, vec![
            row(&["survey"], "[on|off]", "let the model ask you questions", Engine::set_survey),
            row(&["skip"], "", "skip the rest of a survey", |engine, ()| engine.skip_survey()).named_when_needed(),
            row(&["back"], "", "go back one question in a survey", |engine, ()| engine.back_in_survey()).named_when_needed(),
        ]),
        (CommandGroup::Settings, vec![
            row(&["model"], "[PROVIDER/MODEL]", "choose a model", |engine, name| engine.set_model(name)),
            row(&["effort"], "[LEVEL]", "show or set how hard the model thinks", |engine, level| engine.set_effort(level)).yielding().suggesting(&["low", "medium", "high", "default"]),
            row(&["mode"], "[MODE]", "show or set read-only, ask, auto or full", |engine, mode| engine.set_mode(mode)),
            row(&["mcp"], "[restart|login|logout NAME]", "show or manage the MCP servers", |engine, words| engine.control_mcp(words)),
        ]),
    ];
    groups.into_iter()
        .flat_map(|(group, rows)| rows.into_iter().map(move |row| Row { command: row.command.in_group(group), ..row }))
        .collect()
}

/// The table without its handlers, for the front ends.
pub fn slash_commands() -> impl Iterator<Item = SlashCommand> {
    table().into_iter().map(|row| row.command)
}

struct Row {
    command: SlashCommand,
    run: Handler,
}

impl Row {
    /// Gives Tab the usual values of an argument that is free text.
    fn suggesting(mut self, words: &'static [&'static str]) -> Self {
        self.command.words = words;
        self
    }

    /// Leaves a command out of the overview of `/help`, because the message that calls for it names it.
    fn named_when_needed(mut self) -> Self {
        self.command.is_in_overview = false;
        self
    }

    /// Lets a user's own command of the same name win. Commands that 0.2.0 lacked have this, so that they hide none.
    fn yielding(mut self) -> Self {
        self.command.yields = true;
        self
    }
}

type Handler = Box<dyn FnOnce(&mut Engine, &str) -> Result<(), Misuse>>;

fn row<A: Argument + 'static>(
    names: &'static [&'static str],
    arguments: &'static str,
    about: &'static str,
    handler: impl FnOnce(&mut Engine, A) + 'static,
) -> Row {
    Row {
        command: SlashCommand::new::<A>(names, arguments, about),
        run: Box::new(|engine, text| A::read(text).map(|argument| handler(engine, argument))),
    }
}

impl Engine {
    pub(super) fn run_slash(&mut self, name: &str, argument: &str) {
        let Some(Row { command, run }) = table().into_iter().find(|row| row.command.names.contains(&name)) else {
            return self.warn(format!("This session has no command /{name}."));
        };
        if let Err(misuse) = run(self, argument) {
            self.warn(command.explain(misuse));
        }
    }
}
