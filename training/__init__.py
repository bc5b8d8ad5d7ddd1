"""The step, the schedule, the loop and the run folder."""
