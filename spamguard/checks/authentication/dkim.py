"""DKIM (RFC 6376): signers' keys, held to today's rules; signatures; and which domains have signed."""

import asyncio
import re
import time
from base64 import b64decode
from collections.abc import Callable
from functools import lru_cache
from hashlib import sha256
from typing import TYPE_CHECKING, Any, TypeVar

import dkim
from dkim.canonicalization import CanonicalizationPolicy, InvalidCanonicalizationPolicyError, Relaxed
from dkim.crypto import RSASSA_PKCS1_v1_5_verify
from dkim.util import InvalidTagValueList, parse_tag_value
from msgspec import Struct
from nacl.exceptions import CryptoError

from spamguard.checks.authentication.canonical import CanonicalBody, Field, Header
from spamguard.checks.authentication.results import MethodResult, domain_name
from spamguard.dns import TemporaryError
from spamguard.dns.resolver import Lookups
from spamguard.message.sites import site_of

MAX_INLINE_BYTES = 128 * 1024  # Hashed in about a millisecond. Below this a thread costs more than it saves.

_T = TypeVar("_T")

MIN_RSA_BITS = 1024  # RFC 8301 section 3.2.
MAX_RSA_BITS = 4096  # The most that it asks of verifiers. The signer's choice decides what verifying costs,
MAX_EXPONENT_BITS = 33  # and so does this. Nearly every key has 65537.
MAX_RECORDS = 3  # At one name. There should be one.
MAX_RECORD_LENGTH = 2048  # The longest key takes 740.
CACHED_KEYS = 512

MAX_SIGNATURE_BYTES = 8192  # With the longest key and a long list of fields, 2,000.
CLOCK_DRIFT_SECONDS = 300  # Allowed after a signature's expiry (section 3.5). dkimpy would allow ten hours.

_B_VALUE = re.compile(rb"((?:\A|;)\s*+b\s*+=)[^;]*")

MAX_SIGNATURES = 6  # The author, a mailing service and a list, each with RSA and Ed25519.
MAX_SIGNATURES_READ = 30


class SignedMessage:
    def __init__(self, raw: bytes, is_whole: bool) -> None:
        self.header = Header(raw)
        self.body = CanonicalBody(raw, self.header.body_start)
        self.is_whole = is_whole
        self._is_large = len(raw) > MAX_INLINE_BYTES
        self._lock = asyncio.Lock()

    async def examine(self, work: Callable[[Header, CanonicalBody], _T]) -> _T:
        """Off the event loop if the message is large; then in turn, so that the body is hashed only once."""
        if not self._is_large:
            return work(self.header, self.body)
        async with self._lock:
            return await asyncio.to_thread(work, self.header, self.body)


if TYPE_CHECKING:
    from hashlib import _Hash


class UnverifiableError(Exception):
    """A signature can be called neither good nor bad."""

    def __init__(self, result: str) -> None:
        self.result = result


class PublicKey(Struct, frozen=True):
    algorithm: bytes  # As a signature's a= names it.
    public: Any
    allows_subdomains: bool
    is_testing: bool

    def has_signed(self, hasher: "_Hash", signature: bytes) -> bool:
        if self.algorithm == b"rsa-sha256":
            return bool(RSASSA_PKCS1_v1_5_verify(hasher, signature, self.public))
        try:
            self.public.verify(hasher.digest(), signature)  # RFC 8463 section 3.
        except CryptoError:
            return False
        return True


async def _fetch_key(lookups: Lookups, name: str) -> PublicKey:
    try:
        records = await lookups.query(name, "TXT")
    except TemporaryError:
        raise UnverifiableError("temperror") from None
    keys = (read_key(record) for record in records[:MAX_RECORDS] if len(record) <= MAX_RECORD_LENGTH)
    key = next(filter(None, keys), None)
    if key is None:
        raise UnverifiableError("permerror")
    if key.algorithm == b"rsa-sha256" and not (
        MIN_RSA_BITS <= key.public["modulus"].bit_length() <= MAX_RSA_BITS
        and 1 < key.public["publicExponent"].bit_length() <= MAX_EXPONENT_BITS
    ):
        raise UnverifiableError("policy")
    return key


def _listed(value: bytes) -> list[bytes]:
    """The items of a tag that holds a list."""
    return [item.strip() for item in value.lower().split(b":")]


@lru_cache(CACHED_KEYS)
def read_key(record: str) -> PublicKey | None:
    """None if it is malformed, revoked, or not meant for mail and SHA-256."""
    try:
        tags = parse_tag_value(record.encode("ascii"))
        # dkimpy takes a list of services in s= for an unknown service, so it is shown only the key.
        bare = b";".join(b"%b=%b" % (name, tags[name]) for name in (b"v", b"k", b"p") if name in tags)
        public, _, kind, _ = dkim.evaluate_pk("", bare)
    except Exception:  # On malformed keys dkimpy raises all kinds, from IndexError to AssertionError.
        return None
    is_for_mail = not {b"*", b"email"}.isdisjoint(_listed(tags.get(b"s", b"*")))
    if not is_for_mail or b"sha256" not in _listed(tags.get(b"h", b"sha256")):
        return None
    flags = _listed(tags.get(b"t", b""))
    return PublicKey(kind + b"-sha256", public, b"s" not in flags, b"y" in flags)


