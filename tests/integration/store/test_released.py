"""What released versions stored opens whole: their state folders, their PostgreSQL database, their backup."""

import json
import time
from contextlib import closing

import pytest

from spamguard import logins
from spamguard.classifier.examples import Examples
from spamguard.console import passwords
from spamguard.history import tallies
from spamguard.home import Home
from spamguard.site import connect
from tests.programs import LOOPBACK, spamguard, unbound
from tests.support import released
from tests.support.cli.commands import current_home, run, verdicts, write_settings
from tests.support.history.samples import finished, found, record
from tests.support.released import BOB, DAN, QUARANTINED
from tests.support.smtp.peers import Hop

SECOND = ["0.2.0", "0.2.0-postgresql"]
SITES = ["0.1.0", *SECOND]
RESTORED = ["backup into SQLite", "backup into PostgreSQL"]


@pytest.fixture
def seen(request, home, tmp_path, monkeypatch):
    """Sets the site up, at the time and in the zone at which the release left it."""
    name, is_shared = request.param, "postgresql" in request.param.lower()
    if is_shared:
        home = Home(home.folder, request.getfixturevalue("postgresql_server").new_database())
    seen = released.extract("0.2.0", tmp_path) if name in RESTORED else released.unpack(name, tmp_path, home)
    now, then = time.time, time.time() - seen["made_at"]
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now() - then)
        patch.setenv("TZ", "UTC")
        time.tzset()
        if name in RESTORED:
            if is_shared:  # Settings that name another database are not restored.
                write_settings(home, (tmp_path / "home/spamguard.toml").read_text())
            run("restore", tmp_path / "backup.zip")
        yield seen
    time.tzset()


def sites(*names):
    return pytest.mark.parametrize("seen", names, indirect=True)


def add_settings(text):
    with current_home().settings.open("a") as settings:
        settings.write(f"\n{text}\n")


def holds(now, then):
    """A later release may add fields to a record, and may change none."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@sites(*SITES, *RESTORED)
def test_commands_show_all_that_the_release_showed(seen):
    for command, shown in seen["shown"]:
        if shown.startswith("{"):
            records = [json.loads(line) for line in run(*command).splitlines()]
            for then in map(json.loads, shown.splitlines()):
                is_session = then.get("kind") == "login"  # A backup has none.
                assert is_session or any(holds(now, then) for now in records), (command, then)
        else:
            assert run(*command) == shown


@sites(*SITES, *RESTORED)
def test_what_was_stored_still_shows_in_verdicts(seen, monkeypatch):
    def names(verdict):
        return {finding["name"] for finding in verdict["findings"]}

    with unbound.serve(released.ZONES) as resolver:
        add_settings(resolver.settings)
        add_settings("[campaigns]\npoints = 100")  # Enough, whatever the classifier says.
        monkeypatch.delenv("SPAMGUARD_OFFLINE")
        now = [
            names(*verdicts("--online", "--user", user, "-", stdin=raw)) for user, raw, _ in seen["probes"]
        ]
    assert [names(then) - found for (*_, then), found in zip(seen["probes"], now, strict=True)] == [
        set()
    ] * len(now)
    assert {"KNOWN_SENDER", "KNOWN_REPLY", "SPAM_LINK_HOST", "CAMPAIGN"} <= set().union(*now)


@sites(*SITES, *RESTORED)
def test_its_model_judges_and_its_examples_make_a_new_one(seen):
    def flagged():
        folders = (spamguard.HAM, spamguard.SPAM)
        return [sum(one["action"] != "accept" for one in verdicts(folder)) for folder in folders]

    run("block", "remove", "198.51.100.0/28")  # Some of the sample's good mail names a client there.

    assert [line.split()[0] for line in run("model", "list").splitlines()[1:]] == ["live", "previous"]
    before = flagged()
    with connect(current_home()) as connection:
        assert Examples(connection).counts() == (50, 51)
    run("train", "--model", "multinomial")
    for ham, spam in (before, flagged()):
        assert ham == 0
        assert spam >= 45


@sites(*SITES, *RESTORED)
def test_its_quarantined_mail_can_be_released_and_its_spool_read(seen):
    copies = [json.loads(line) for line in run("quarantine", "list", "--json").splitlines()]
    with closing(Hop()) as hop:
        text = current_home().settings.read_text()
        server = f'[quarantine]\nserver = "{LOOPBACK}:{hop.port}"'
        current_home().settings.write_text(text.replace("[quarantine]", server))
        run("quarantine", "release", *(copy["id"] for copy in copies))
    originals = [path.read_bytes().replace(b"\n", b"\r\n") for path in sorted(spamguard.SPAM.iterdir())]
    assert [mail.recipients for mail in hop.mail] == [[f"<{BOB}>"]] * QUARANTINED
    assert all(map(bytes.endswith, (mail.text for mail in hop.mail), originals))
    assert run("held", "show", run("held", "list").split()[0]).endswith(
        originals[0].decode().replace("\r", "")
    )


@sites(*SITES, *RESTORED)
def test_its_history_is_searched_counted_and_added_to(seen):
    record(current_home(), finished(subject="Supper"))
    run("maintain")
    assert [entry["subject"] for entry in found("--limit", 1, "--to", BOB)] == ["Supper"]
    rows = len(found("--from", "cron@host.example", "--limit", 9999))
    with connect(current_home()) as connection:
        senders = tallies.overview(connection, seen["made_at"] - 86_400, time.time(), "hour").senders
    assert rows == senders["cron@host.example"].accept == released.HISTORY_ROWS


@sites(*SECOND)
def test_the_consoles_password_and_links_still_work(seen):
    with connect(current_home()) as connection:
        assert passwords.matches(logins.password_hash(connection), released.PASSWORD)
        assert logins.holder(connection, logins.TokenKind.LINK, seen["token"]) == DAN
