"""A daemon that cannot read its SQLite database when it starts signs all the same."""

from contextlib import closing

import pytest

from spamguard.db.sqlite import set_aside
from spamguard.pipeline import local_copies
from spamguard.site import connect
from tests.programs import wait_until
from tests.support.authentication.keys import created
from tests.support.cli.commands import run
from tests.support.servers.site import all_servers

LETTER = b"From: ann@example.com\r\nSubject: Lunch\r\n\r\nAt noon?\r\n"


def is_signed(site):
    with closing(site.connect("smtp")) as client:
        client.envelope("bob", sender="<ann@example.com>")
        client.data(LETTER)
    return b"DKIM-Signature" in site.hop.mail[-1].text


@pytest.mark.parametrize("copied_by", ["the command", "an earlier daemon"])
def test_it_signs_with_its_copy_of_the_keys_until_the_database_is_back(home, copied_by):
    created("example.com", "--selector", "first")
    home.settings.write_text('[outgoing]\nnetworks = ["127.0.0.0/8"]')
    if copied_by == "an earlier daemon":
        home.list_copy.unlink(missing_ok=True)
        with all_servers(home) as site:
            assert is_signed(site)
    aside = home.database.rename(home.folder / "aside")
    home.database.write_bytes(b"Not a database, for now. " * 100)
    with all_servers(home) as site:
        assert is_signed(site) and "the database failed" in site.daemon.log
        aside.replace(home.database)
        run("dkim", "remove", "example.com", "first")
        wait_until(lambda: not is_signed(site))


def test_the_copy_is_private_and_has_only_the_keys_in_use(home):
    run("allow", "add", "pat@far.example")
    created("example.com", "--selector", "first")
    assert not home.list_copy.stat().st_mode & 0o077 and b"far.example" not in home.list_copy.read_bytes()
    run("dkim", "remove", "example.com", "first")
    assert not local_copies.load(home)[2].by_domain


def copied_selectors(home):
    return [key.selector for key in local_copies.load(home)[2].of("example.com")]


def test_the_copy_follows_a_database_that_was_begun_anew(home):
    created("example.com", "--selector", "first")
    set_aside(home.database, "damaged")
    created("example.com", "--selector", "second")
    assert copied_selectors(home) == ["second"]


def test_the_copy_follows_a_rotation(home):
    created("example.com", "--selector", "first")
    created("example.com", "--selector", "second")
    assert copied_selectors(home) == ["first"]
    run("dkim", "rotate", "--force", "example.com")
    assert copied_selectors(home) == ["second"]


def test_the_copy_follows_a_restore(home, tmp_path):
    created("example.com", "--selector", "first")
    run("backup", tmp_path / "backup.zip")
    run("dkim", "remove", "example.com", "first")
    run("restore", tmp_path / "backup.zip")
    assert copied_selectors(home) == ["first"]


def test_a_copy_that_cannot_be_read_is_replaced(home):
    created("example.com", "--selector", "first")
    home.list_copy.unlink()
    home.list_copy.symlink_to(home.list_copy)  # Unlike a file's mode, this stops root too.
    with connect(home) as connection:
        local_copies.fetch(home, connection)
    assert copied_selectors(home) == ["first"]


def test_a_removal_says_so_if_the_copy_still_has_the_key(home, caplog):
    created("example.com", "--selector", "first")
    home.list_copy.unlink()
    home.list_copy.mkdir()  # No file can be put in its place, even by root.
    assert "Keys removed: 1" in run("dkim", "remove", "example.com", "first")
    assert f"{home.list_copy} has the old DKIM keys" in caplog.text
