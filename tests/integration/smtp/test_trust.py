"""Relay control, who may speak for another client, TLS, and set-ups that must not run."""

import socket
import ssl
import struct

import pytest

from spamguard.errors import UserError
from spamguard.servers.smtp import RelayServer
from spamguard.settings import Settings
from spamguard.settings.address import Address
from spamguard.settings.servers import RelaySettings

DOMAINS = ["Example.com", "例子.中国", "faß.example"]
PROXY_V1 = b"PROXY TCP4 192.0.2.7 192.0.2.1 4000 25\r\n"
V2_ADDRESSES = socket.inet_aton("192.0.2.7") + socket.inet_aton("192.0.2.1") + struct.pack("!HH", 4000, 25)
PROXY_V2 = b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c" + V2_ADDRESSES


def test_only_our_domains_are_relayed(start, hop):
    smtp = start(accept_domains=DOMAINS).client()
    smtp.say("MAIL FROM:<>", 250)
    for address in (
        "bob@far.example",
        "bob@sub.example.com",
        "bob@example.com.far.example",
        "bob@fass.example",
        "bob@\N{FULLWIDTH LATIN SMALL LETTER E}xample.com",
        "bob@[127.0.0.1]",
        "bob",
        "bob%far.example@example.com",
        "far.example!bob@example.com",
        '"bob@far.example"@example.com',
        '"bob\\@far.example"@example.com',
        '"bob@far.example"',
        '"bob@example.com"',
        "@example.com:bob@far.example",
    ):
        smtp.say(f"RCPT TO:<{address}>", 554)
    smtp.say("RCPT TO:<bob@far.example@example.com>", 501)
    ours = ["<Bob@EXAMPLE.com>", "<Postmaster>", "<a@例子.中国>", "<a@xn--fsqu00a.xn--fiqs8s>"]
    for path in [*ours, "<@far.example:cy@example.com>"]:
        smtp.say(f"RCPT TO:{path}", 250)
    smtp.data()
    assert hop.mail[0].recipients == [*ours, "<cy@example.com>"]


@pytest.mark.parametrize("listed", ["faß.example", "XN--FA-HIA.example"])
def test_either_spelling_of_a_domain_stands_for_both(start, listed):
    smtp = start(accept_domains=[listed]).client()
    smtp.say("MAIL FROM:<>", 250)
    for domain, code in (("faß", 250), ("xn--fa-hia", 250), ("fass", 554)):
        smtp.say(f"RCPT TO:<bob@{domain}.example>", code)


def test_a_stranger_may_not_send_xforward(start):
    smtp = start(trusted_networks=["192.0.2.0/24"]).client()
    assert "XFORWARD" not in smtp.offers
    smtp.say("XFORWARD ADDR=192.0.2.7", 550)


@pytest.mark.parametrize("attributes", ["", "ADDR", "ADDR=far", "LOGIN=bob", "HELO=" + "x" * 256], ids=len)
def test_a_bad_xforward_is_refused(smtp, attributes):
    smtp.say(f"XFORWARD {attributes}", 501)


@pytest.mark.parametrize("header", [PROXY_V1, PROXY_V2])
def test_a_proxy_names_the_client_but_lends_it_no_trust(start, hop, header):
    relay = start(proxy_protocol=True, accept_domains=DOMAINS)
    smtp = relay.connect()
    smtp.write(header)
    smtp.hello().say("XFORWARD ADDR=127.0.0.1", 550)
    smtp.send()
    assert relay.scanned[0][0].client_address == "192.0.2.7"
    assert b"([192.0.2.7])" in hop.mail[0].text


def test_a_proxy_that_names_nobody(start):
    smtp = start(proxy_protocol=True, accept_domains=DOMAINS).connect()
    smtp.write(b"PROXY UNKNOWN\r\n")
    smtp.hello().say("XFORWARD ADDR=127.0.0.1", 550)


def test_the_proxy_header_is_required_and_only_from_the_trusted(start, smtp):
    smtp.say(PROXY_V1.decode().strip(), 500)
    headless = start(proxy_protocol=True).connect()
    headless.write(b"EHLO client.example\r\n")
    assert headless.is_closed()
    start(proxy_protocol=True, trusted_networks=[]).connect().hear(421)


def test_starttls_forgets_what_came_in_the_clear(start, hop, certificate):
    smtp = start(tls_certificate=certificate).client()
    assert "STARTTLS" in smtp.offers
    smtp.envelope("early")
    smtp.say("STARTTLS\r\nEHLO injected.example", 220)
    smtp.start_tls(ssl.create_default_context(cafile=certificate))
    smtp.say("DATA", 503)
    smtp.say("MAIL FROM:<>", 503)
    assert "STARTTLS" not in smtp.say("EHLO client.example", 250)
    smtp.send("bob", text=b"x" * 1_000_000 + b"\r\n")
    smtp.say("QUIT", 221)
    assert hop.mail[0].users == ["bob"]
    assert b"with ESMTPS id" in hop.mail[0].text


def test_a_failed_handshake_ends_the_session(start, certificate):
    smtp = start(tls_certificate=certificate).client()
    smtp.say("STARTTLS", 220)
    smtp.write(b"MAIL FROM:<>\r\n")
    assert b"250" not in smtp.file.read()


@pytest.mark.parametrize(
    ("mode", "host", "known", "offered", "code"),
    [
        ("encrypt", "127.0.0.1", False, True, 250),
        ("encrypt", "127.0.0.1", False, False, 451),
        ("verify", "localhost", True, True, 250),
        ("verify", "localhost", False, True, 451),
        ("verify", "127.0.0.1", True, True, 451),
    ],
)
def test_tls_to_the_next_hop(start, hop, certificate, mode, host, known, offered, code):
    hop.tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    hop.tls.load_cert_chain(certificate)
    hop.extensions += ["STARTTLS"] * offered
    authority = certificate if known else None
    smtp = start(next_hop=f"{host}:{hop.port}", next_hop_tls=mode, next_hop_ca=authority).client()
    smtp.say("MAIL FROM:<>", code)
    assert ("MAIL FROM:<>" in hop.commands) == (code == 250)
    assert ("STARTTLS" in hop.commands) == offered


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"next_hop": None}, "--next-hop"),
        ({"listen": "0.0.0.0:25"}, "accept_domains"),
        ({"proxy_protocol": True}, "accept_domains"),
        ({"next_hop": "localhost:25"}, "itself"),
        ({"listen": "[::]:26", "accept_domains": DOMAINS}, "itself"),
        ({"tls_certificate": "missing.pem"}, "missing.pem"),
        ({"tls_certificate": __file__}, "PEM"),
        ({"next_hop_tls": "verify", "next_hop_ca": "missing.pem"}, "missing.pem"),
    ],
)
def test_a_bad_set_up_is_refused(settings, advice):
    relay = RelaySettings(**{"listen": "127.0.0.1:25", "next_hop": "127.0.0.1:26"} | settings)
    with pytest.raises(UserError, match=advice):
        RelayServer.check(Settings(relay=relay))


@pytest.mark.parametrize(
    ("text", "loopback"), [("[::1]:25", True), ("localhost:1", True), ("mx.example:25", False)]
)
def test_addresses(text, loopback):
    assert (str(Address.parse(text)), Address.parse(text).is_loopback) == (text, loopback)


@pytest.mark.parametrize(
    "text", ["25", ":25", "::1:25", "mx.example", "mx.example:0", "mx.example:65536", "mx..example:25"]
)
def test_what_is_no_address(text):
    with pytest.raises(ValueError, match="HOST:PORT"):
        Address.parse(text)
