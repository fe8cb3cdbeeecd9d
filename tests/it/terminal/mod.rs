//! The prompt, keys and the screen.
