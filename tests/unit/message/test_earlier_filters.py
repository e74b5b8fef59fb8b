import pytest

from spamguard.containers.reading import read_example
from spamguard.message.parse import parse
from spamguard.settings import Settings
from tests.support.message.samples import entity, multipart

FIELDS = b"From: ann@example.com\nSubject: Watches\n"
ORIGINAL = FIELDS + multipart(entity("Cheap watches"), boundary="inner")
REPORT = "This looks like spam.\n\n 3.5 BAYES_99   BODY: very likely\n"


def wrapped(content_type):
    return FIELDS + multipart(entity(REPORT), entity(ORIGINAL, content_type))


def test_verdicts_and_mailbox_marks_are_not_read():
    marks = b"X-Spam-Status: Yes,\n\tscore=9\nX-Gmail-Labels: Spam\nStatus: RO\nX-Any-Filter: bad\n"
    assert parse(marks + ORIGINAL) == parse(ORIGINAL)


@pytest.mark.parametrize(
    "tag",
    [
        *("[SPAM]", "***SPAM***", "*****SPAM*****", "*** SPAM ***", "***SPAM(7.5)***", "{Spam?}", "SPAM:"),
        *("[Spam 7.5/5.0]", "[SUSPECTED SPAM]", "{Definitely Spam?}", "[!! SPAM]", "[?? Probable Spam]"),
        *("[SPAM:####]", "SPAM-LOW:", "[BULK]", "[Junk Mail]", "【垃圾邮件】", "[SPAM] [SPAM]", "++SPAM++"),
        "=?utf-8?q?=5BSPAM=5D?=",
    ],
)
def test_subject_tags(tag):
    assert parse(f"Subject: {tag} **Watches**\n\n".encode()).subject == "**Watches**"


@pytest.mark.parametrize("subject", ["[Spambayes] News", "[spam-talk] Hi", "Spam is up", "Marketing: plan"])
def test_subjects_that_only_resemble_tags(subject):
    assert parse(f"Subject: {subject}\n\n".encode()).subject == subject


@pytest.mark.parametrize("content_type", ["message/rfc822", "text/plain"])
def test_a_report_gives_way_to_the_original_for_learning(content_type):
    raw = wrapped(f"{content_type}; x-spam-type=original")
    assert read_example(raw, Settings()) == parse(ORIGINAL)


@pytest.mark.parametrize(
    "message",
    [
        parse(wrapped("message/rfc822; x-spam-type=original")),
        read_example(wrapped("message/rfc822"), Settings()),
    ],
)
def test_a_scanned_report_and_a_forwarded_message_are_read_whole(message):
    assert message.text.startswith("This")
    assert "Cheap watches" in message.text
