import pytest

from spamguard import history
from spamguard.history import index, personal, spans


@pytest.fixture
def small_spans(monkeypatch):
    """Blocks of two rows and volumes of four, so that a few messages reach every edge."""
    monkeypatch.setattr(spans, "BLOCK_ROWS", 2)
    monkeypatch.setattr(spans, "VOLUME_ROWS", 4)
    for module in (history, index, personal):
        monkeypatch.setattr(module, "PAUSE_SECONDS", 0)
