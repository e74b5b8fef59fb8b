"""Numbered mail through every server of a daemon to which everything goes wrong. See docs/measurements.md."""
