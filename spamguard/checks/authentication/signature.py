"""One signature field. DKIM's and ARC's two differ only in their tags and in what they cover."""

import re
from base64 import b64decode
from hashlib import sha256

import dkim
from dkim.canonicalization import CanonicalizationPolicy, InvalidCanonicalizationPolicyError, Relaxed
from dkim.util import InvalidTagValueList, parse_tag_value

from spamguard.checks.authentication.body import Body
from spamguard.checks.authentication.fields import Field, Header
from spamguard.checks.authentication.keys import Key, UnverifiableError, fetch_key, listed
from spamguard.checks.authentication.syntax import domain_name
from spamguard.dns.resolver import Lookups

MAX_SIGNATURE_BYTES = 8192  # With the longest key and a long list of fields, 2,000.

_B_VALUE = re.compile(rb"((?:\A|;)\s*+b\s*+=)[^;]*")


class Signature:
    """Making one never fails. `prepare` finds what is wrong with it, and must come before the rest."""

    def __init__(self, field: Field) -> None:
        self.field = field
        try:
            tags = parse_tag_value(field[1]) if len(field[1]) <= MAX_SIGNATURE_BYTES else {}
        except InvalidTagValueList:
            tags = {}
        # Also because dkimpy's check of base64 takes quadratic time on white space.
        self.tags: dict[bytes, bytes] = {name: b"".join(value.split()) for name, value in tags.items()}
        self.domain = domain_name(self.text(b"d"))

    def text(self, tag: bytes) -> str:
        return self.tags.get(tag, b"").decode(errors="replace")

    async def prepare(self, lookups: Lookups, required: bytes, is_arc: bool = False) -> None:
        """Check the tags and fetch the key. Raises UnverifiableError."""
        try:
            dkim.validate_signature_fields(self.tags, required.split(), is_arc)
            self._form = CanonicalizationPolicy.from_c_value(
                self.tags.get(b"c", b"relaxed/relaxed" if is_arc else b"simple/simple")
            )
            self._value = b64decode(self.tags[b"b"])
            self._body_hash = b64decode(self.tags.get(b"bh", b""))
            self._length = int(self.tags[b"l"]) if b"l" in self.tags else None
        except (dkim.DKIMException, InvalidCanonicalizationPolicyError, IndexError, ValueError):
            raise UnverifiableError("permerror") from None
        if self.tags[b"a"] == b"rsa-sha1":
            raise UnverifiableError("policy")  # RFC 8301 section 3.1.
        name = domain_name(f"{self.text(b's')}._domainkey.{self.domain}")
        if not name or not self.domain:
            raise UnverifiableError("permerror")
        self.key: Key = await fetch_key(lookups, name)
        if self.key.algorithm != self.tags[b"a"]:
            raise UnverifiableError("permerror")

    def covers(self, fields: list[Field]) -> bool:
        """Whether it was made over these fields and itself (RFC 6376 section 3.7)."""
        name, value = self.field
        unsigned = (name, _B_VALUE.sub(rb"\1", value.removesuffix(b"\r\n"), count=1) + b"\r\n")
        signed = b"".join(map(b":".join, self._form.canonicalize_headers([*fields, unsigned])))
        return self.key.has_signed(sha256(signed.removesuffix(b"\r\n")), self._value)

    def result_for(self, header: Header, body: Body) -> str:
        names = listed(self.tags[b"h"])
        if b"from" not in names:
            return "permerror"  # RFC 6376 section 6.1.1.
        # One From more than was signed, so that an added one breaks the signature (section 8.15).
        if not self.covers(header.selected([*names, b"from"])):
            return "fail"
        digest = body.digest(is_relaxed=self._form.body_algorithm is Relaxed)
        if self._length is not None and self._length < digest.length:
            return "policy"  # Anybody may have written the rest (section 8.2).
        return "pass" if digest.value == self._body_hash else "fail"
