"""Slow and risky readers run in a child process, which may crash, hang or run out of memory alone.

`process` is our side of it and `__main__` is the child's. Mail that needs no such reader starts neither.
"""

OUT_OF_TIME = "it took too long"
DONE, REFUSED, OUT_OF_MEMORY = range(3)  # What became of a job.


class ChildError(Exception):
    """A job was given up. Its text says why, and is fit for a verdict."""

    def __init__(self, reason: str, seconds: float | None = None) -> None:
        super().__init__(reason)
        self.seconds = seconds  # Of processor time, if the child lived to tell.


class DamagedFileError(ChildError):
    """The reader could make nothing of the file."""


class CostlyFileError(ChildError):
    """The file took more time or memory than it may, or crashed the reader."""
