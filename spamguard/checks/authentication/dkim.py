"""DKIM (RFC 6376): signatures, and which domains have signed."""

import asyncio
import re
import time
from base64 import b64decode
from collections.abc import Callable, Sequence
from typing import TypeVar

from spamguard.checks.authentication.canonical import CanonicalBody, Field, Header, canonical_fields
from spamguard.checks.authentication.keys import PublicKey, listed, read_key, read_tags
from spamguard.checks.authentication.results import MethodResult, domain_name
from spamguard.dns import TemporaryError
from spamguard.dns.resolver import Lookups
from spamguard.message.sites import site_of

MAX_INLINE_BYTES = 128 * 1024  # Hashed in about a millisecond. Below this a thread costs more than it saves.
MAX_RECORDS = 3  # At one name. There should be one.
MAX_SIGNATURE_BYTES = 8192  # With the longest key and a long list of fields, 2,000.
MAX_SIGNATURES = 6  # The author, a mailing service and a list, each with RSA and Ed25519.
MAX_SIGNATURES_READ = 30
CLOCK_DRIFT_SECONDS = 300  # Allowed after a signature's expiry (section 3.5).
MAX_AHEAD_SECONDS = 10 * 3600  # Of its time of signing, for a signer that has its time zone wrong.

_REQUIRED = frozenset(b"v a b bh d h s".split())
_ALGORITHMS = (b"rsa-sha256", b"ed25519-sha256", b"rsa-sha1")
# Whether the header is relaxed, and whether the body is (section 3.5, c=).
_FORMS = {
    header + body: (header == b"relaxed", body == b"/relaxed")
    for header in (b"simple", b"relaxed")
    for body in (b"", b"/simple", b"/relaxed")
}
_B_VALUE = re.compile(rb"(;\s*+b\s*+=)[^;]*")

_T = TypeVar("_T")


class SignedMessage:
    def __init__(self, raw: bytes, is_whole: bool) -> None:
        self.header = Header(raw)
        self.body = CanonicalBody(raw, self.header.body_start)
        self.is_whole = is_whole
        self._lock = asyncio.Lock() if len(raw) > MAX_INLINE_BYTES else None

    async def examine(self, work: Callable[[Header, CanonicalBody], _T]) -> _T:
        """Off the event loop if the message is large; then in turn, so that the body is hashed only once."""
        if not self._lock:
            return work(self.header, self.body)
        async with self._lock:
            return await asyncio.to_thread(work, self.header, self.body)


class UnverifiableError(Exception):
    """A signature can be called neither good nor bad."""

    def __init__(self, result: str) -> None:
        self.result = result


