//! The session actor: turns, queues, questions and tasks.
