"""Edits to a raw header block. Every byte that is not named stays as it was, so DKIM signatures hold."""

import re
import unicodedata
from base64 import b64encode
from collections.abc import Collection, Iterable, Iterator
from itertools import count, islice

from spamguard.message.headers import MAX_FIELD_BYTES, readable, without_comments

MAX_LINE_BYTES = 998  # RFC 5322 section 2.1.1.
MAX_HEADER_BYTES = 2**20  # Far beyond real mail. Editing a header takes up to 0.1 s for this much.
MAX_SUBJECTS = 4  # RFC 5322 section 3.6 allows one.

END_OF_FIELD = re.compile(rb"\n(?![ \t])")
_VERDICT_ON_TOP = re.compile(rb"(?:X-Spam(?:-[A-Za-z]+)?: .*\n)+(?:Authentication-Results: .*\n(?![ \t]))?")
_EMPTY_LINE = re.compile(rb"\n[\r\n]")
_MBOX_LINE = re.compile(rb">*From (?![ \t]*:)")

# RFC 4155 section 2. "From :" is a header field in old syntax (RFC 5322 section 4.5.2).
_SEPARATOR = re.compile(rb"From (?![ \t]*:)[^\n]*\n")

RESULTS_FIELD = "Authentication-Results"
MAX_BYTES_TO_NAME = 1024  # Honest fields begin with the name.
MAX_FIELDS_READ = 100  # Each server on the way may add a few. Any beyond these count as forged.

_PLAIN = re.compile(rb"\s*+([A-Za-z0-9_.-]{1,254}+)[;\s]")
_NAME = re.compile(r"[\s;)]*+([\w.-]*)")


class Fields:
    """Header fields whose names match a pattern, in any letter case."""

    def __init__(self, names: bytes) -> None:
        # RFC 5322 section 4.5: old syntax allows white space before the colon, and readers still take it.
        self._name_or_blank_line = re.compile(rb"\n(?:\r?\n|((?i:%b))[ \t]*:)" % names)
        self._cr_before_name = rb"\r(?=(?i:%b)[ \t]*:)" % names

    def among(self, names: Iterable[bytes]) -> list[bytes]:
        """Those of these field names that match, for a header that has come already split."""
        return list(filter(None, self._name_or_blank_line.findall(b"\n%b:" % b":\n".join(names))))

    def occur(self, raw: bytes, start: int) -> bool:
        """Whether any is in the lines that follow `start`."""
        name = self._name_or_blank_line.search(raw, start)
        return bool(name and name.lastindex)

    def defused(self, raw: bytes) -> bytes:
        """With a space for a bare CR before any of them: some readers take it for a line end."""
        empty_line = _EMPTY_LINE.search(raw)
        lines = raw[: empty_line and empty_line.start()].partition(b"\r\r")[0]  # Their header.
        header, replaced = re.subn(self._cr_before_name, b" ", lines)
        return header + raw[len(header) :] if replaced else raw

    def find(self, raw: bytes, start: int) -> Iterator[tuple[int, int, int]]:
        """Where each starts, where its value starts, and where it ends, in the lines that follow `start`."""
        while (name := self._name_or_blank_line.search(raw, start)) and name.lastindex:
            last_line_feed = END_OF_FIELD.search(raw, name.end())
            end = last_line_feed.end() if last_line_feed else len(raw)
            yield name.start(1), name.end(), end
            start = end - 1


SUBJECT = Fields(b"subject")


def replace_fields(
    raw: bytes, unwanted: Fields, new: Iterable[tuple[str, str]], authserv_ids: Collection[str] = ()
) -> bytes:
    """Put the `new` fields on top and take the `unwanted` ones out.

    An Authentication-Results field is unwanted only if it also claims one of `authserv_ids`.
    """
    line_end = _line_end(raw)
    top = "".join([f"{name}: {value}\n" for name, value in new]).replace("\n", line_end)
    if not top:  # A field is found by the line end before it, so the first needs one above it.
        return replace_fields(raw, unwanted, [("Top", "")], authserv_ids).partition(b"\n")[2]
    if raw.startswith((b" ", b"\t")):
        # That line would continue our last field. Postfix too takes it as the start of the body.
        return (top + line_end).encode("ascii") + raw
    edited = top.encode("ascii") + raw
    if not unwanted.occur(edited, len(top) - 1):
        return edited
    numbers = count(1)
    removals = [
        (start, end, b"")
        for start, value, end in unwanted.find(edited, len(top) - 1)
        if not is_results(edited[start:value]) or is_forged(edited[value:end], next(numbers), authserv_ids)
    ]
    return _splice(edited, removals)


