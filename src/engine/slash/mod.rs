//! The slash commands that the engine carries out. A row here is all that parsing, `/help` and completion need.

mod mcp;
mod model;
mod settings;
mod undo;
mod usage;

use super::Engine;
use super::lifecycle::Destination;
use crate::slash::{Argument, Builtin, Commands, Misuse, Names, Number};
use crate::store::undo::UndoDirection;

#[rustfmt::skip]
fn table() -> Vec<Row> {
    vec![
        row(&["unqueue"], "N", "drop a waiting message", |engine, Number(number)| engine.unqueue(number)),
        row(&["followup-behavior"], "[steer|followup]", "what Enter does during a turn", Engine::set_followup_behavior),
        row(&["pause"], "", "hold the turn at its next tool boundary", |engine, ()| engine.pause()),
        row(&["continue"], "", "go on after a pause, a stop or a failure", |engine, ()| engine.continue_turn()),

        row(&["new", "clear"], "", "start a clean conversation (also /clear)", |engine, ()| engine.ask_to_leave(Destination::New)),
        row(&["resume"], "[ID]", "go back to an earlier session", Engine::resume),

        row(&["background", "bg"], "[--agent NAME] PROMPT", "start a task (also /bg)", Engine::background),
        row(&["batch"], "[FILE]", "start a task for each line", Engine::batch),
        row(&["tasks"], "[ID]", "list the tasks, or show one", |engine, id| engine.show_tasks(id)),
        row(&["stop"], "ID|all", "stop tasks", |engine, which: String| engine.stop_tasks(&which)),

        row(&["survey"], "[on|off]", "let the model ask you questions", Engine::set_survey),
        row(&["skip"], "", "skip the rest of a survey", |engine, ()| engine.skip_survey()),
        row(&["back"], "", "go back one question in a survey", |engine, ()| engine.back_in_survey()),

        row(&["output"], "[N]", "print a tool call's whole output", |engine, number| engine.show_output(number)),
        row(&["diff"], "[all]", "show the last turn's changes, or all", |engine, all| engine.show_diff(all)),
        row(&["undo"], "", "take back the last turn's changes", |engine, ()| engine.offer_undo(UndoDirection::Undo)),
        row(&["redo"], "", "reverse an undo", |engine, ()| engine.offer_undo(UndoDirection::Redo)),

        row(&["model"], "[PROVIDER/MODEL]", "choose a model", |engine, name| engine.set_model(name)),
        row(&["mode"], "[MODE]", "show or set read-only, ask, auto or full", |engine, mode| engine.set_mode(mode)),
        row(&["compact"], "[WHAT TO KEEP]", "summarise the conversation to make room", |engine, keep| engine.compact(keep)),
        row(&["usage"], "", "show tokens, context and cost", |engine, ()| engine.show_usage()),
        row(&["mcp"], "[restart NAME]", "show the MCP servers, or restart one", |engine, words| engine.control_mcp(words)),
    ]
}

/// Every built-in command, for a front end to read lines by.
pub fn slash_commands() -> Commands {
    Commands::new(table().into_iter().map(|row| row.builtin))
}

struct Row {
    builtin: Builtin,
    run: Handler,
}

type Handler = Box<dyn FnOnce(&mut Engine, &str) -> Result<(), Misuse>>;

fn row<A: Argument + 'static>(
    names: Names,
    arguments: &'static str,
    about: &'static str,
    handler: impl FnOnce(&mut Engine, A) + 'static,
) -> Row {
    Row {
        builtin: Builtin::of_engine::<A>(names, arguments, about),
        run: Box::new(|engine, text| A::read(text).map(|argument| handler(engine, argument))),
    }
}

impl Engine {
    pub(super) fn run_slash(&mut self, name: &str, argument: &str) {
        let Some(Row { builtin, run }) = table().into_iter().find(|row| row.builtin.names.contains(&name)) else {
            return self.warn(format!("This session has no command /{name}."));
        };
        if let Err(misuse) = run(self, argument) {
            self.warn(builtin.explain(misuse));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::slash_commands;
    use crate::slash::Input;

    #[test]
    fn a_typo_says_what_would_work() {
        for (line, problem) in [
            ("/followup-behavior later", "`later` is not one of: steer, followup"),
            ("/survey maybe", "Usage: /survey [on|off]"),
            ("/unqueue 0", "Usage: /unqueue N"),
            ("/new start over", "Usage: /new"),
            ("/bg --agent tester", "Usage: /background [--agent NAME] PROMPT"),
        ] {
            assert_eq!(slash_commands().parse(line), Input::Problem(problem.into()));
        }
    }

    #[test]
    fn no_name_is_taken_twice() {
        assert_eq!(slash_commands().names().windows(2).find(|pair| pair[0] == pair[1]), None);
    }

    #[test]
    fn help_fits_eighty_columns() {
        assert_eq!(slash_commands().help().lines().find(|line| line.len() >= 80), None);
    }
}
