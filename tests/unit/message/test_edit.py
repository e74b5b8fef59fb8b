"""Edits that add no field, as those of outgoing mail."""

import pytest

from spamguard.message.edit import replace_fields
from spamguard.outcome import forged_fields
from spamguard.settings import MarkSettings

MAIL = b"From: ann@example.com\r\n\r\nX-Spam-Flag: in the text\r\n"


@pytest.mark.parametrize(
    "first", [b"", b"X-Spam-Flag: NO\r\n", b"Authentication-Results: mx.example; dmarc=pass\r\n"]
)
def test_a_forged_field_goes_even_from_the_first_line(first):
    assert replace_fields(first + MAIL, forged_fields(MarkSettings()), [], ["mx.example"]) == MAIL