class Signature:
    """DKIM's field, or one of ARC's two, which differ only in their tags and in what they cover.

    Making one never fails. `ask_for_key` and `await_key` come first, and find what is wrong with it.
    """

    def __init__(self, field: Field) -> None:
        self.field = field
        self.tags = read_tags(field[1]) if len(field[1]) <= MAX_SIGNATURE_BYTES else {}
        self.domain = domain_name(self.text(b"d"))
        self._problem = self._key_name = ""

    @property
    def signed_names(self) -> list[bytes]:
        return listed(self.tags.get(b"h", b""))

    def text(self, tag: bytes) -> str:
        return self.tags.get(tag, b"").decode(errors="replace")

    def ask_for_key(
        self, lookups: Lookups, required: frozenset[bytes] = _REQUIRED, is_arc: bool = False
    ) -> None:
        """Sends the query if the tags are in order. If they are not, `await_key` will say so."""
        tags = self.tags
        self._key_name = domain_name(f"{self.text(b's')}._domainkey.{self.domain}")
        try:
            form = tags.get(b"c", b"relaxed/relaxed" if is_arc else b"simple")
            self._is_header_relaxed, self._is_body_relaxed = _FORMS[form]
            self._value = b64decode(tags[b"b"], validate=True)
            self._body_hash = b64decode(tags.get(b"bh", b""), validate=True)
            self._length = _number(tags[b"l"]) if b"l" in tags else None
            is_sound = required <= tags.keys() and _is_current(tags) and _is_understood(tags, is_arc)
        except (KeyError, ValueError):
            is_sound = False
        if is_sound and tags[b"a"] == b"rsa-sha1":
            self._problem = "policy"  # RFC 8301 section 3.1.
        elif is_sound and self.domain and self._key_name:
            lookups.start(self._key_name, "TXT")
        else:
            self._problem = "permerror"

    async def await_key(self, lookups: Lookups) -> None:
        """Raises UnverifiableError."""
        if self._problem:
            raise UnverifiableError(self._problem)
        try:
            records = await lookups.query(self._key_name, "TXT")
        except TemporaryError:
            raise UnverifiableError("temperror") from None
        key = next(filter(None, map(read_key, records[:MAX_RECORDS])), None)
        if key and not key.is_acceptable:
            raise UnverifiableError("policy")
        if not key or key.algorithm != self.tags[b"a"]:
            raise UnverifiableError("permerror")
        self.key: PublicKey = key

    def covers(self, fields: list[Field]) -> bool:
        """Whether it was made over these fields and itself (section 3.7)."""
        name, value = self.field
        kept = _B_VALUE.split(b";" + value.removesuffix(b"\r\n"), maxsplit=1)
        unsigned = (name, b"".join(kept)[1:] + b"\r\n")
        return self.key.has_signed(
            canonical_fields([*fields, unsigned], self._is_header_relaxed), self._value
        )

    def result_for(self, header: Header, body: CanonicalBody) -> str:
        names = self.signed_names
        if b"from" not in names:
            return "permerror"  # Section 6.1.1.
        # One From more than was signed, so that an added one breaks the signature (section 8.15).
        if not self.covers(header.selected([*names, b"from"])):
            return "fail"
        digest = body.digest(is_relaxed=self._is_body_relaxed)
        if self._length is not None and self._length < digest.length:
            return "policy"  # Anybody may have written the rest (section 8.2).
        return "pass" if digest.value == self._body_hash else "fail"


def _number(value: bytes) -> int:
    if not value.isdigit():
        raise ValueError("not a number")
    return int(value)


def _is_current(tags: dict[bytes, bytes]) -> bool:
    now, signed_at = time.time(), _number(tags.get(b"t", b"0"))
    has_expired = b"x" in tags and _number(tags[b"x"]) < max(signed_at, now - CLOCK_DRIFT_SECONDS)
    return signed_at <= now + MAX_AHEAD_SECONDS and not has_expired


def _is_understood(tags: dict[bytes, bytes], is_arc: bool) -> bool:
    """Section 6.1.1. In ARC's fields, i= numbers the set."""
    domain = tags[b"d"].lower()
    return (
        tags.get(b"v", b"1") == b"1"
        and tags[b"a"] in _ALGORITHMS
        and bool(tags[b"b"])
        and b"dns/txt" in listed(tags.get(b"q", b"dns/txt"))
        and (is_arc or b"i" not in tags or tags[b"i"].lower().endswith((b"@" + domain, b"." + domain)))
    )


def signatures_to_check(lookups: Lookups, message: SignedMessage, author_domain: str) -> list[Signature]:
    """With their keys asked for."""
    signatures = list(map(Signature, message.header.named(b"dkim-signature")[-MAX_SIGNATURES_READ:]))
    if len(signatures) > MAX_SIGNATURES:
        # Those that forwarders add on top must not crowd out the ones that may be the author's.
        author_site = site_of(author_domain)
        signatures.sort(key=lambda signature: site_of(signature.domain) != author_site)
        del signatures[MAX_SIGNATURES:]
    for signature in signatures if message.is_whole else ():
        signature.ask_for_key(lookups)
    return signatures


async def check_dkim(
    lookups: Lookups, message: SignedMessage, signatures: Sequence[Signature]
) -> tuple[MethodResult, ...]:
    return tuple([MethodResult(await _result(lookups, message, one), one.domain) for one in signatures])


async def _result(lookups: Lookups, message: SignedMessage, signature: Signature) -> str:
    if not message.is_whole:
        return "neutral"
    try:
        await signature.await_key(lookups)
    except UnverifiableError as error:
        return error.result
    if not signature.key.allows_subdomains and (
        domain_name(signature.text(b"i").rpartition("@")[2]) not in ("", signature.domain)
    ):
        return "permerror"  # Section 3.6.1, t=s.
    result = await message.examine(signature.result_for)
    # Section 3.6.1, t=y: a key that is being tested proves no more than no signature does.
    return "neutral" if result == "pass" and signature.key.is_testing else result
