"""Users' passwords, checked by a real Dovecot."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from spamguard.console.passwords import MAX_IMAP_CHECKS
from tests.integration.console.test_logins import attempt, who
from tests.programs import LOOPBACK, PATIENCE, dovecot, free_port, wait_until
from tests.programs.dovecot import PASSWORD, USER
from tests.support.console.site import text


@pytest.fixture(scope="module")
def server():
    trusting = f"login_trusted_networks = {LOOPBACK}"
    with dovecot.running(settings=trusting, logins=["bob", "cy", "dan+x@example.com"]) as server:
        yield server


@pytest.fixture
def client(console, server, home):
    home.settings.write_text(
        f'[aliases]\ncy = "cyril@example.com"\n"info@example.com" = "{USER}"\n'
        f'[console]\nimap_server = "{LOOPBACK}:{server.port}"\nimap_ca = "{server.certificate}"\n'
        f'login_domain = "Example.com"\nproxies = ["{LOOPBACK}"]\n'
    )
    return console.client()


@pytest.mark.parametrize(
    ("name", "user"),
    [(USER, USER), (" Ann+shop@EXAMPLE.com", USER), ("bob", "bob@example.com"), ("cy", "cyril@example.com")],
)
def test_a_mail_password_logs_its_user_in(client, name, user):
    assert attempt(client, PASSWORD, name).status_code == 303
    assert who(client) == user


@pytest.mark.parametrize(
    ("name", "password"),
    [
        (USER, "wrong"),
        (USER, ""),
        (USER, f"{PASSWORD}\0"),
        ("info@example.com", PASSWORD),  # An alias is no login.
        ("dan+x@example.com", PASSWORD),  # An account of its own, which must not become dan@example.com.
        ('ann"+x@example.com', PASSWORD),
        (f"{USER}*bob", PASSWORD),
        (f"{USER}\r\nA LOGOUT", PASSWORD),
        ("postmaster", PASSWORD),
        ("", PASSWORD),
    ],
)
def test_nothing_else_does(client, name, password):
    assert text(attempt(client, password, name), ".notice") == "The name or the password is wrong."
    assert who(client) == ""


def test_dovecot_learns_the_address_of_the_browser(client, server):
    attempt(client, PASSWORD, USER, address="192.0.2.77")
    wait_until(lambda: "rip=192.0.2.77" in server.log.read_text())


@pytest.mark.parametrize("fault", ["CERTIFICATE_VERIFY_FAILED", "refused"])
def test_no_password_goes_to_a_server_that_is_untrusted_or_away(client, server, home, caplog, fault):
    port = free_port() if fault == "refused" else server.port
    home.settings.write_text(f'[console]\nimap_server = "{LOOPBACK}:{port}"\n')
    answer = attempt(client, PASSWORD, USER)
    assert (answer.status_code, "cannot check your password" in text(answer)) == (503, True)
    assert fault in caplog.text
    assert PASSWORD not in caplog.text + answer.text


def test_a_silent_server_holds_up_only_a_few_logins_and_not_the_postmasters(console, home, caplog):
    with socket.create_server((LOOPBACK, 0)) as silent, ThreadPoolExecutor(MAX_IMAP_CHECKS) as pool:
        silent.settimeout(PATIENCE)
        home.settings.write_text(f'[console]\nimap_server = "{LOOPBACK}:{silent.getsockname()[1]}"\n')
        waiting = [pool.submit(attempt, console.client(), PASSWORD, USER) for _ in range(MAX_IMAP_CHECKS)]
        checks = [silent.accept()[0] for _ in waiting]
        statuses = [attempt(console.client(), PASSWORD, name).status_code for name in (USER, "postmaster")]
        for check in checks:
            check.close()
    assert (statuses, "earlier logins still wait" in caplog.text) == ([503, 403], True)
