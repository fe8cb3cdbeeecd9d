"""Small tasks for a real model. docs/performance.md gives their method."""