class Signature:
    """DKIM's field, or one of ARC's two, which differ only in their tags and in what they cover.

    Making one never fails. `prepare` finds what is wrong with it, and must come before the rest.
    """

    def __init__(self, field: Field) -> None:
        self.field = field
        try:
            tags = parse_tag_value(field[1]) if len(field[1]) <= MAX_SIGNATURE_BYTES else {}
        except InvalidTagValueList:
            tags = {}
        # Also because dkimpy's check of base64 takes quadratic time on white space.
        self.tags: dict[bytes, bytes] = {name: b"".join(value.split()) for name, value in tags.items()}
        self.domain = domain_name(self.text(b"d"))

    @property
    def signed_names(self) -> list[bytes]:
        return _listed(self.tags.get(b"h", b""))

    def text(self, tag: bytes) -> str:
        return self.tags.get(tag, b"").decode(errors="replace")

    async def prepare(self, lookups: Lookups, required: bytes, is_arc: bool = False) -> None:
        """Check the tags and fetch the key. Raises UnverifiableError."""
        # Unknown ways to fetch the key are to be ignored (section 3.5), but dkimpy refuses any list.
        if b"dns/txt" in _listed(self.tags.get(b"q", b"")):
            del self.tags[b"q"]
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
        if b"x" in self.tags and int(self.tags[b"x"]) < time.time() - CLOCK_DRIFT_SECONDS:
            raise UnverifiableError("permerror")
        if self.tags[b"a"] == b"rsa-sha1":
            raise UnverifiableError("policy")  # RFC 8301 section 3.1.
        name = domain_name(f"{self.text(b's')}._domainkey.{self.domain}")
        if not name or not self.domain:
            raise UnverifiableError("permerror")
        self.key: PublicKey = await _fetch_key(lookups, name)
        if self.key.algorithm != self.tags[b"a"]:
            raise UnverifiableError("permerror")

    def covers(self, fields: list[Field]) -> bool:
        """Whether it was made over these fields and itself (RFC 6376 section 3.7)."""
        name, value = self.field
        unsigned = (name, _B_VALUE.sub(rb"\1", value.removesuffix(b"\r\n"), count=1) + b"\r\n")
        signed = b"".join(map(b":".join, self._form.canonicalize_headers([*fields, unsigned])))
        return self.key.has_signed(sha256(signed.removesuffix(b"\r\n")), self._value)

    def result_for(self, header: Header, body: CanonicalBody) -> str:
        names = self.signed_names
        if b"from" not in names:
            return "permerror"  # RFC 6376 section 6.1.1.
        # One From more than was signed, so that an added one breaks the signature (section 8.15).
        if not self.covers(header.selected([*names, b"from"])):
            return "fail"
        digest = body.digest(is_relaxed=self._form.body_algorithm is Relaxed)
        if self._length is not None and self._length < digest.length:
            return "policy"  # Anybody may have written the rest (section 8.2).
        return "pass" if digest.value == self._body_hash else "fail"


async def check_dkim(
    lookups: Lookups, message: SignedMessage, author_domain: str
) -> tuple[MethodResult, ...]:
    fields = message.header.named(b"dkim-signature")[-MAX_SIGNATURES_READ:]
    signatures = [Signature(field) for field in fields]
    if len(signatures) > MAX_SIGNATURES:
        # Those that forwarders add on top must not crowd out the ones that may be the author's.
        author_site = site_of(author_domain)
        signatures.sort(key=lambda signature: site_of(signature.domain) != author_site)
    checks = (_outcome(lookups, message, signature) for signature in signatures[:MAX_SIGNATURES])
    return tuple(await asyncio.gather(*checks))


async def _outcome(lookups: Lookups, message: SignedMessage, signature: Signature) -> MethodResult:
    if not message.is_whole:
        return MethodResult("neutral", signature.domain)
    try:
        await signature.prepare(lookups, required=b"v a b bh d h s")
    except UnverifiableError as error:
        return MethodResult(error.result, signature.domain)
    identity = domain_name(signature.text(b"i").rpartition("@")[2]) or signature.domain
    if identity != signature.domain and not signature.key.allows_subdomains:
        return MethodResult("permerror", signature.domain)  # Section 3.6.1, t=s.
    result = await message.examine(signature.result_for)
    # Section 3.6.1, t=y: a key that is being tested proves no more than no signature does.
    return MethodResult(
        "neutral" if result == "pass" and signature.key.is_testing else result, signature.domain
    )
