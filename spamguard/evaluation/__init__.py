"""Measuring a model on mail that it has not learned, and reporting on it. The state folder is only read."""

REFITS = 20  # In a replay, unless told otherwise. Each takes as long as a run of `train`.
