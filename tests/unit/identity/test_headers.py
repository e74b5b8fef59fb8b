"""Finding the client in Received fields, and the name that an Authentication-Results field claims."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.checks.authentication.results import reported_by
from spamguard.envelope import Envelope, Via
from spamguard.message.edit import claims
from spamguard.pipeline.client import at_border, with_direction
from tests.support.identity.site import SHOP, STRANGER, US, message, received

TRUSTED = ("127.0.0.0/8", "203.0.113.0/24")
LMTP = "Received: from mx.example.com\n\tby imap.example.com with LMTP id a\n"


@pytest.mark.parametrize(
    ("top", "address"),
    [
        (received(STRANGER) + received(SHOP), STRANGER),
        (LMTP + received("127.0.0.1") + received("203.0.113.5") + received(SHOP), SHOP),
        (received("10.0.0.1") + received(SHOP), ""),
        (received("127.0.0.1"), ""),
        (received(STRANGER, "ESMTPSA"), ""),
        (received("127.0.0.1", "ESMTPA") + received(SHOP), ""),
        (received(STRANGER) + received(STRANGER, "ESMTPSA"), STRANGER),
        ("Received: by mx.example.com (Postfix, from userid 1000)\n" + received(SHOP), ""),
        (received("IPv6:2001:DB8::1"), "2001:db8::1"),
        (received("999.0.0.1") + received(SHOP), ""),
        (f"Received: from [{SHOP}] (unknown [{STRANGER}]) by mx with ESMTP\n", STRANGER),
        (f"Received: from [{STRANGER}] (helo=[{SHOP}]) by mx with esmtp (Exim)\n", STRANGER),
        (f"Received: from a.example ([{STRANGER}]:4321 helo=[{SHOP}]) by mx with esmtps\n", STRANGER),
        (f"Received: from a ([{STRANGER}] helo=b) by mx with esmtpsa (TLS1.3)\n", ""),
        (f"Received: from a (b@c.example [{STRANGER}] (may be forged)) by mx (8.17) with ESMTP\n", STRANGER),
        (f"Received: from =?utf-8?q?a_=28b_[{SHOP}]=29?= (c [{STRANGER}]) by mx with ESMTP\n", STRANGER),
        (f'Received: from a (b [{STRANGER}]) by mx with ESMTP for <"by x with ESMTPA"@a>\n', STRANGER),
    ],
)
def test_the_client_at_delivery(top, address):
    assert at_border(Envelope(), message(top=top), TRUSTED).public_client == address


@pytest.mark.parametrize(
    ("client", "top", "found"),
    [
        ("203.0.113.5", received(STRANGER) + received(SHOP), (STRANGER, STRANGER)),
        ("203.0.113.5", "X-Spam-Status: No\n" + received(STRANGER), (STRANGER, STRANGER)),
        ("203.0.113.5", received(STRANGER, "ESMTPSA"), (STRANGER, "")),
        ("203.0.113.5", "", ("203.0.113.5", "")),
        ("127.0.0.1", received(STRANGER) + "X-Spam-Status: No\n", (STRANGER, STRANGER)),
        ("127.0.0.1", "X-Spam-Status: No\n" + received(STRANGER), ("127.0.0.1", "")),  # Our own list's mail.
        (STRANGER, received(SHOP), (STRANGER, STRANGER)),
    ],
)
def test_the_client_at_the_milter(client, top, found):
    assert at_border(Envelope(client_address=client, via=Via.MILTER), message(top=top), TRUSTED)[:2] == found


def test_spf_needs_a_sender_that_our_own_server_recorded():
    path = "Return-Path: <a@shop.example>\n"
    *_, envelope = at_border(Envelope(), message(top=path + received(SHOP)), TRUSTED)
    assert (envelope.sender, envelope.client_address, envelope.helo) == (
        "a@shop.example",
        SHOP,
        "out.example",
    )
    assert not at_border(Envelope(), message(top=received(SHOP) + path), TRUSTED).spf_envelope.client_address


@pytest.mark.parametrize(
    ("via", "address"), [(Via.FRONT_SERVER, ""), (Via.STRANGER, SHOP), (Via.MILTER, SHOP)]
)
def test_only_a_front_server_can_say_that_the_client_logged_in(via, address):
    raw = message(top=received(SHOP, "ESMTPSA"))
    assert (
        at_border(with_direction(Envelope(client_address=SHOP, via=via), raw), raw, TRUSTED).public_client
        == address
    )


@pytest.mark.parametrize(
    "value",
    [
        f"{US};spf=pass",
        f"\r\n\t{US.upper()}. 1 ; none",
        f' "{US}"; none',
        f' "m\\{US[1:]}"; none',
        f" (a \\) (b; c)) {US}(d); none",
        f" {US}/1A2B; none",
        f" =?utf-8?q?{US}?=; none",
        f" ({'x' * 5000}) {US}; none",
        f" ({'x' * 1015}) {US}; none",
    ],
)
def test_every_spelling_of_our_name_is_a_claim(value):
    assert claims(value.encode(), [US])


@pytest.mark.parametrize(
    "value",
    [f" {US}.evil.example; none", f" a{US}; none", f" ({US}) b.example; none", f" spf=pass; {US}", ""],
)
def test_others_names_are_not(value):
    assert not claims(value.encode(), [US])


@given(
    st.lists(st.sampled_from([b"from ", b" by ", b"(", b")", b"[", b"]", b"::1", b"\\", b'"', b" ", b"\xff"]))
)
def test_nonsense_names_nobody(pieces):
    value = b"".join(pieces)
    assert not claims(value, [US])
    assert not at_border(Envelope(), b"Received: " + value, TRUSTED).public_client


@pytest.mark.parametrize("name", [f'"{US}"', f"{US}.", f"{US}/1", f"(a) {US}", f"=?utf-8?q?{US}?="])
def test_a_front_server_is_believed_only_under_its_plain_name(name):
    field = "Authentication-Results: {}; dmarc=pass header.from=shop.example\n"
    assert reported_by([US], message(top=field.format(US.upper()))).is_aligned_pass
    assert reported_by([US], message(top=field.format(name) + field.format(US))) is None


@pytest.mark.parametrize(
    ("comment", "protocol", "login"),
    [
        ("(Authenticated sender: ann)", "ESMTPSA", "ann"),
        ("(Authenticated sender: ann)", "ESMTPS", ""),
        ('(Client CN "(Authenticated sender: ann)", Issuer "x" (not verified))', "ESMTPSA", ""),
    ],
)
def test_the_login_is_read_only_where_postfix_writes_it(comment, protocol, login):
    raw = (
        f"Received: from pc (pc [{SHOP}])\r\n\t{comment}\r\n\tby mx.example.com with {protocol} id 1\r\n\r\n"
    )
    assert with_direction(Envelope(client_address=SHOP, via=Via.FRONT_SERVER), raw.encode()).login == login
