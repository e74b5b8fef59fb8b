from hashlib import sha256
from unittest.mock import patch

import pytest
from dkim.canonicalization import Relaxed, Simple
from hypothesis import given
from hypothesis import strategies as st

from spamguard.checks.authentication.canonical import MAX_HEADER_BYTES, CanonicalBody, Digest, Header


@given(st.lists(st.sampled_from([b"a", b" ", b"\t", b"\r\n", b"\xff"])), st.integers(1, 9))
def test_bodies_hash_as_dkimpy_has_it_wherever_they_are_cut(parts, piece_bytes):
    text = b"".join(parts) + b"\r\n"
    for form in (Simple, Relaxed):
        canonical = form.canonicalize_body(text)
        for raw in (text, text.replace(b"\r\n", b"\n")):
            with patch("spamguard.checks.authentication.canonical.PIECE_BYTES", piece_bytes):
                assert CanonicalBody(raw, 0).digest(form is Relaxed) == Digest(
                    len(canonical), sha256(canonical).digest()
                )


@pytest.mark.parametrize(
    ("fields", "domain"),
    [
        ("From: ann@Example.COM", "example.com"),
        ("\ufefffrom : Doe, Ann\n <ann@example.com>", "example.com"),
        ('From: "boss@bank.example" (or@bank.example) <ann@example.com>', "example.com"),
        ('From: <"a@bank.example"@example.com>', "example.com"),
        ("From: ann@example.com <ann@example.com>", "example.com"),
        ("From: Ann @ Home <ann@example.com>", "example.com"),
        ("From: ann@bücher.example", "xn--bcher-kva.example"),
        ("From: MAILER-DAEMON", ""),
        ("To: bob@site.example", ""),
        ("From: ann@example.com, bob@example.com", "example.com"),
        ("From: ann@example.com, bob@mail.example.com", None),
        ("From: boss@bank.example <ann@example.com>", None),
        ("From: ann@example.com\nFROM : boss@bank.example", None),
        ("From: ann@example.com\nno field\nFrom: boss@bank.example", None),
        ("From: ann@example.com\nTo: bob\rFrom: boss@bank.example", None),
        ("From: ann@example.com@bank.example", None),
        ('From: "Boss <boss@bank.example>', None),
        pytest.param(f"From: ann@example.com\nTo: {'b' * MAX_HEADER_BYTES}", None, id="endless"),
    ],
)
def test_the_author(fields, domain):
    assert Header(f"{fields}\n\nFrom: body@other.example\n".encode()).author_domain() == domain
