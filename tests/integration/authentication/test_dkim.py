import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.checks.authentication.dkim import MAX_INLINE_BYTES, MAX_SIGNATURES
from spamguard.checks.authentication.results import MethodResult
from tests.support.authentication.signing import MESSAGE, signed, signed_with

RELAXED = (b"relaxed", b"relaxed")


def results_of(results):
    return [signature.result for signature in results.dkim]


@pytest.mark.parametrize("key", [{}, {"selector": "ed", "algorithm": "ed25519-sha256"}])
@pytest.mark.parametrize("form", [(b"simple", b"simple"), (b"relaxed", b"simple"), RELAXED])
def test_a_signature_holds_until_the_message_is_changed(check, key, form):
    raw = signed(canonicalize=form, **key)
    assert (
        check(raw).dkim == check(raw.replace(b"\r\n", b"\n")).dkim == (MethodResult("pass", "example.com"),)
    )
    for changed in (raw + b"P.S.\r\n", raw.replace(b"for May", b"for June"), b"From: a@b.example\r\n" + raw):
        assert results_of(check(changed)) == ["fail"]


@pytest.mark.parametrize(
    ("options", "result"),
    [
        ({"algorithm": "rsa-sha1"}, "policy"),
        ({"selector": "short", "bits": 512}, "policy"),
        *(
            ({"selector": name}, "permerror")
            for name in ("absent", "revoked", "garbled", "sha1", "web", "ed")
        ),
        ({"selector": "exact"}, "pass"),
        ({"selector": "exact", "identity": b"@mail.example.com"}, "permerror"),
    ],
)
def test_keys_and_algorithms(check, options, result):
    assert results_of(check(signed(**options))) == [result]


@pytest.mark.parametrize(("methods", "result"), [("http/well-known:dns/txt", "pass"), ("http", "permerror")])
def test_unknown_ways_to_fetch_the_key_are_ignored(check, methods, result):
    assert results_of(check(signed_with(q=methods))) == [result]


@pytest.mark.parametrize(("seconds_left", "result"), [(3600, "pass"), (-3600, "permerror")])
def test_a_signature_expires(check, seconds_left, result):
    assert results_of(check(signed_with(t=1, x=int(time.time()) + seconds_left))) == [result]


def test_a_length_passes_only_if_it_leaves_nothing_out(check):
    raw = signed(length=True)
    assert results_of(check(raw)) == ["pass"]
    assert results_of(check(raw + b"Pay here.\r\n")) == ["policy"]


def test_other_signatures_do_not_crowd_out_the_authors(check):
    raw = signed()
    for _ in range(MAX_SIGNATURES):
        raw = signed(raw, "list.example")
    results = check(raw)
    assert results_of(results) == ["pass"] * MAX_SIGNATURES and results.is_aligned_pass


def test_a_large_body_with_a_run_of_spaces(check):
    raw = signed(canonicalize=RELAXED).replace(b"Hello ", b"Hello" + b" " * 20 * MAX_INLINE_BYTES)
    assert results_of(check(raw)) == ["pass"]


def test_a_message_held_in_part_has_not_failed(check):
    results = check(signed()[:-10], is_whole=False)
    assert results_of(results) == ["neutral"]
    assert not results.has_failed and not results.is_aligned_pass


@given(st.integers(0, 700), st.integers(0, 12), st.binary(max_size=3) | st.sampled_from([b";l=;", b";i=;"]))
def test_damage_never_raises_and_never_lets_other_text_pass(check, start, length, junk):
    raw = signed(MESSAGE)
    damaged = raw[:start] + junk + raw[start + length :]
    assert "pass" not in results_of(check(damaged + b"P.S.\r\n", client=""))
