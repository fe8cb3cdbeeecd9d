//! The front ends for `-p`, `--json` and scripts.
