//! Talks to models: one file a wire dialect, with retries, discovery and the local server.
