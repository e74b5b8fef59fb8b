"""The console on the network: safe set-ups only, TLS, proxies, hosts and slow clients."""

import socket
import ssl
from types import SimpleNamespace

import pytest

from spamguard.console import server
from spamguard.console.listener import ConsoleServer
from spamguard.errors import UserError
from spamguard.site import connect, load_settings
from tests.integration.history.conftest import small_spans  # noqa: F401
from tests.programs import LOOPBACK, PATIENCE, wait_until
from tests.programs.dovecot import make_certificate
from tests.support.console.site import running
from tests.support.history.samples import finished, record

URL = 'url = "https://spam.example.com"'


def check(home, lines):
    home.settings.write_text(f"[console]\n{lines}\n")
    ConsoleServer.check(load_settings(home, None))


@pytest.mark.parametrize(
    ("lines", "advice"),
    [
        ('listen = "0.0.0.0:8080"', "in the clear"),
        (f'listen = "0.0.0.0:8080"\n{URL}', "in the clear"),
        ('url = "http://spam.example.com"', "use https://"),
        ('url = "https://example.com/spam"', "with no path"),
        ('imap_server = "imaps://mail.example.com"', "HOST:PORT"),
        ('tls_certificate = "/nonexistent.pem"', "readable, unencrypted PEM"),
        ('imap_ca = "/nonexistent.pem"', "readable, unencrypted PEM"),
        ('proxies = ["nginx"]', "nginx"),
    ],
)
def test_an_unsafe_or_broken_set_up_is_refused(home, lines, advice):
    with pytest.raises(UserError, match=advice):
        check(home, lines)


def test_only_our_own_hosts_are_served(console, home):
    check(home, f'listen = "0.0.0.0:8080"\n{URL}\nproxies = ["192.0.2.0/24"]')
    expected = {
        "Spam.example.com:443": 200,
        "localhost:1": 200,
        "[::1]": 200,
        "x.example": 421,
        "[": 421,
        "": 421,
    }
    client = console.client()
    assert {host: client.get("/login", headers={"Host": host}).status_code for host in expected} == expected


@pytest.mark.parametrize("header", [{"Host": "spam.example.com"}, {"X-Forwarded-For": "192.0.2.1"}])
def test_cookies_are_secure_behind_a_proxy(console, home, header):
    check(home, URL)
    cookie = console.client().get("/login", headers=header).headers["set-cookie"]
    assert cookie.startswith("__Host-") and "; Secure" in cookie


def test_without_tls_another_machine_must_be_a_named_proxy(console, home, monkeypatch):
    monkeypatch.setattr("spamguard.console.app.peer_of", lambda request: "192.0.2.1")
    assert console.client().get("/login").status_code == 403
    check(home, 'proxies = ["192.0.2.1"]')
    assert console.client().get("/login").status_code == 200


def test_https_takes_up_a_renewed_certificate_and_outlives_a_broken_one(home, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    make_certificate(certificate, key)
    check(home, f'tls_certificate = "{certificate}"\ntls_key = "{key}"')
    with running(home) as console:
        url = console.url + "/login"
        assert (
            console.client(verify=ssl.create_default_context(cafile=certificate)).get(url).status_code == 200
        )
        make_certificate(certificate, key)
        client = console.client(verify=ssl.create_default_context(cafile=certificate))
        assert "; Secure" in client.get(url).headers["set-cookie"]
        key.write_text("half written")
        assert client.get(url).status_code == 200


@pytest.mark.usefixtures("small_spans")
def test_it_indexes_the_history_unasked(home):
    record(home, *[finished()] * 8)
    with running(home), connect(home) as connection:
        wait_until(lambda: connection.execute("SELECT start_id FROM history_tallies").fetchall())


def is_cut_off(client):
    try:
        return client.recv(1) == b""
    except ConnectionResetError:
        return True


@pytest.mark.parametrize(
    ("limit", "sent"),
    [
        ("HEAD_SECONDS", b""),
        ("HEAD_SECONDS", b"GET /login HTTP/1.1\r\nHost: "),
        (
            "EXCHANGE_SECONDS",
            b"POST /login HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n"
            b"Content-Type: application/x-www-form-urlencoded\r\n\r\na=",
        ),
    ],
)
def test_a_client_that_stalls_is_cut_off(console, monkeypatch, caplog, limit, sent):
    with monkeypatch.context() as patch, socket.socket() as client:
        patch.setattr(server, limit, 0.1)
        client.settimeout(PATIENCE)
        client.connect((LOOPBACK, console.port))
        client.sendall(sent)
        assert is_cut_off(client)
    assert console.client().get("/login").status_code == 200
    assert not caplog.messages


def test_connections_are_bounded(console, monkeypatch):
    monkeypatch.setattr(server, "MAX_CONNECTIONS", 1)
    address = LOOPBACK, console.port
    with (
        socket.create_connection(address, PATIENCE) as first,
        socket.create_connection(address, PATIENCE) as second,
    ):
        assert is_cut_off(second)
        first.sendall(b"GET /login HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert first.recv(12) == b"HTTP/1.1 200"


def test_one_client_cannot_take_all_connections(console, monkeypatch):
    monkeypatch.setattr(server, "MAX_CONNECTIONS_OF_CLIENT", 1)
    monkeypatch.setattr(server, "Address", lambda *_: SimpleNamespace(is_loopback=False))
    address = LOOPBACK, console.port
    with (
        socket.create_connection(address, PATIENCE),
        socket.create_connection(address, PATIENCE) as second,
        socket.create_connection(address, PATIENCE, ("127.0.0.2", 0)) as another_client,
    ):
        assert is_cut_off(second)
        another_client.sendall(b"GET /login HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert another_client.recv(12) == b"HTTP/1.1 200"
