"""Spans of time that several layers count in, and how a moment is shown."""

import time

HOUR_SECONDS = 3600
DAY_SECONDS = 24 * HOUR_SECONDS


def when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
