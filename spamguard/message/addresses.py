"""Whom a message claims to be from: the envelope's sender and the address in From, never a display name."""

import re
import unicodedata
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import islice

from spamguard.message.edit import Fields
from spamguard.message.headers import without_middle
from spamguard.settings.users import canonical_domain

MAX_AUTHORS = 8  # Honest mail has one. Mail programs differ on which of several to show.
MAX_ADDRESS_CHARACTERS = 254  # RFC 5321 section 4.5.3.1.3.
MAX_FROM_CHARACTERS = 2**17  # Postfix cuts a field at 100 KB.

_USUAL = r"([\w.+=-]++@[\w.-]++)"
# With one address, which the name may repeat.
_PLAIN = re.compile(rf'[^@<]*+<{_USUAL}>|"?{_USUAL}"?(?: <\2>| \([^@]*\))?')
_FROM = Fields(b"from")
_ENCODED_WORD = r"=\?[^?\s]*\?[bBqQ]\?[^?\s]*\?="  # Never part of an address (RFC 2047 section 5).
_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_COMMENT = r"\((?:[^()\\]|\\.|\([^()]*+\))*+\)"
_NAME_OR_COMMENT = re.compile(rf"{_ENCODED_WORD}|(?<!\\)(?:{_QUOTED}|{_COMMENT})")
_MAILBOX = re.compile(r'(?:"[^"]*+"|[^,;])++')
_IN_BRACKETS = re.compile(r"<([^<>@]*@[^<>]*)")
_SPACED_SIGN = re.compile(r" ?([@.]) ?")  # RFC 5322 section 4.4.
_ADDRESS = re.compile(r"[^\s:<>]+")


def senders_of(envelope_sender: str, from_fields: str, raw: bytes = b"") -> set[str]:
    """`from_fields` is decoded, so a name in it can pass for anything. In doubt, the `raw` message tells."""
    if plain := _PLAIN.fullmatch(from_fields):
        authors = [plain[1] or plain[2]]
    else:
        fields = _undecoded_from(raw) if raw else from_fields
        authors = list(islice(_addresses_in(fields), MAX_AUTHORS))
    addresses = {envelope_sender, *authors}
    return {canonical_address(address[-MAX_ADDRESS_CHARACTERS:]) for address in addresses if "@" in address}


def canonical_address(address: str) -> str:
    local, _, domain = address.rpartition("@")
    if address.isascii():
        return (local.strip('"') + "@" + domain.removesuffix(".")).lower()
    return unicodedata.normalize("NFC", local).lower().strip('"') + "@" + canonical_domain(domain)


def _undecoded_from(raw: bytes) -> str:
    """One field to a line."""
    text = b"\n" + raw.removeprefix(BOM_UTF8)
    fields = b"\n".join(text[value:end].translate(None, b"\r\n") for _, value, end in _FROM.find(text, 0))
    return without_middle(fields.decode(errors="replace"), MAX_FROM_CHARACTERS)


def _addresses_in(fields: str) -> Iterator[str]:
    """One for each mailbox (RFC 5322 section 3.4). Beside an address in brackets, all else is a name."""
    for field in fields.split("\n"):
        for mailbox in _MAILBOX.findall(_NAME_OR_COMMENT.sub(_unless_local_part, field)):
            if "@" in mailbox:
                *_, written = mailbox, *_IN_BRACKETS.findall(mailbox)
                words = _ADDRESS.findall(_SPACED_SIGN.sub(r"\1", " ".join(written.split())))
                yield from [word for word in words if "@" in word][-1:]


def _unless_local_part(match: re.Match[str]) -> str:
    is_local_part = match[0].startswith('"') and match.string.startswith("@", match.end())
    return match[0] if is_local_part else " "
