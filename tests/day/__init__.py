"""A day's work with steerline, played in tmux against a scripted model. docs/day.md gives its method."""
