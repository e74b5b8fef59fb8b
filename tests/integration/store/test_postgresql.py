"""What only PostgreSQL has: a URL with a password, a server that goes away, and tables that are not ours."""

import sys
from contextlib import suppress

import psycopg
import pytest

from spamguard.db import revisions
from spamguard.db.connection import Unavailable
from spamguard.db.database import writing
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.settings import without_password
from spamguard.site import connect
from tests.programs import LOOPBACK, free_port, spamguard
from tests.programs.postgresql import PASSWORD
from tests.support.cli.commands import refusal, run, write_settings


def use(home, url):
    write_settings(home := Home(home.folder, url), "")
    return home


def test_config_show_hides_the_password(postgresql_home):
    shown = run("config", "show")
    assert f"spamguard:***@{LOOPBACK}" in shown
    assert PASSWORD not in shown + repr(postgresql_home)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgres://ann:a:b?c#d@db/mail", "postgres://ann:***@db/mail"),
        ("postgresql://db:5432/mail?password=a&port=1", "postgresql://db:5432/mail?password=***&port=1"),
        ("postgresql:///mail?host=/run&sslpassword=a", "postgresql:///mail?host=/run&sslpassword=***"),
        ("postgresql://ann@[::1]:5432/mail", "postgresql://ann@[::1]:5432/mail"),
    ],
)
def test_every_kind_of_password_is_hidden(url, shown):
    assert without_password(url) == shown


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("postgresql://ann:hunter@hunter@{server}/mail", "%40"),
        ("postgresql://ann:hunter/hunter@{server}/mail", "%2F"),
        ("postgresql://ann:hunter%zz@{server}/mail", "%XX"),
        ("postgresql://ann:hunter@{server}/mail?colour=red", "names after `?`"),
        ("mysql://ann:hunter@{server}/mail", "postgresql://"),
        ("postgresql://spamguard:hunter@{server}/postgres", "password authentication failed"),
        ("postgresql://spamguard:{password}@{server}/absent", '"absent" does not exist'),
        ("postgresql://spamguard:{password}@{server}/postgres", "permission denied for schema"),
        ("postgresql://spamguard:{password}@{nobody}/mail", "Connection refused"),
    ],
)
def test_a_bad_url_gets_one_line_without_the_password(home, postgresql_server, url, advice):
    server, nobody = f"{LOOPBACK}:{postgresql_server.port}", f"{LOOPBACK}:{free_port()}"
    use(home, url.format(server=server, nobody=nobody, password=PASSWORD))
    line = refusal("block", "add", "pest.example")
    assert advice in line
    assert "hunter" not in line


@pytest.mark.parametrize(
    "command",
    [("block", "list"), ("serve", "--spamd", f"{LOOPBACK}:{free_port()}")],
    ids=["a command", "serve"],
)
def test_a_missing_driver_gets_one_line(postgresql_home, command):
    script = "import sys; sys.modules['psycopg'] = None; import spamguard.cli; spamguard.cli.main()"
    result = spamguard.run(*command, command=(sys.executable, "-c", script), check=False)
    assert "spamguard[postgresql]" in result.stderr
    assert result.stderr.count("\n") == 1


def test_a_database_that_cannot_hold_chinese_is_refused(home, postgresql_server):
    use(home, postgresql_server.new_database("ENCODING LATIN1 TEMPLATE template0"))
    assert "--encoding=UTF8" in refusal("block", "list")


def test_another_programs_tables_are_left_alone(postgresql_home):
    with psycopg.connect(postgresql_home.database_url, autocommit=True) as theirs:
        theirs.execute("CREATE TABLE reports AS SELECT 'theirs'")
        assert "another program's tables" in refusal("block", "list")
        tables = theirs.execute("SELECT tablename FROM pg_tables WHERE schemaname = current_schema")
        assert tables.fetchall() == [("reports",)]


def test_a_transaction_with_a_failed_statement_is_never_taken_for_committed(postgresql_home):
    with (
        connect(postgresql_home) as connection,
        pytest.raises(Unavailable, match="undid"),
        writing(connection),
    ):
        revisions.advance(connection, "a")
        with suppress(psycopg.DataError):
            connection.execute("SELECT 1 / 0")


def test_a_key_that_is_too_long_to_index_is_refused_for_good(postgresql_home):
    with connect(postgresql_home) as connection, pytest.raises(UserError, match="shorten") as raised:
        revisions.advance(connection, "".join(f"{number**9:x}" for number in range(1000)))
    assert not isinstance(raised.value, Unavailable)


def test_a_crash_keeps_what_was_committed_and_frees_the_locks(postgresql_home, postgresql_server):
    with connect(postgresql_home) as connection, connection.lock("training"):
        revisions.advance(connection, "committed")
        with pytest.raises(Unavailable), writing(connection):
            revisions.advance(connection, "begun")
            with postgresql_server.stopped(crash=True):
                pass
        assert connection.is_lost
        with connect(postgresql_home) as again, again.lock("training"):
            assert revisions.every(again) == {"committed": 1}


def test_a_slow_server_is_waited_for_and_a_frozen_one_is_not(postgresql_home, postgresql_server, monkeypatch):
    monkeypatch.setattr("spamguard.db.postgresql.SILENT_SECONDS", 0.1)
    server = f"{LOOPBACK}:{postgresql_server.port}"
    with_a_spare = postgresql_home.database_url.replace(server, f"{server},{LOOPBACK}:{free_port()}")
    with connect(Home(postgresql_home.folder, with_a_spare)) as connection:
        assert connection.execute("SELECT 1 FROM pg_sleep(0.4)").fetchall() == [(1,)]
        with postgresql_server.frozen(), pytest.raises(Unavailable, match="stopped answering"):
            connection.execute("SELECT 1")
        assert connection.is_lost
