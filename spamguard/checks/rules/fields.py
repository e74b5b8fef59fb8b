"""The text of each field that a rule can search: cleaned for words, and as it is written for patterns."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable
from functools import cache
from itertools import islice
from urllib.parse import unquote

from spamguard.checks.check import Scan
from spamguard.message import charsets, mime
from spamguard.message.addresses import senders_of
from spamguard.message.disguises import undisguise
from spamguard.message.edit import Fields
from spamguard.message.headers import readable
from spamguard.message.phrases import BREAK, searchable

MAX_INSTANCES = 1000  # Of one header, or of all for `headers`. Real mail has under 200 in all.
MAX_HEADER_CHARACTERS = 2**16  # Of those instances together.
MAX_RAW_BODY_BYTES = 2**17  # Of the text parts together.

_BLANK_LINE = re.compile(r"\n\s*\n")


def for_words(field: str, scan: Scan) -> bytes:
    if field in ("subject", "body"):
        subject, _, body = scan.message.plain.partition("\n")
        return searchable(subject if field == "subject" else body)
    # An envelope can hold bytes that are no UTF-8, as surrogates.
    text = "\n".join(_texts(field, scan)).encode(errors="replace").decode()
    return searchable(undisguise(text).replace("\n", BREAK))


def for_patterns(field: str, scan: Scan) -> list[bytes]:
    """Each is searched by itself."""
    if field == "body":  # Also a paragraph to a line, since the sender's program chose where to wrap.
        texts = [scan.message.text, "\n".join(_paragraphs(scan))]
    else:
        texts = [*_texts(field, scan), *(scan.message.links if field == "links" else ())]
    return [text.encode(errors="replace") for text in dict.fromkeys(texts)]


def has_header(name: str, scan: Scan) -> bool:
    return _named(name).occur(_lines(scan), 0)


def _texts(field: str, scan: Scan) -> Iterable[str]:
    view, _, name = field.partition(".")
    if name:
        values = (line.partition(":")[2].strip(" \t") for line in _instances(name, scan))
        return [text for value in values for text in _VIEWS[view](value, scan)]
    if field in _TEXTS:
        return _TEXTS[field](scan)
    return scan.message.headers[field].split("\n") if field in scan.message.headers else ()


@cache  # The names are those in the settings.
def _named(name: str) -> Fields:
    return Fields(re.escape(name.encode()) if name else rb"[!-9;-~]++")


def _lines(scan: Scan) -> bytes:
    return b"\n" + scan.raw.removeprefix(BOM_UTF8)


def _instances(name: str, scan: Scan) -> list[str]:
    """Unfolded, with their names and one character to a byte. The long ones are cut to an even share."""
    raw = _lines(scan)
    found = [raw[start:end] for start, _, end in islice(_named(name).find(raw, 0), MAX_INSTANCES)]
    share = MAX_HEADER_CHARACTERS // len(found) if sum(map(len, found)) > MAX_HEADER_CHARACTERS else None
    return [field[:share].translate(None, b"\r\n").decode("latin_1") for field in found]


def _decoded(value: str, scan: Scan) -> str:
    charset = next((trait[8:] for trait in scan.message.traits if trait.startswith("charset ")), "")
    return readable(value, charset)


def _display_name(value: str, scan: Scan) -> list[str]:
    name = value.rpartition("<")[0] if "<" in value else value.partition("(")[2].removesuffix(")")
    return [_decoded(name.strip(' \t"'), scan)]


def _paragraphs(scan: Scan) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in _BLANK_LINE.split(scan.message.text)]


def _raw_body(scan: Scan) -> list[str]:
    """Each text part, with its transfer encoding and its charset undone but its markup left in."""
    parts = [part for part in (scan.message.tree or mime.split(scan.raw)[0]).leaves() if part.is_text]
    if sum(part.size for part in parts) > MAX_RAW_BODY_BYTES:
        share = MAX_RAW_BODY_BYTES // len(parts)
        parts = [part.without_middle(share) if part.size > share else part for part in parts]
    return [charsets.decode(part.content(), part.charset).replace("\r", "") for part in parts]


_VIEWS: dict[str, Callable[[str, Scan], Iterable[str]]] = {
    "header": lambda value, scan: [_decoded(value, scan)],
    "raw-header": lambda value, _: [value],
    "address": lambda value, _: senders_of("", value.encode("latin_1").decode(errors="replace")),
    "display-name": _display_name,
}
_TEXTS: dict[str, Callable[[Scan], Iterable[str]]] = {
    "subject": lambda scan: [scan.message.subject],
    "links": lambda scan: map(unquote, scan.message.links),
    "attachments": lambda scan: [attachment.name for attachment in scan.message.attachments],
    "mail-from": lambda scan: [scan.envelope.sender],
    "rcpt-to": lambda scan: scan.envelope.recipients,
    "helo": lambda scan: filter(None, [scan.spf_envelope.helo or scan.envelope.helo]),
    "paragraphs": _paragraphs,
    "raw-body": _raw_body,
    "headers": lambda scan: [_decoded(line, scan) for line in _instances("", scan)],
}
