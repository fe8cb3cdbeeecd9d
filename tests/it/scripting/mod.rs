//! Pipes, scripts, config and sessions.
