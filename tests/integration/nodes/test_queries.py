"""A message waits for a shared database only so long, and the next one not at all."""

import threading

import pytest

from spamguard.db import background
from spamguard.db.connection import Unavailable
from spamguard.site import database
from tests.programs import PATIENCE, wait_until


def test_a_late_query_is_undone_and_none_is_begun_meanwhile(postgresql_home, monkeypatch):
    background.run(database(postgresql_home), lambda _: None)
    monkeypatch.setattr(background, "PATIENCE_SECONDS", 0.5)
    answer, done, undone = threading.Event(), [], []
    with pytest.raises(Unavailable, match="no answer"):
        background.run(
            database(postgresql_home),
            lambda _: answer.wait(PATIENCE) and "id",
            lambda _, late: undone.append(late),
        )
    with pytest.raises(Unavailable, match="no answer"):
        background.run(database(postgresql_home), done.append)
    answer.set()
    assert wait_until(lambda: undone) == ["id"]
    assert not done
