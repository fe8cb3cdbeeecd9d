//! This module generates the shell completions and the manual page from the table of flags.

use std::io::{self, Write};

use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

use super::{Cli, EXAMPLES};

const ENVIRONMENT: &str = "\
STEERLINE_MODEL     as --model
STEERLINE_MODE      as --mode
STEERLINE_API_KEY   the key for --base-url
NO_COLOR            turns colour off";

const FILES: &str = "\
$XDG_CONFIG_HOME/steerline/config.toml   your settings
.steerline/config.toml                   a trusted project's settings
$XDG_DATA_HOME/steerline/                sessions, undo snapshots, history";

pub fn print_completions(shell: Shell) -> io::Result<()> {
    // The generator panics on a failed write, so it is not given the pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "steerline", &mut script);
    io::stdout().write_all(&script)
}

pub fn print_man(slash_commands: &str) -> io::Result<()> {
    let (man, out) = (Man::new(Cli::command()), &mut io::stdout().lock());
    man.render_title(out)?;
    man.render_name_section(out)?;
    man.render_synopsis_section(out)?;
    man.render_options_section(out)?;

    // The generator's own list of subcommands would point to a page for each, and there is only this one.
    let subcommands = Cli::command().get_subcommands().map(describe).collect::<Vec<_>>().join("\n\n");
    let from_help = EXAMPLES.split("\n\n").filter_map(|section| section.split_once(":\n"));
    let sections = [("Subcommands", &*subcommands), ("In a conversation", slash_commands)].into_iter().chain(from_help);
    let mut roff = Roff::new();
    for (heading, text) in sections.chain([("Environment", ENVIRONMENT), ("Files", FILES)]) {
        roff.control("SH", [&*heading.to_uppercase()]).control("nf", []).text([roman(text)]).control("fi", []);
    }
    roff.to_writer(out)
}

fn describe(subcommand: &clap::Command) -> String {
    let name = format!("steerline {}", subcommand.get_name());
    let template = "{usage}\n  {about}\n{positionals}\n{options}";
    let help = subcommand.clone().bin_name(name).disable_help_flag(true).help_template(template).render_help();
    help.to_string().trim_end().to_owned()
}
