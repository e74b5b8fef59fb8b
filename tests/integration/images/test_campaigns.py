"""Several reports of an image protect everybody, and other mail causes no image work."""

import pytest

from spamguard.checks import near_copies
from spamguard.child import ChildError
from spamguard.envelope import Envelope
from spamguard.pipeline import feedback
from spamguard.settings import Settings
from spamguard.site import connect
from tests.programs import wait_until
from tests.support.classifier.models import open_without_starter, switch_off_starter
from tests.support.images.pictures import mail, poster, saved, shapes, speckled

SPAM, GOOD = 1, 5


def copy(number, text=""):
    return mail(saved(speckled(poster(), number), "GIF"), subject=f"Number {number}", text=text)


def report(home, users, rating=SPAM):
    with connect(home) as connection:
        for user in users:
            feedback.report(connection, Settings(), f"{user}@example.com", copy(ord(user)), rating)


def names(home, raw):
    (verdict,) = open_without_starter(home).scan(Envelope(recipients=("zoe@example.com",)), raw)
    return [finding.name for finding in verdict.findings]


def test_three_reports_reach_the_relay_and_can_be_taken_back(site, home):
    switch_off_starter(home)
    site.start()
    client = site.connect()

    def is_tagged(raw):
        client.send("zoe", text=raw)
        return b"X-Spam-Flag: YES" in site.hop.mail[-1].text

    assert not is_tagged(copy(0))
    report(home, "abc")
    wait_until(lambda: is_tagged(copy(0)))
    assert not is_tagged(mail(saved(shapes(1))))
    report(home, "c", None)
    wait_until(lambda: not is_tagged(copy(0)))


def test_a_report_of_good_mail_counts_against(home):
    report(home, "abc")
    assert names(home, copy(0)) == ["IMAGE_CAMPAIGN"]
    report(home, "d", GOOD)
    assert names(home, copy(0)) == []
    report(home, "efg")  # For a text, these would outweigh it.
    assert names(home, copy(0)) == []


@pytest.fixture
def broken_decoder(monkeypatch):
    def fail(*_):
        raise ChildError("the decoder failed")

    monkeypatch.setattr(near_copies, "hashes_by", fail)


def test_images_are_looked_at_only_where_it_could_matter(home, broken_decoder):
    report(home, "ab")
    report(home, "d", GOOD)
    assert names(home, copy(0)) == []
    report(home, "c")
    assert names(home, mail(text="No image")) == []
    assert names(home, copy(0, "A long letter. " * 200)) == []
    assert names(home, copy(0, " \n" * 2000)) == ["IMAGES_SKIPPED"]
