"""The postmaster's password, sessions and the limits on guessing, over HTTP and on both engines."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from spamguard import logins
from spamguard.console import passwords
from spamguard.site import connect
from tests.programs import LOOPBACK, spamguard
from tests.support.console.site import POSTMASTER, running, text

PASSWORD = "correct hörse battery"
ANN = "ann@example.com"


@pytest.fixture
def site(any_home, monkeypatch):
    """Behind a proxy, so that a test can be any client. Its hash is a cheap one."""
    with any_home.settings.open("a") as settings:
        settings.write(f'[console]\nproxies = ["{LOOPBACK}"]\n')
    cheap = passwords.PasswordHasher(time_cost=1, memory_cost=8, parallelism=1)
    with connect(any_home) as connection:
        logins.set_password_hash(connection, cheap.hash(PASSWORD))
    monkeypatch.setattr(passwords, "MAX_FOR_ACCOUNT", 3)
    monkeypatch.setattr(passwords, "MAX_FROM_CLIENT", 5)
    with running(any_home) as console:
        yield console


def attempt(client, password=PASSWORD, name="postmaster", address="192.0.2.1", **fields):
    client.headers["X-Forwarded-For"] = address
    client.follow_redirects = False
    return client.submit("/login", name=name, password=password, **fields)


def who(client):
    return text(client.get("/nowhere"), ".who")


def let_expire(home, table):
    with connect(home) as connection:
        connection.execute(f"UPDATE {table} SET expires_at = expires_at - 86400")


def test_there_is_no_default_password(console):
    client = console.client()
    assert "spamguard console password" in text(client.get("/"))
    assert [attempt(client, guess).status_code for guess in ("", "postmaster")] == [403, 403]


def test_the_command_sets_the_password_and_ends_sessions(console, home):
    earlier, ann = console.client(POSTMASTER), console.client(ANN)
    decomposed = PASSWORD.replace("ö", "o\u0308")
    spamguard.run("console", "password", stdin=f"\ufeff{decomposed}\r\n\r\n".encode())
    assert attempt(client := console.client(), name=" PostMaster ").status_code == 303
    assert (who(client), who(earlier), who(ann)) == ("Postmaster", "", ANN)
    with connect(home) as connection:
        assert logins.password_hash(connection).startswith("$argon2id$")
    spamguard.run("console", "logout", "--user", "Ann@example.com")
    assert (who(client), who(ann)) == ("Postmaster", "")


@pytest.mark.parametrize(
    "typed", [b"short\n", b"a long first line\nand another\n", b"\xff" * 20, b"x" * 5000]
)
def test_an_unfit_password_is_refused_in_one_line(typed):
    result = spamguard.run("console", "password", stdin=typed, check=False)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "one line of 12 to 1,024 characters" in result.stderr


def test_a_session_is_new_serves_on_every_node_and_ends_at_logout(site):
    client = site.client()
    client.get("/login")
    before = client.cookies["spamguard-session"]
    cookies = attempt(client).headers.get_list("set-cookie")
    assert all("HttpOnly" in cookie and "SameSite=lax" in cookie for cookie in cookies)
    session = client.cookies["spamguard-session"]
    assert session != before
    with running(site.home) as other_node:
        copy = other_node.client(cookies={"spamguard-session": session})
        assert who(copy) == "Postmaster"
        client.submit("/logout")
        assert who(copy) == ""
    assert "You are logged out." in text(client.get("/login"))


def test_a_session_expires_and_no_other_token_is_one(site):
    attempt(client := site.client())
    assert who(site.client(cookies={"spamguard-session": client.cookies["spamguard-browser"]})) == ""
    let_expire(site.home, "login_tokens")
    assert who(client) == ""


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/lists?q=a", "/lists?q=a"), ("//x.example", "/"), ("/\\x.example", "/"), ("/\t/x.example", "/")],
)
def test_a_login_leads_on_to_our_own_pages_only(console, wanted, reached):
    client = console.client(ANN, follow_redirects=False)
    assert client.get("/login", params={"next": wanted}).headers["location"] == reached


def test_strangers_cannot_lock_out_a_browser_that_has_logged_in_before(site):
    attempt(own := site.client())
    own.submit("/logout")
    stranger = site.client()
    guesses = [attempt(stranger, "guess", address=f"192.0.2.{n}").status_code for n in range(1, 5)]
    assert guesses == [403, 403, 403, 429]
    refused = attempt(stranger, address="192.0.2.99")
    assert (refused.status_code, "Try again in 15 minutes." in text(refused)) == (429, True)
    assert attempt(own).status_code == 303
    assert [attempt(own, "guess").status_code for _ in range(4)] == [403, 403, 403, 429]
    let_expire(site.home, "login_attempts")
    assert attempt(stranger).status_code == 303


def test_one_client_cannot_try_many_accounts(site):
    client = site.client()
    forged = [f"198.51.100.{n}, 2001:db8::{n}" for n in range(6)]  # Only the last part is the proxy's word.
    guesses = [attempt(client, "guess", f"user{n}", forged[n]).status_code for n in range(6)]
    assert guesses == [403] * 5 + [429]
    assert attempt(client, address="2001:db8:0:1::1").status_code == 303


def test_only_wrong_guesses_count_and_sending_them_at_once_gains_nothing(site):
    assert [attempt(site.client()).status_code for _ in range(4)] == [303] * 4
    with ThreadPoolExecutor(6) as pool:
        answers = pool.map(lambda client: attempt(client, "guess"), [site.client() for _ in range(6)])
    assert sorted(answer.status_code for answer in answers) == [403] * 3 + [429] * 3


def test_x_forwarded_for_is_ignored_unless_a_proxy_is_named(console, caplog):
    attempt(console.client(), "guess", name="typed-my-password-here")
    assert caplog.messages == [f"console: wrong password from {LOOPBACK}"]


def test_pages_say_that_the_database_is_away_and_then_work_again(postgresql_home, postgresql_server):
    with running(postgresql_home) as console:
        client = console.client(ANN)
        with postgresql_server.stopped():
            away = client.get("/lists")
        assert (away.status_code, text(away, "h1")) == (503, "The database is away")
        assert who(client) == ANN
