//! The supervisor that every child process runs under.
