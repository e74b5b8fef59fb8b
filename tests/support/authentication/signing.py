"""Keys made on the spot, and mail signed and sealed with them by dkimpy."""

import subprocess
from base64 import b64encode
from functools import cache

import dkim
from nacl.signing import SigningKey

from tests.programs import require

MESSAGE = (
    b"From: Ann <ann@example.com>\r\nTo: bob@site.example\r\nSubject: The  figures\r\n\tfor May\r\n"
    b"\r\nHello  Bob, \r\n\r\nhere they are.\r\n\r\n"
)


@cache
def key_pair(kind="rsa", bits=2048):
    """The private key, and the TXT record of the public one."""
    if kind == "ed25519":
        key = SigningKey.generate()
        return b64encode(bytes(key)), f"v=DKIM1; k=ed25519; p={b64encode(bytes(key.verify_key)).decode()}"
    private = _openssl("genrsa", str(bits))
    public = _openssl("rsa", "-pubout", "-outform", "DER", given=private)
    return private, f"v=DKIM1; p={b64encode(public).decode()}"


def signed(raw=MESSAGE, domain="example.com", selector="rsa", algorithm="rsa-sha256", bits=2048, **options):
    private, _ = key_pair(algorithm.partition("-")[0], bits)
    options["signature_algorithm"] = algorithm.encode()
    return dkim.sign(raw, selector.encode(), domain.encode(), private, **options) + raw


def signed_with(**tags):
    """With tags that dkimpy would not write."""
    signer = dkim.DKIM(MESSAGE)
    write = signer.gen_header

    def with_tags(fields, *others, **options):
        *start, last = ((name, value) for name, value in fields if name.decode() not in tags)
        added = [(name.encode(), str(value).encode()) for name, value in tags.items()]
        return write([*start, *added, last], *others, **options)

    signer.gen_header = with_tags
    return signer.sign(b"rsa", b"example.com", key_pair("rsa", 2048)[0]) + MESSAGE


def sealed(raw, domain, seen):
    """As a forwarder passes it on, having found `seen`."""
    raw = f"Authentication-Results: {domain}; {seen}\r\n".encode() + raw
    fields = dkim.arc_sign(raw, b"rsa", domain.encode(), key_pair("rsa", 2048)[0], domain.encode())
    assert len(fields) == 3
    return b"".join(fields) + raw


def _openssl(*arguments, given=b""):
    return subprocess.run(
        [require("openssl"), *arguments], input=given, capture_output=True, check=True
    ).stdout
