"""The daemon's log: one line of printable ASCII for each message or event, on standard error.

A line is one write, so the lines of several workers do not mix. A log that is closed, full or not being
read loses lines; it never holds up mail.
"""

import logging
import os
import re
import select
import time
import traceback
from functools import lru_cache
from json.encoder import encode_basestring_ascii

from spamguard.outcome import Outcome
from spamguard.settings import LogSettings

MAX_LINE_CHARACTERS = 4000  # A pipe takes 4,096 bytes in one piece.
MAX_VALUE_CHARACTERS = 256  # The longest address (RFC 5321 section 4.5.3.1.3).

_is_plain = re.compile(r"[!#-<>-\[\]-~]+").fullmatch  # No space, quote, equals sign or backslash.

_STANDARD_ERROR = 2
_PRIORITIES = {"critical": "<2>", "error": "<3>", "warning": "<4>"}  # sd-daemon(3). The default is info.
# A poll object raises if two threads use it at once. One is the event loop's; `logging` locks for the other.
_poll_for_messages, _poll_for_events = select.poll(), select.poll()
_poll_for_messages.register(_STANDARD_ERROR, select.POLLOUT)
_poll_for_events.register(_STANDARD_ERROR, select.POLLOUT)
_is_journal = False


class TextFormat:
    """`key=value` pairs."""

    @staticmethod
    def line(time: str, level: str, content: str) -> str:
        return f"{time} {level} {content}\n"

    @staticmethod
    def event(text: str) -> str:
        return text.encode("unicode_escape").decode()[:MAX_LINE_CHARACTERS]

    @staticmethod
    def message(outcome: Outcome) -> str:
        envelope, verdicts = outcome.envelope, outcome.verdicts
        line = (
            f"door={outcome.server} client={_word(envelope.client_address)} "
            f"from={_word(envelope.sender)} size={outcome.size}"
        )
        if envelope.login:
            line += f" login={_word(envelope.login)}"
        if envelope.queue_id:
            line += f" queue_id={_word(envelope.queue_id)}"
        line += f" outcome={_word(outcome.result)}"
        if verdicts and verdicts[0].unscanned:
            line += f" UNSCANNED={_word(verdicts[0].unscanned)}"
        recipients = envelope.recipients or ("",)
        for index, recipient in enumerate(recipients):
            part = f" to={_word(recipient)}"
            if index < len(verdicts):
                part += f" action={verdicts[index].action!s} score={verdicts[index].score:z.2f}"
            if len(line) + len(part) > MAX_LINE_CHARACTERS:
                return f"{line} more={len(recipients) - index}"
            line += part
        return line


class JsonFormat:
    """Put together by hand, so that a line can end at any recipient and still be whole."""

    @staticmethod
    def line(time: str, level: str, content: str) -> str:
        return f'{{"time":"{time}","level":"{level}",{content}}}\n'

    @staticmethod
    def event(text: str) -> str:
        return f'"event":"daemon","text":{_quoted(text, MAX_LINE_CHARACTERS)}'

    @staticmethod
    def message(outcome: Outcome) -> str:
        envelope, verdicts = outcome.envelope, outcome.verdicts
        line = (
            f'"event":"message","door":"{outcome.server}","client":{_string(envelope.client_address)},'
            f'"from":{_string(envelope.sender)},"size":{outcome.size},"outcome":{_string(outcome.result)}'
        )
        for key, value in (
            ("login", envelope.login),
            ("queue_id", envelope.queue_id),
            ("unscanned", verdicts[0].unscanned if verdicts else ""),
        ):
            if value:
                line += f',"{key}":{_string(value)}'
        line += ',"recipients":['
        recipients = envelope.recipients or ("",)
        for index, recipient in enumerate(recipients):
            part = f'{"," if index else ""}{{"to":{_string(recipient)}'
            if index < len(verdicts):
                part += f',"action":"{verdicts[index].action!s}","score":{verdicts[index].score:z.2f}'
            if len(line) + len(part) > MAX_LINE_CHARACTERS:
                return f'{line}],"more":{len(recipients) - index}'
            line += part + "}"
        return line + "]"


Format = type[TextFormat] | type[JsonFormat]
FORMATS: dict[str, Format] = {"text": TextFormat, "json": JsonFormat}
_format = FORMATS["text"]


def _word(text: str) -> str:
    """Bare if it can be mistaken for nothing else, otherwise as a JSON string."""
    text = text[:MAX_VALUE_CHARACTERS]
    return text if _is_plain(text) else _quoted(text, 2 * MAX_VALUE_CHARACTERS)


def _string(text: str) -> str:
    return _quoted(text[:MAX_VALUE_CHARACTERS], 2 * MAX_VALUE_CHARACTERS)


def _quoted(text: str, room: int) -> str:
    while len(quoted := encode_basestring_ascii(text)) > room:
        text = text[: len(text) // 2]
    return quoted


def log_outcome(outcome: Outcome) -> None:
    if outcome.is_arrival:
        level = "warning" if outcome.verdicts and outcome.verdicts[0].unscanned else "info"
        _write(_poll_for_messages, _format, level, _format.message(outcome))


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
