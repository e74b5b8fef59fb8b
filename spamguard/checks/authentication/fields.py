"""A message as its signers saw it: every header field byte for byte, and who it says wrote it."""

import re
from codecs import BOM_UTF8

from spamguard.checks.authentication.syntax import domain_name
from spamguard.message.asides import without_asides

MAX_HEADER_BYTES = 256 * 1024  # Postfix cuts one field at 100 KB; honest headers stay under 50 KB in all.

Field = tuple[bytes, bytes]  # The name, and all that follows the colon, with CRLF line ends.

_BLANK_LINE = re.compile(rb"\n\r?\n")
_FIELD = re.compile(rb"\n([!-9;-~]++[ \t]*+):(.*+(?:\n[ \t].*+)*+)")
_FROM_AFTER_BARE_CR = re.compile(rb"\r(?i:from)[ \t]*:")
# RFC 5322 section 4.4 allows spaces around the "@". With no domain after it, it is part of a name.
_LOOSE_AT = re.compile(r" ?@ ?(?=[\w-]++\.)")
_ADDRESS = re.compile(r"(?<![^\s<>,;:])([^\s<>,;:@]++)@([^\s<>,;:]++)")


class Header:
    def __init__(self, raw: bytes) -> None:
        top = b"\n" + raw[:MAX_HEADER_BYTES]
        blank_line = _BLANK_LINE.search(top)
        self.body_start = blank_line.end() - 1 if blank_line else len(raw)
        self._is_whole = self.body_start <= MAX_HEADER_BYTES
        block = top[1 : self.body_start + 1].removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")
        self._hides_from = bool(_FROM_AFTER_BARE_CR.search(block))
        self._fields: dict[bytes, list[Field]] = {}
        for name, value in _FIELD.findall(b"\n" + block) if self._is_whole else ():
            field = (name, value.replace(b"\n", b"\r\n") + b"\r\n")
            self._fields.setdefault(name.rstrip().lower(), []).append(field)

    def named(self, name: bytes) -> list[Field]:
        """Topmost first. The name is in lower case."""
        return self._fields.get(name, [])

    def selected(self, names: list[bytes]) -> list[Field]:
        """What a signature covers: each mention takes one more field, from below (RFC 6376 section 5.4.2)."""
        unused = {name: reversed(self.named(name)) for name in names}
        return [field for name in names if (field := next(unused[name], None))]

    def author_domain(self) -> str | None:
        author = self.author()
        return author and author.rpartition("@")[2]

    def author(self) -> str | None:
        """Empty if From has no domain, as in some bounces. None if readers might see more than one author."""
        fields = self.named(b"from")
        if len(fields) > 1 or self._hides_from or not self._is_whole:
            return None
        value = fields[0][1].decode(errors="replace") if fields else ""
        # A set, since many write `ann@example.com <ann@example.com>` without the quotes.
        addresses = set(_ADDRESS.findall(_LOOSE_AT.sub("@", " ".join(without_asides(value).lower().split()))))
        if not addresses:
            return None if "@" in value else ""
        local_part, name = addresses.pop()
        return f"{local_part}@{domain}" if not addresses and (domain := domain_name(name)) else None
