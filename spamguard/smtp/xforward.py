"""Postfix's XFORWARD, which tells the next server who the original client was. No I/O."""

import ipaddress
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from spamguard.smtp.replies import RefusalError

ATTRIBUTES = ("NAME", "ADDR", "PORT", "PROTO", "HELO", "IDENT", "SOURCE")
UNAVAILABLE = "[UNAVAILABLE]"
MAX_VALUE = 255  # Both bounds are from Postfix's XFORWARD_README.
MAX_COMMAND = 510
MAX_REMEMBERED_WORDS = 256  # Most attributes have the same few values in message after message.

Origin = Mapping[str, str]  # Attributes, decoded. One that is unknown is absent or empty.

_NEEDS_ESCAPE = re.compile(r"[^!-~]|[+=]")
_ESCAPE = re.compile(r"\+([0-9A-Fa-f]{2})")
_UNPRINTABLE = re.compile(r"[^!-~]")


def encode_xtext(text: str) -> str:
    """RFC 3461 section 4, for ASCII text."""
    return _NEEDS_ESCAPE.sub(lambda match: f"+{ord(match[0]):02X}", text)


def decode_xtext(xtext: str) -> str:
    """A stray "+" stays, since Postfix before 2.3 sent its values unencoded."""
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), xtext)


def tidy(value: str) -> str:
    """A client's word, made safe for a log line or a command."""
    return _UNPRINTABLE.sub("?", value[:MAX_VALUE])


def parse_xforward(argument: str) -> dict[str, str]:
    return dict(map(_parse_word, argument.split() or [""]))


def xforward_commands(origin: Origin, offered: Iterable[str]) -> list[str]:
    """Commands that set every attribute on offer, so that nothing is left over from an earlier client."""
    commands: list[str] = []
    for name in offered:
        word = _spell_word(name, origin.get(name, ""))
        if not commands or len(commands[-1]) + len(word) > MAX_COMMAND:
            commands.append("XFORWARD")
        commands[-1] += word
    return commands


@lru_cache(MAX_REMEMBERED_WORDS)
def _parse_word(word: str) -> tuple[str, str]:
    name, equals, xtext = word.partition("=")
    name, value = name.upper(), decode_xtext(xtext)
    if name not in ATTRIBUTES or not equals or len(value) > MAX_VALUE:
        raise RefusalError(501, "5.5.4 Syntax: XFORWARD attribute=value ...")
    value = "" if value.upper() == UNAVAILABLE else tidy(value)
    if name == "ADDR" and value:
        try:
            value = str(ipaddress.ip_address(value.upper().removeprefix("IPV6:")))
        except ValueError:
            raise RefusalError(501, "5.5.4 Bad XFORWARD address") from None
    return name, value


@lru_cache(MAX_REMEMBERED_WORDS)
def _spell_word(name: str, value: str) -> str:
    xtext = encode_xtext(f"IPV6:{value}" if name == "ADDR" and ":" in value else value)
    return f" {name}={xtext if 0 < len(xtext) <= MAX_VALUE else UNAVAILABLE}"
