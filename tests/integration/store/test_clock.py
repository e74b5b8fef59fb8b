"""A clock that jumps ahead deletes nothing, until the postmaster says that it is right."""

import time

import pytest
from click.testing import CliRunner

from spamguard import history, logins
from spamguard.checks.reputation import store as reputation
from spamguard.classifier.examples import Examples
from spamguard.cli import main
from spamguard.db.database import writing
from spamguard.durations import DAY_SECONDS
from spamguard.quarantine import passes
from spamguard.quarantine.store import Quarantine
from spamguard.settings import Settings
from spamguard.site import connect
from tests.support.cli.commands import query, run, write_settings
from tests.support.reports.mail import ANN
from tests.support.store.sites import fill

TABLES = """
    quarantined_copies passes history reports examples list_entries reputation greylist hourly_counts
    login_tokens
""".split()


def counts(home):
    return {table: query(home, f"SELECT count(*) FROM {table}")[0][0] for table in TABLES}


def clean_up(home, *options):
    with connect(home) as connection:
        history.expire_some(connection, Settings())  # As a worker does.
    said = run("maintain", *options)
    with connect(home) as connection:
        token = logins.issue(connection, logins.TokenKind.LINK, ANN, 60)  # It clears the old ones away.
        logins.revoke(connection, logins.TokenKind.LINK, token)
    return said


@pytest.mark.both_engines
def test_a_jump_of_800_days(trained_home, monkeypatch):
    home, now = trained_home, int(time.time())
    write_settings(home, "[upkeep]\nkeep_examples = 50\n")
    fill(home)
    run("allow", "add", "--expires", "1d", "friend.example")
    with connect(home) as connection:
        Quarantine(connection).note_announced(Quarantine(connection).copies())
        example = next(iter(Examples(connection).all().values()))
        Examples(connection).put({bytes([n]): example for n in range(60)})  # More than are always kept.
        passes.issue(connection, b"secret", 600)
        logins.issue(connection, logins.TokenKind.LINK, ANN, 600)
        with writing(connection):
            record = reputation.TrackRecord(1, reputation.RecordState.NEW_SITE, expires_at=now + 600)
            reputation.put(connection, [record])
    query(home, f"INSERT INTO greylist (digest, noted_at, expires_at) VALUES ('x', {now}, {now + 600})")
    query(home, f"INSERT INTO hourly_counts VALUES ('login', 'ann', {now // 60}, 1, 0, '')")
    before, real_time = counts(home), time.time

    monkeypatch.setattr(time, "time", lambda: real_time() + 800 * DAY_SECONDS)
    assert "PROBLEM: it has jumped 800 days" in CliRunner().invoke(main, ["status"]).stdout
    for _ in range(2):
        assert "jumped 800 days" in clean_up(home)
    assert counts(home) == before

    assert "jumped" not in clean_up(home, "--trust-clock")
    assert [table for table, count in counts(home).items() if count >= before[table]] == []
