"""`spamguard move`, from SQLite to PostgreSQL."""

import pytest

from spamguard.home import Home
from tests.integration.daemon.conftest import site  # noqa: F401
from tests.programs import LOOPBACK, free_port, spamguard
from tests.support.cli.commands import about, refusal, run, verdicts, write_settings
from tests.support.history.samples import finished, found, record
from tests.support.reports.mail import ANN, PATH
from tests.support.store.sites import contents, fill, quarantine, quarantined


@pytest.fixture
def moved(home, postgresql_url):
    return Home(home.folder, postgresql_url)


def test_another_machine_then_judges_as_this_one_did(trained_home, moved, tmp_path, monkeypatch):
    fill(trained_home)
    before = contents(trained_home), verdicts("--user", ANN, PATH)
    write_settings(moved, "")
    run("move")
    assert "no " + str(moved.database) in refusal("move")

    monkeypatch.setenv("SPAMGUARD_HOME", str(tmp_path))
    write_settings(other := Home(tmp_path, moved.database_url), "")
    assert (contents(other), verdicts("--user", ANN, PATH)) == before
    assert about(other) == about(trained_home)
    record(other, finished(subject="Supper"))
    assert [entry["subject"] for entry in found()] == ["Lunch", "Dinner", "Supper"]


def test_a_database_in_use_is_replaced_only_if_asked_and_keeps_its_mail(home, moved):
    fill(home)
    write_settings(moved, "")
    run("block", "add", "theirs.example")
    quarantine(moved, b"theirs")
    assert "--replace" in refusal("move")
    assert "theirs.example" in run("block", "list")
    run("move", "--replace")
    assert "theirs.example" not in run("block", "list")
    assert quarantined(moved) == [b"before\0\xff", b"theirs"]


def test_a_move_that_fails_changes_nothing(home, moved):
    fill(home)
    write_settings(moved, "")
    before = contents(home), contents(moved)
    home.model.write_bytes(b"damaged")
    assert "spamguard train" in refusal("move")
    assert (contents(home), contents(moved)) == before


def test_it_needs_a_url_and_a_stopped_daemon(home, moved, site):  # noqa: F811
    assert "under [store]" in refusal("move")
    site.start()
    site.deliver()
    write_settings(moved, "")
    assert "stop it first" in refusal("move")


def test_until_then_no_daemon_starts_and_no_empty_backup_is_made(home, moved, tmp_path):
    fill(home)
    write_settings(moved, "")
    assert "`spamguard move`" in refusal("backup", tmp_path)
    serving = spamguard.run("serve", "--spamd", f"{LOOPBACK}:{free_port()}", check=False)
    assert "`spamguard move`" in serving.stderr
    assert not list(tmp_path.iterdir())


def test_a_recipient_too_long_to_move_is_named_by_its_message(home, moved):
    message_id = quarantine(home, b"odd", to="".join(f"{number**9:x}" for number in range(400)))
    write_settings(moved, "")
    assert message_id in refusal("move")
