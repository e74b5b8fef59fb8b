"""Numbered mail through every network door of a daemon to which everything goes wrong. See docs/faults.md."""