def is_results(name: bytes) -> bool:
    return name.rstrip(b" \t:").lower() == b"authentication-results"


def mbox_line_as_field(raw: bytes) -> bytes:
    """Give a leftover "From " line the field name that Postfix gives it, but only while it comes first.

    Below our fields it would end the header, and the message's own fields would be shown as its text.
    """
    return b"X-Mailbox-Line: " + raw if _MBOX_LINE.match(raw) else raw


def tag_subject(raw: bytes, tag: str) -> bytes:
    """Put `tag` before the subjects that lack it, or add one. `raw` starts with some other field."""
    line_end = _line_end(raw).encode()
    if not SUBJECT.occur(raw, 0):
        # Below the verdict's fields, where marking the message again would leave it.
        at = verdict.end() if (verdict := _VERDICT_ON_TOP.match(raw)) else 0
        return raw[:at] + b"Subject: " + _encoded(tag) + line_end + raw[at:]
    subjects = islice(SUBJECT.find(raw, 0), MAX_SUBJECTS)
    return _splice(raw, [(at, at, tag_insertion(raw[at:end], tag, line_end)) for _, at, end in subjects])


def tag_insertion(subject: bytes, tag: str, line_end: bytes) -> bytes:
    """What to put between the colon and the subject: nothing, if it has the tag."""
    text = subject[:MAX_FIELD_BYTES].translate(None, b"\r\n").decode("latin_1").lstrip(" \t")
    # Also as we write it, since a damaged word after ours would spoil the reading of both.
    if readable(text, "").startswith(tag) or text.startswith(_encoded(tag + " ").decode()):
        return b""
    # RFC 2047 section 6.2: white space between two encoded words is not shown.
    insertion = b" " + _encoded(tag + " " if text.startswith("=?") and not tag.isascii() else tag)
    first_line = subject.partition(b"\n")[0]
    if len(b"Subject: " + insertion + first_line) > MAX_LINE_BYTES:
        insertion += line_end
    if first_line.strip() and not first_line.startswith((b" ", b"\t")):
        insertion += b" "
    return insertion


def _encoded(text: str) -> bytes:
    return text.encode() if text.isascii() else b"=?utf-8?b?%b?=" % b64encode(text.encode())


def _line_end(raw: bytes) -> str:
    first = raw.find(b"\n")
    return "\r\n" if first < 0 or raw[first - 1 : first] == b"\r" else "\n"


def _splice(raw: bytes, edits: Iterable[tuple[int, int, bytes]]) -> bytes:
    """Replace each (start, end) range, in rising order, with its bytes."""
    head, kept_from = bytearray(), 0
    for start, end, replacement in edits:
        head += raw[kept_from:start] + replacement
        kept_from = end
    return b"".join((head, memoryview(raw)[kept_from:])) if kept_from else raw


def split_separator(stored: bytes) -> tuple[bytes, bytes]:
    """The "From " line with its line end, empty if there is none, and the message, which is what to scan."""
    separator = _SEPARATOR.match(stored)
    return (separator[0], stored[separator.end() :]) if separator else (b"", stored)


def is_forged(value: bytes, number: int, names: Collection[str]) -> bool:
    """`number` is the field's place among its like, from 1."""
    return number > MAX_FIELDS_READ or claims(value, names)


def claims(value: bytes, names: Collection[str]) -> bool:
    """Whether some reader could take the field for one of `names`, which are in lower case."""
    name = claimed_name(value)
    return name in names or (not name and len(value) > MAX_BYTES_TO_NAME)


def claimed_name(value: bytes) -> str:
    """The server that an Authentication-Results field names, however it is spelled (RFC 8601 section 2.2).

    Empty if there is none within reach.
    """
    if plain := _PLAIN.match(value):
        return plain[1].decode().lower().rstrip(".")
    text = unicodedata.normalize("NFKC", readable(value[:MAX_BYTES_TO_NAME].decode("latin_1"), ""))
    outside = without_comments(text.replace('"', " ")).replace("\\", "")  # Quoting hides no name.
    name = _NAME.match(outside)
    assert name  # All its parts are optional.
    is_cut = len(value) > MAX_BYTES_TO_NAME and name.end() == len(outside)
    return "" if is_cut else name[1].lower().rstrip(".")
