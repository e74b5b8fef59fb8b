"""`spamguard backup` and `restore`."""

import shutil
import zipfile
from contextlib import closing

import pytest

from spamguard import backup, logins
from spamguard.checks.lists.store import Lists
from spamguard.checks.near_copies.store import Fingerprints
from spamguard.checks.preferences.store import Profiles
from spamguard.checks.registry import CHECKS
from spamguard.db.database import writing
from spamguard.db.revisions import Snapshots
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.site import connect
from spamguard.spool.store import Spool
from tests.integration.daemon.conftest import site  # noqa: F401
from tests.programs import spamguard, wait_until
from tests.support.cli.commands import about, current_home, refusal, run, write_settings
from tests.support.history.samples import finished, found, record
from tests.support.reports.mail import ANN, BOB, PATH
from tests.support.store.sites import contents, fill, hold, quarantine, quarantined

both_engines = pytest.mark.both_engines


@pytest.fixture
def file(tmp_path):
    return tmp_path / "backup.zip"


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    """Call it to go on as if on a new machine."""

    def go():
        monkeypatch.setenv("SPAMGUARD_HOME", str(tmp_path / "new"))
        return Home(tmp_path / "new")

    return go


@both_engines
def test_all_goes_back_but_mail_held_since(trained_home, file):
    home = trained_home
    write_settings(home, "[policy]\ntag_at = 6.0\n")
    fill(home)
    before = contents(home), about(home), home.settings.read_text()
    run("backup", file)

    run("train", "--model", "bernoulli", "--ham", spamguard.HAM, "--spam", spamguard.SPAM)
    run("user", "erase", "--delete-mail", ANN)
    run("allow", "add", "pest.example")
    write_settings(home, "[policy]\ntag_at = 7.0\n")
    since, name = quarantine(home, b"since"), hold(home, b"since")
    run("restore", file)

    assert quarantined(home) == [b"before\0\xff", b"since"]
    assert list(Spool(home).list()) == [name]
    run("quarantine", "delete", since)
    restored = contents(home)
    assert before[0]["history"] <= restored["history"]  # The deletion is recorded too.
    assert restored["quarantine_receipts"].pop()[0] == since
    assert (restored | {"history": before[0]["history"]}, about(home), home.settings.read_text()) == before
    assert "7.0" in (home.folder / "spamguard.toml.before-restore").read_text()
    assert "previous  none" in run("model", "list")


def test_a_new_machine_gets_everything(trained_home, file, elsewhere):
    write_settings(trained_home, "[policy]\ntag_at = 6.0\n")
    fill(trained_home)
    name = hold(trained_home, b"text")
    run("backup", file)
    new = elsewhere()
    run("restore", file)
    assert contents(new) == contents(trained_home)
    for path in ("model", "spamguard.toml", f"held/{name}"):
        assert (new.folder / path).read_bytes() == (trained_home.folder / path).read_bytes()
    assert [path for path in (file, new.folder, *new.folder.rglob("*")) if path.stat().st_mode & 0o077] == []


def test_trying_a_backup_elsewhere_never_touches_the_sites_server(postgresql_home, file, elsewhere):
    fill(postgresql_home)
    then = contents(postgresql_home)
    run("backup", file)
    run("block", "add", "since.example")
    now, new = contents(postgresql_home), elsewhere()
    assert "name another database" in run("restore", file)
    assert (contents(postgresql_home), contents(new), current_home()) == (now, then, new)


def test_a_backup_of_sqlite_goes_into_postgresql(trained_home, postgresql_url, file, elsewhere):
    fill(trained_home)
    run("backup", file)
    new = Home(elsewhere().folder, postgresql_url)
    new.create()
    write_settings(new, "")
    run("restore", file)
    assert (contents(new), about(new)) == (contents(trained_home), about(trained_home))
    record(new, finished(subject="Supper"))
    assert [entry["subject"] for entry in found()] == ["Lunch", "Dinner", "Supper"]


@both_engines
def test_a_running_daemon_takes_it_up(home, site, file):  # noqa: F811
    def is_blocked():
        with closing(site.connect()) as client:
            client.send()
        return b"X-Spam-Flag: YES" in site.hop.mail[-1].text

    run("block", "add", "client.example")
    site.start()
    wait_until(is_blocked)
    run("backup", file)
    run("block", "remove", "client.example")
    wait_until(lambda: not is_blocked())
    run("restore", file)
    wait_until(is_blocked)


