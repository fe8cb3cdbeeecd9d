"""Pictures of steerline's real screen, for the README and for judging a change by eye."""
