//! Wiring: puts the parts together for each subcommand.
