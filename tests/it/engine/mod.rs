//! Turns, steering, questions, tasks and compaction.
