"""The daemon's log: one line for each message or event, on standard error.

A line is one write, so the lines of several workers do not mix. A log that is closed, full or not
being read loses lines; it never holds up mail.
"""

import logging
import os
import select
import time
import traceback
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from spamguard.doors.board import board
from spamguard.doors.log_formats import FORMATS, MAX_VALUE_CHARACTERS, Format
from spamguard.doors.recorder import backlog
from spamguard.envelope import Envelope
from spamguard.settings.log import LogSettings
from spamguard.verdict import NO_MODEL, Verdict

_STANDARD_ERROR = 2
_PRIORITIES = {"critical": "<2>", "error": "<3>", "warning": "<4>"}  # sd-daemon(3). The default is info.

# A poll object raises if two threads use it at once. One is the event loop's; `logging` locks for the other.
_poll_for_messages, _poll_for_events = select.poll(), select.poll()
_poll_for_messages.register(_STANDARD_ERROR, select.POLLOUT)
_poll_for_events.register(_STANDARD_ERROR, select.POLLOUT)
_format = FORMATS["text"]
_is_journal = False

unscanned: Counter[str] = Counter()  # Messages by reason, until the worker reports them.


def log_message(door: str, envelope: Envelope, size: int, verdicts: Sequence[Verdict], outcome: str) -> None:
    """Also for the history and the metrics. `verdicts` are in the recipients' order."""
    backlog.add(door, envelope, size, verdicts, outcome)
    if board.is_counting:
        board.count(door, size, verdicts, outcome)
    level = "info"
    if verdicts and (reason := verdicts[0].unscanned):
        if reason != NO_MODEL:  # That is reported as such, and ends when one comes.
            unscanned[reason[:MAX_VALUE_CHARACTERS]] += 1
        level = "warning"
    _write(_poll_for_messages, _format, level, _format.message(door, envelope, size, verdicts, outcome))


def capture_logging() -> None:
    """Send the rarer records of the `logging` module, ours and libraries', the same way."""
    global _is_journal
    logging.basicConfig(handlers=[_OneLineHandler()], level=logging.WARNING, force=True)
    logging.getLogger("spamguard").setLevel(logging.INFO)
    logging.captureWarnings(True)
    # If standard error is closed, the next socket would get its number, and our log with it.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= _STANDARD_ERROR:
        pass
    os.close(descriptor)
    stream = os.fstat(_STANDARD_ERROR)
    _is_journal = os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"  # systemd.exec(5).


def follow_log_settings(settings: LogSettings) -> None:
    global _format
    _format = FORMATS[settings.format]


class _OneLineHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if record.exc_info and (error := record.exc_info[1]):
            text += f": {type(error).__name__}: {str(error)[:MAX_VALUE_CHARACTERS]}"
            for frame in traceback.extract_tb(error.__traceback__)[-1:]:
                text += f" (at {frame.filename}:{frame.lineno})"
        spelling = _format  # Read once, since this may be any thread.
        _write(_poll_for_events, spelling, record.levelname.lower(), spelling.event(text))


@lru_cache(maxsize=1)
def _timestamp(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


def _write(writable: "select.poll", spelling: Format, level: str, content: str) -> None:
    line = spelling.line(_timestamp(int(time.time())), level, content)
    if _is_journal:
        line = _PRIORITIES.get(level, "") + line
    try:
        if writable.poll(0):
            os.write(_STANDARD_ERROR, line.encode())
    except OSError:
        return
