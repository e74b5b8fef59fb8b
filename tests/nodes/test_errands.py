"""A message waits for a shared database only so long, and the next one not at all."""

import threading

import pytest

from spamguard.doors import errands
from spamguard.store.connection import Unavailable
from tests.programs import PATIENCE, wait_until


def test_a_late_errand_is_undone_and_none_is_begun_meanwhile(postgresql_home, monkeypatch):
    errands.run(postgresql_home, lambda _: None)
    monkeypatch.setattr(errands, "PATIENCE_SECONDS", 0.5)
    answer, done, undone = threading.Event(), [], []
    with pytest.raises(Unavailable, match="no answer"):
        errands.run(
            postgresql_home, lambda _: answer.wait(PATIENCE) and "id", lambda _, late: undone.append(late)
        )
    with pytest.raises(Unavailable, match="no answer"):
        errands.run(postgresql_home, done.append)
    answer.set()
    assert wait_until(lambda: undone) == ["id"]
    assert not done
