"""Spans of time that several layers count in."""

HOUR_SECONDS = 3600
DAY_SECONDS = 24 * HOUR_SECONDS
