import pytest

from spamguard.history import entries, index, spans, users


@pytest.fixture
def small_spans(monkeypatch):
    """Blocks of two rows and volumes of four, so that a few messages reach every edge."""
    monkeypatch.setattr(spans, "BLOCK_ROWS", 2)
    monkeypatch.setattr(spans, "VOLUME_ROWS", 4)
    for module in (entries, index, users):
        monkeypatch.setattr(module, "PAUSE_SECONDS", 0)
