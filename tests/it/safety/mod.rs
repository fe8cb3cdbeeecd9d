//! Processes, the sandbox, rules and trust.
