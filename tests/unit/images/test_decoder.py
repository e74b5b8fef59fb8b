"""A decoder that crashes or hangs costs one image, and the next gets a new one."""

import sys
import time

import pytest

from spamguard.images import ImageError, decoder
from tests.programs import PATIENCE
from tests.support.images.pictures import poster, saved

FILE = saved(poster())


@pytest.mark.parametrize(
    ("code", "seconds", "reason"),
    [
        ("import os; os.read(0, 1); os._exit(1)", PATIENCE, "the decoder failed"),
        ("import signal; signal.pause()", 0.1, "it took too long"),
    ],
)
def test_a_failed_decoder_is_replaced(monkeypatch, code, seconds, reason):
    own = decoder.Decoder()
    with monkeypatch.context() as patch, pytest.raises(ImageError, match=reason):
        patch.setattr(decoder, "COMMAND", (sys.executable, "-c", code))
        list(own.hashes([FILE], time.monotonic() + seconds))
    assert list(own.hashes([FILE], time.monotonic() + PATIENCE))
    own.stop()


def test_a_page_keeps_to_its_pixels():
    kind, width, height, *_ = decoder.for_reading.page(FILE, 50_000, time.monotonic() + PATIENCE).split()
    assert kind == b"P5"
    assert 45_000 < int(width) * int(height) <= 50_000
