//! Joins the engine's slash commands with those of the front ends.

use crate::engine;
use crate::frontend::input::Commands;

/// Every built-in command, for a front end to read lines by.
pub fn slash_commands() -> Commands {
    Commands::new(engine::slash_commands())
}

#[cfg(test)]
mod tests {
    use super::slash_commands;
    use crate::frontend::input::Input;

    #[test]
    fn a_typo_says_what_would_work() {
        for (line, problem) in [
            ("/followup-behavior later", "`later` is not one of: steer, followup"),
            ("/survey maybe", "Usage: /survey [on|off]"),
            ("/unqueue 0", "Usage: /unqueue N"),
            ("/new start over", "Usage: /new"),
            ("/bg --agent tester", "Usage: /background [--isolated] [--until 'COMMAND'] [--agent NAME] PROMPT"),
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
