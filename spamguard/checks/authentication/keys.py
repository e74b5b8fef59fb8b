"""Signers' public keys (RFC 6376 section 3.6), fetched through our resolver and held to today's rules."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

import dkim
from dkim.crypto import RSASSA_PKCS1_v1_5_verify
from dkim.util import parse_tag_value
from msgspec import Struct
from nacl.exceptions import CryptoError

from spamguard.dns import TemporaryError
from spamguard.dns.resolver import Lookups

if TYPE_CHECKING:
    from hashlib import _Hash

MIN_RSA_BITS = 1024  # RFC 8301 section 3.2.
MAX_RSA_BITS = 4096  # The most that it asks of verifiers. The signer's choice decides what verifying costs,
MAX_EXPONENT_BITS = 33  # and so does this. Nearly every key has 65537.
MAX_RECORDS = 3  # At one name. There should be one.
MAX_RECORD_LENGTH = 2048  # The longest key takes 740.
CACHED_KEYS = 512


class UnverifiableError(Exception):
    """A signature can be called neither good nor bad."""

    def __init__(self, result: str) -> None:
        self.result = result


class Key(Struct, frozen=True):
    algorithm: bytes  # As a signature's a= names it.
    public: Any
    allows_subdomains: bool

    def has_signed(self, hasher: "_Hash", signature: bytes) -> bool:
        if self.algorithm == b"rsa-sha256":
            return bool(RSASSA_PKCS1_v1_5_verify(hasher, signature, self.public))
        try:
            self.public.verify(hasher.digest(), signature)  # RFC 8463 section 3.
        except CryptoError:
            return False
        return True


async def fetch_key(lookups: Lookups, name: str) -> Key:
    try:
        records = await lookups.query(name, "TXT")
    except TemporaryError:
        raise UnverifiableError("temperror") from None
    keys = (_read(record) for record in records[:MAX_RECORDS] if len(record) <= MAX_RECORD_LENGTH)
    key = next(filter(None, keys), None)
    if key is None:
        raise UnverifiableError("permerror")
    if key.algorithm == b"rsa-sha256" and not (
        MIN_RSA_BITS <= key.public["modulus"].bit_length() <= MAX_RSA_BITS
        and 1 < key.public["publicExponent"].bit_length() <= MAX_EXPONENT_BITS
    ):
        raise UnverifiableError("policy")
    return key


def listed(value: bytes) -> list[bytes]:
    """The items of a tag that holds a list."""
    return [item.strip() for item in value.lower().split(b":")]


@lru_cache(CACHED_KEYS)
def _read(record: str) -> Key | None:
    """None if it is malformed, revoked, or not meant for mail and SHA-256."""
    try:
        tags = parse_tag_value(record.encode("ascii"))
        # dkimpy takes a list of services in s= for an unknown service, so it is shown only the key.
        bare = b";".join(b"%b=%b" % (name, tags[name]) for name in (b"v", b"k", b"p") if name in tags)
        public, _, kind, _ = dkim.evaluate_pk("", bare)
    except Exception:  # On malformed keys dkimpy raises all kinds, from IndexError to AssertionError.
        return None
    is_for_mail = not {b"*", b"email"}.isdisjoint(listed(tags.get(b"s", b"*")))
    if not is_for_mail or b"sha256" not in listed(tags.get(b"h", b"sha256")):
        return None
    return Key(kind + b"-sha256", public, b"s" not in listed(tags.get(b"t", b"")))
