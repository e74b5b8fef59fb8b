"""A signer's public key: its record in the DNS (RFC 6376 section 3.6.1), held to today's rules."""

from base64 import b64decode
from functools import lru_cache
from hashlib import sha256

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import load_der_public_key
from msgspec import Struct

MIN_RSA_BITS = 1024  # RFC 8301 section 3.2.
MAX_RSA_BITS = 4096  # The most that it asks of verifiers. The signer's choice decides what verifying costs,
MAX_EXPONENT_BITS = 33  # and so does this. Nearly every key has 65537.
MAX_RECORD_LENGTH = 2048  # The longest key takes 740.
CACHED_KEYS = 1024

_PADDING, _SHA256 = PKCS1v15(), SHA256()


class PublicKey(Struct, frozen=True):
    algorithm: bytes  # As a signature's a= names it.
    public: RSAPublicKey | Ed25519PublicKey
    is_acceptable: bool  # Neither too weak nor too costly.
    allows_subdomains: bool
    is_testing: bool

    def has_signed(self, text: bytes, signature: bytes) -> bool:
        try:
            if isinstance(self.public, RSAPublicKey):
                # Some signers leave out leading zeros, which OpenSSL insists on.
                padded = signature.rjust((self.public.key_size + 7) // 8, b"\0")
                self.public.verify(padded, text, _PADDING, _SHA256)
            else:
                self.public.verify(signature, sha256(text).digest())  # RFC 8463 section 3.
        except InvalidSignature:
            return False
        return True


def read_tags(text: bytes) -> dict[bytes, bytes]:
    """A tag list (section 3.2), without white space. Empty if it is malformed."""
    tags = {}
    for tag in text.translate(None, b" \t\r\n").removesuffix(b";").split(b";"):
        name, equals, value = tag.partition(b"=")
        if not (equals and name[:1].isalpha()) or name in tags:
            return {}
        tags[name] = value
    return tags


def listed(value: bytes) -> list[bytes]:
    """The items of a tag that holds a list."""
    return value.lower().split(b":")


def read_key(record: str) -> PublicKey | None:
    """None if it is malformed, revoked, or not meant for mail and SHA-256."""
    return _key_in(record) if len(record) <= MAX_RECORD_LENGTH and record.isascii() else None


@lru_cache(CACHED_KEYS)
def _key_in(record: str) -> PublicKey | None:
    tags = read_tags(record.encode())
    kind, flags = tags.get(b"k", b"rsa"), listed(tags.get(b"t", b""))
    if (
        tags.get(b"v", b"DKIM1") != b"DKIM1"
        or {b"*", b"email"}.isdisjoint(listed(tags.get(b"s", b"*")))
        or b"sha256" not in listed(tags.get(b"h", b"sha256"))
    ):
        return None
    try:
        data = b64decode(tags.get(b"p", b""))
        public = Ed25519PublicKey.from_public_bytes(data) if kind == b"ed25519" else load_der_public_key(data)
    except (ValueError, UnsupportedAlgorithm):
        return None
    if kind == b"rsa" and isinstance(public, RSAPublicKey):
        exponent_bits = public.public_numbers().e.bit_length()
        is_acceptable = (
            MIN_RSA_BITS <= public.key_size <= MAX_RSA_BITS and 1 < exponent_bits <= MAX_EXPONENT_BITS
        )
    elif kind == b"ed25519" and isinstance(public, Ed25519PublicKey):
        is_acceptable = True
    else:
        return None
    return PublicKey(kind + b"-sha256", public, is_acceptable, b"s" not in flags, b"y" in flags)
