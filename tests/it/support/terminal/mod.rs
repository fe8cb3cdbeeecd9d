//! The real binary on a pty.