@both_engines
def test_what_a_worker_holds_is_renewed_even_where_the_counters_would_coincide(home, file):
    def held(stored):
        texts = stored[Fingerprints]
        count = len(texts.settled["text"]) + len(texts.recent["text"]) - len(texts.dropped)
        return stored[Profiles].by_user, stored[Lists].anchors, count

    unread = Snapshots(*(kind() for check in CHECKS for kind in check.snapshots))
    run("block", "add", "first.example")
    run("learn", "--spam", "--user", ANN, PATH, spamguard.HAM / "05-en.eml")
    run("backup", file)
    run("learn", "--forget", "--user", ANN, PATH)
    run("block", "add", "lost.example")
    with connect(home) as connection:
        stale = unread.refreshed(connection)
        run("restore", file)
        run("block", "add", "new.example")
        run("learn", "--spam", "--user", BOB, PATH)
        assert held(stale.refreshed(connection)) == held(unread.refreshed(connection)) != held(stale)


@both_engines
def test_no_old_password_or_session_comes_back(home, file):
    with connect(home) as connection:
        logins.set_password_hash(connection, "old")
        token = logins.issue(connection, logins.TokenKind.SESSION, logins.POSTMASTER, 3600)
        run("backup", file)
        logins.set_password_hash(connection, "new")
        run("restore", file)
        assert logins.password_hash(connection) == "new"
        assert logins.holder(connection, logins.TokenKind.SESSION, token) is None


@both_engines
def test_a_backup_does_not_wait_for_a_writer_or_hold_its_work(home, file):
    run("block", "add", "pest.example")
    with connect(home) as connection, writing(connection):
        connection.execute("DELETE FROM list_entries")
        run("backup", file)
    run("restore", file)
    assert "pest.example" in run("block", "list")


def test_held_mail_that_has_gone_since_is_not_sent_again_unasked(home, file):
    fill(home)
    name, mail = hold(home, b"one\ntwo"), Spool(home)
    run("backup", file)
    mail.remove(name)
    assert "held retry" in run("restore", file)
    assert not mail.list()[name].is_due
    run("held", "retry", name)
    assert (mail.list()[name].is_due, run("held", "show", name)) == (True, "one\ntwo")


def test_a_damaged_database_is_kept_aside(home, file):
    fill(home)
    before = contents(home)
    run("backup", file)
    home.database.write_bytes(b"not a database" * 100)
    assert "was damaged" in run("restore", file)
    assert contents(home) == before
    assert [path.read_bytes() for path in home.folder.glob("*.damaged-*")] == [b"not a database" * 100]


def test_a_damaged_model_in_a_backup_replaces_no_good_one(trained_home, sample_home, file):
    trained_home.model.write_bytes(b"damaged")
    run("backup", file)
    shutil.copy(sample_home.model, trained_home.model)
    assert "spamguard train" in run("restore", file)
    assert about(trained_home) == about(sample_home)


@pytest.mark.parametrize("damage", [lambda _: b"", lambda raw: raw[:-40], lambda raw: raw[:900] + raw[901:]])
def test_a_damaged_backup_changes_nothing(home, file, damage):
    fill(home)
    run("backup", file)
    run("block", "add", "since.example")
    before = contents(home), sorted(home.folder.iterdir())
    file.write_bytes(damage(file.read_bytes()))
    assert "Nothing was changed" in refusal("restore", file)
    assert (contents(home), sorted(home.folder.iterdir())) == before


def test_no_damage_to_the_list_of_files_goes_unnoticed(home, file, tmp_path):
    def unpack():
        with backup.unpacked(file, tmp_path) as (staged, _):
            return staged.database.read_bytes(), [path.read_bytes() for path in staged.spool.iterdir()]

    run("block", "add", "pest.example")
    hold(home, b"text")
    run("backup", file)
    raw, whole, refused = file.read_bytes(), unpack(), 0
    with zipfile.ZipFile(file) as opened:
        start = opened.start_dir
    for at in range(start, len(raw)):
        file.write_bytes(raw[:at] + bytes([raw[at] ^ 0x85]) + raw[at + 1 :])
        try:
            assert unpack() == whole
        except UserError:
            refused += 1
    assert refused


def test_a_backup_replaces_only_a_backup(home, file, tmp_path):
    assert "nothing to back up" in refusal("backup", file)
    run("block", "add", "pest.example")
    assert "not a backup" in refusal("backup", home.database)
    assert "no folder" in refusal("backup", tmp_path / "absent" / "file")
    for target in (file, file, tmp_path):
        run("backup", target)
    assert [backup.is_backup(path) for path in tmp_path.iterdir()] == [True, True]
