"""How the log's lines are spelled: `key=value` pairs, or JSON. Either way they are printable ASCII."""

import re
from collections.abc import Sequence
from json.encoder import encode_basestring_ascii

from spamguard.envelope import Envelope
from spamguard.verdict import Verdict

MAX_LINE_CHARACTERS = 4000  # A pipe takes 4,096 bytes in one piece.
MAX_VALUE_CHARACTERS = 256  # The longest address (RFC 5321 section 4.5.3.1.3).

_is_plain = re.compile(r"[!#-<>-\[\]-~]+").fullmatch  # No space, quote, equals sign or backslash.


class Text:
    @staticmethod
    def line(time: str, level: str, content: str) -> str:
        return f"{time} {level} {content}\n"

    @staticmethod
    def event(text: str) -> str:
        return text.encode("unicode_escape").decode()[:MAX_LINE_CHARACTERS]

    @staticmethod
    def message(door: str, envelope: Envelope, size: int, verdicts: Sequence[Verdict], outcome: str) -> str:
        line = (
            f"door={door} client={_word(envelope.client_address)} from={_word(envelope.sender)} size={size}"
        )
        if envelope.login:
            line += f" login={_word(envelope.login)}"
        if envelope.queue_id:
            line += f" queue_id={_word(envelope.queue_id)}"
        line += f" outcome={_word(outcome)}"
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


class Json:
    """Put together by hand, so that a line can end at any recipient and still be whole."""

    @staticmethod
    def line(time: str, level: str, content: str) -> str:
        return f'{{"time":"{time}","level":"{level}",{content}}}\n'

    @staticmethod
    def event(text: str) -> str:
        return f'"event":"daemon","text":{_quoted(text, MAX_LINE_CHARACTERS)}'

    @staticmethod
    def message(door: str, envelope: Envelope, size: int, verdicts: Sequence[Verdict], outcome: str) -> str:
        line = (
            f'"event":"message","door":"{door}","client":{_string(envelope.client_address)},'
            f'"from":{_string(envelope.sender)},"size":{size},"outcome":{_string(outcome)}'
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


Format = type[Text] | type[Json]
FORMATS: dict[str, Format] = {"text": Text, "json": Json}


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
