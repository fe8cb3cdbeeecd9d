//! A scratch home and project, and the real binary run in them.
