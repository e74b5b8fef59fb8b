"""Whom a message claims to be from: the envelope's sender and the address in From, never a display name."""

import re
import unicodedata
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import islice

from spamguard.message.edit import Fields
from spamguard.message.headers import without_middle
from spamguard.settings.users import canonical_domain

MAX_AUTHORS = 50  # Honest mail has one. Mail programs differ on which of several to show.
MAX_ADDRESS_CHARACTERS = 254  # RFC 5321 section 4.5.3.1.3.
MAX_FROM_CHARACTERS = 2**17  # Postfix cuts a field at 100 KB.

_USUAL = r"([\w.+=-]++@[\w.-]++)"
# With one address, which the name may repeat.
_PLAIN = re.compile(rf'[^@<]*+<{_USUAL}>|"?{_USUAL}"?(?: <\2>| \([^@]*\))?')
_FROM = Fields(b"from")
_ENCODED_WORD = r"=\?[^?\s]*\?[bBqQ]\?[^?\s]*\?="  # Never part of an address (RFC 2047 section 5).
_QUOTED = r'"(?>[^"\\]|\\.)*+"'
_COMMENT = r"\((?>[^()\\]|\\.|\([^()]*+\))*+\)"
_NAME_OR_COMMENT = re.compile(rf"{_ENCODED_WORD}|(?<!\\)(?:{_QUOTED}|{_COMMENT})")
_MAILBOX = re.compile(r'(?>"[^"]*+"|[^,;])++')
_IN_BRACKETS = re.compile(r"<([^<>@]*@[^<>]*)")
_SPACED_SIGN = re.compile(r" ?([@.]) ?")  # RFC 5322 section 4.4.
_ADDRESS = re.compile(r"[^\s:<>]+")


def senders_of(envelope_sender: str, from_fields: str, raw: bytes = b"") -> set[str]:
    """`from_fields` is decoded, so a name in it can pass for anything. In doubt, the `raw` message tells."""
    return read_senders(envelope_sender, from_fields, raw)[0]


def read_senders(envelope_sender: str, from_fields: str, raw: bytes) -> tuple[set[str], bool]:
    """`senders_of`, and whether a limit may have kept an address from being read."""
    if plain := _PLAIN.fullmatch(from_fields):
        authors, met_limit = [plain[1] or plain[2]], False
    else:
        fields = _undecoded_from(raw) if raw else from_fields
        authors = list(islice(_addresses_in(without_middle(fields, MAX_FROM_CHARACTERS)), MAX_AUTHORS + 1))
        met_limit = len(authors) > MAX_AUTHORS or len(fields) > MAX_FROM_CHARACTERS
    addresses = {envelope_sender, *authors[:MAX_AUTHORS]}
    return {canonical_address(one[-MAX_ADDRESS_CHARACTERS:]) for one in addresses if "@" in one}, met_limit


def canonical_address(address: str) -> str:
    local, _, domain = address.rpartition("@")
    if address.isascii():
        return (local.strip('"') + "@" + domain.removesuffix(".")).lower()
    return unicodedata.normalize("NFC", local).lower().strip('"') + "@" + canonical_domain(domain)


def _undecoded_from(raw: bytes) -> str:
    """One field to a line."""
    text = b"\n" + raw.removeprefix(BOM_UTF8)
    fields = b"\n".join([text[value:end].translate(None, b"\r\n") for _, value, end in _FROM.find(text, 0)])
    return fields.decode(errors="replace")


def _addresses_in(fields: str) -> Iterator[str]:
    """RFC 5322 section 3.4, but commas may be missing. Beside an address in brackets, all else is a name."""
    for field in fields.split("\n"):
        for mailbox in _MAILBOX.findall(_NAME_OR_COMMENT.sub(_unless_local_part, field)):
            if "@" in mailbox:
                for written in _IN_BRACKETS.findall(mailbox) or [mailbox]:
                    words = _ADDRESS.findall(_SPACED_SIGN.sub(r"\1", " ".join(written.split())))
                    yield from [word for word in words if "@" in word[1:]]


def _unless_local_part(match: re.Match[str]) -> str:
    is_local_part = match[0].startswith('"') and match.string.startswith("@", match.end())
    return match[0] if is_local_part else " "
