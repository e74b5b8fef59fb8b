"""Text and times as the commands print them."""

import time


def printable(text: str) -> str:
    """Mail and file names may hold escape sequences, which must not reach a terminal."""
    return text if text.isprintable() else repr(text)[1:-1]


def when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
