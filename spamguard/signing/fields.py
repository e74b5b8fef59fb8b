"""Making keys, their DNS records, and the fields of DKIM (RFC 6376, RFC 8463) and ARC (RFC 8617)."""

import textwrap
import time
from base64 import b64decode, b64encode
from collections.abc import Sequence
from functools import lru_cache
from hashlib import sha256
from typing import cast

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat

from spamguard.checks.authentication.arc import ARC_FIELDS, MAX_SETS, sealed_fields
from spamguard.checks.authentication.canonical import CanonicalBody, Field, Header, canonical_fields
from spamguard.checks.authentication.keys import MAX_RSA_BITS, MIN_RSA_BITS
from spamguard.checks.authentication.results import Results
from spamguard.errors import UserError
from spamguard.signing.keys import ED25519, RSA, Key

RSA_BITS = 2048  # RFC 8301 section 3.2.
CACHED_KEYS = 1024
LINE_CHARACTERS = 76
MAX_FIELDS_OF_A_NAME = 4  # There should be one. The sender must not choose how long our field gets.

# RFC 6376 section 5.4.1, what tells how the body is read, and what RFC 8058 needs for unsubscribing.
_SIGNED = (
    b"from sender reply-to to cc subject date message-id in-reply-to references mime-version content-type "
    b"content-transfer-encoding content-disposition list-id list-post list-unsubscribe list-unsubscribe-post"
).split()

_PrivateKey = rsa.RSAPrivateKey | Ed25519PrivateKey
NewField = tuple[str, str]  # The name and the value, folded with bare LF.


def generate(algorithm: str) -> bytes:
    return _packed(
        rsa.generate_private_key(65537, RSA_BITS) if algorithm == RSA else Ed25519PrivateKey.generate()
    )


def from_file(content: bytes) -> tuple[str, bytes]:
    """The algorithm and the key, from PEM or from the bare base64 in which Rspamd keeps an Ed25519 key."""
    try:
        if b"-----BEGIN" in content:
            private = serialization.load_pem_private_key(content, None)
        elif len(bare := b64decode(content.strip(), validate=True)) in (32, 64):
            private = Ed25519PrivateKey.from_private_bytes(bare[:32])  # The public half may follow.
        else:
            raise ValueError
    except (ValueError, TypeError, UnsupportedAlgorithm) as error:
        raise UserError("That is no private key: give one in PEM, without a passphrase") from error
    if isinstance(private, Ed25519PrivateKey):
        return ED25519, _packed(private)
    if isinstance(private, rsa.RSAPrivateKey) and MIN_RSA_BITS <= private.key_size <= MAX_RSA_BITS:
        return RSA, _packed(private)
    raise UserError(f"DKIM takes only Ed25519 keys, and RSA keys of {MIN_RSA_BITS} to {MAX_RSA_BITS} bits")


def record(key: Key) -> str:
    form = (
        (Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        if key.algorithm == RSA
        else (Encoding.Raw, PublicFormat.Raw)
    )
    public = _loaded(key.private).public_key().public_bytes(*form)
    return f"v=DKIM1; k={key.algorithm}; p={b64encode(public).decode()}"


def signatures(keys: Sequence[Key], header: Header, body: CanonicalBody) -> list[NewField]:
    """Each name is signed once more than it occurs, so that no second From can be added (section 8.15).

    Names that do not occur are left out, since the next server may add a Date or a Message-ID.
    """
    names = _names_in(header, _SIGNED, extra=1)
    return [_over_message("DKIM-Signature", "v=1", key, names, header, body) for key in keys]


def seal(keys: Sequence[Key], results: str, header: Header, body: CanonicalBody) -> list[NewField]:
    """An ARC set that passes our `results` on. Nothing without them, or on a chain that did not hold."""
    earlier, chain = sealed_fields(header), Results.from_header(results).arc
    number = len(earlier) // len(ARC_FIELDS) + 1
    is_valid = chain.result == "pass" if chain else not any(map(header.named, ARC_FIELDS))
    if not (results and is_valid and header.named(b"from")) or number > MAX_SETS:
        return []
    (key,), instance = keys, f"i={number}"
    seen = ("ARC-Authentication-Results", f"{instance}; " + results.replace("; ", ";\n\t"))
    names = _names_in(header, [*_SIGNED, b"dkim-signature"], extra=0)
    signature = _over_message("ARC-Message-Signature", instance, key, names, header, body)
    covered = [*earlier, _as_read(seen), _as_read(signature)]  # Section 5.1.1.
    validity = "cv=pass;" if earlier else "cv=none;"
    return [_signed("ARC-Seal", instance, key, validity, covered), signature, seen]


def _names_in(header: Header, names: Sequence[bytes], extra: int) -> list[bytes]:
    counts = ((name, min(len(header.named(name)), MAX_FIELDS_OF_A_NAME)) for name in names)
    return [name for name, count in counts if count for _ in range(count + extra)]


def _over_message(
    name: str, first_tag: str, key: Key, names: list[bytes], header: Header, body: CanonicalBody
) -> NewField:
    listed = _folded(f"h={b': '.join(names).decode()};").replace(" ", "")
    body_hash = b64encode(body.digest(is_relaxed=True).value).decode()
    tags = f"c=relaxed/relaxed;\n\t{listed}\n\tbh={body_hash};"
    return _signed(name, first_tag, key, tags, header.selected(names))


def _signed(name: str, first_tag: str, key: Key, tags: str, covered: list[Field]) -> NewField:
    """RFC 6376 section 3.7: the last field that it covers is itself, with an empty b=."""
    value = f"{first_tag}; a={key.algorithm}-sha256; d={key.domain};\n\t"
    value += f"s={key.selector}; t={int(time.time())}; {tags}\n\tb="
    text = canonical_fields([*covered, _as_read((name, value))], is_relaxed=True)
    private = _loaded(key.private)
    if isinstance(private, Ed25519PrivateKey):
        signature = private.sign(sha256(text).digest())  # RFC 8463 section 3.
    else:
        signature = private.sign(text, padding.PKCS1v15(), hashes.SHA256())
    return name, value + _folded(b64encode(signature).decode())


def _as_read(field: NewField) -> Field:
    return field[0].encode(), f" {field[1]}\n".replace("\n", "\r\n").encode()


def _folded(text: str) -> str:
    return "\n\t".join(textwrap.wrap(text, LINE_CHARACTERS - len("\tb="), break_on_hyphens=False))


def _packed(private: _PrivateKey) -> bytes:
    return private.private_bytes(Encoding.DER, PrivateFormat.PKCS8, serialization.NoEncryption())


@lru_cache(CACHED_KEYS)
def _loaded(private: bytes) -> _PrivateKey:
    # It was validated before it was stored. To do so again would hold up a worker's mail for each key.
    return cast(
        _PrivateKey, serialization.load_der_private_key(private, None, unsafe_skip_rsa_key_validation=True)
    )
