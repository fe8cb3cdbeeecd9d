//! Snapshots of the workspace, for `/diff`, `/undo` and `/redo`.
