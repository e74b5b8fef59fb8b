"""Filtering our own output gives the same bytes, whatever the mail and the marks."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from spamguard.classifier.model import Model
from spamguard.home import Home
from spamguard.message.edit import split_separator
from spamguard.pipeline import Pipeline
from spamguard.servers import Service
from spamguard.servers.pipe import filtered, unmarked
from spamguard.settings import MarkSettings, Settings
from spamguard.settings.policy import SitePolicy
from tests.support.pipe.mail import BAD, FORGED, SEPARATOR

TAGS = ["", "***SPAM***", "meeting notes", " (x+ ", "【请勿打开】"]
PIECES = [
    *(SEPARATOR, b">" + SEPARATOR, FORGED, BAD, b"X-Spamguard-Flag: YES\n", b"To: ann@example.com\n"),
    *(b"Subject:", b"subject : ", b"meeting", b" notes", b"=?utf-8?b?5L2g5aW9?=", b"x" * 990),
    *(b"\n", b"\r\n", b"\r", b" ", b"\t", b"\xff\0", b"From "),
]


@pytest.fixture(scope="module")
def model(sample_home):
    return Model.load(sample_home.model)


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map(b"".join),
    st.builds(MarkSettings, st.sampled_from(TAGS), st.booleans(), st.booleans()),
)
@example(BAD, MarkSettings("meeting notes"))
@example(b"To: ann@example.com\n\nNo subject.\n", MarkSettings("【请勿打开】"))
def test_a_second_run_scans_and_writes_the_same_bytes(model, stored, marks):
    engine = Pipeline(Settings(policy=SitePolicy(tag_at=-999.0), marks=marks), model)
    once = filtered(Service(Home.find(), engine), None, stored)
    assert filtered(Service(Home.find(), engine), None, once) == once
    before, after = (unmarked(split_separator(text)[1], marks.subject_tag.strip()) for text in (stored, once))
    assert before == after


def test_mail_without_marks_is_scanned_as_it_is():
    assert unmarked(BAD, "meeting notes") == BAD
