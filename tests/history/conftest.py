import pytest

from spamguard.store import history, history_index, history_spans, history_users


@pytest.fixture
def small_spans(monkeypatch):
    """Blocks of two rows and volumes of four, so that a few messages reach every edge."""
    monkeypatch.setattr(history_spans, "BLOCK_ROWS", 2)
    monkeypatch.setattr(history_spans, "VOLUME_ROWS", 4)
    for module in (history, history_index, history_users):
        monkeypatch.setattr(module, "PAUSE_SECONDS", 0)
