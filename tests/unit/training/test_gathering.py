"""Which stored messages are the same example, and when each arrived."""

import time

import pytest

from spamguard.mailboxes import StoredMail
from spamguard.settings import MarkSettings, Settings
from spamguard.training.training_set import gather
from tests.support.mailboxes.samples import NEW_YEAR
from tests.support.training.samples import DAY, corpus, examples_of, letter

DELIVERY = b"Return-Path: <a@b.example>\nDelivered-To: bob@example.com\nReceived: by mx.example.com\n"
COPIES = {
    "exact": lambda raw: raw,
    "delivery headers": lambda raw: DELIVERY + raw,
    "CRLF": lambda raw: raw.replace(b"\n", b"\r\n"),
    "empty lines at the end": lambda raw: raw + b"\n\n",
    "verdict headers": lambda raw: b"X-Spam-Flag: YES\nStatus: RO\n" + raw,
    "subject tag": lambda raw: raw.replace(b"\nSubject: ", b"\nSubject: [SPAM] ", 1),
}


@pytest.mark.parametrize("copy", COPIES)
def test_copies_are_one_example(copy):
    ham, spam = corpus()
    copies = [[*mail, *map(COPIES[copy], mail)] for mail in (ham, spam)]
    assert len(examples_of(*copies)) == len(ham) + len(spam)


def test_messages_that_share_an_id_or_a_text_are_not_copies():
    mail = [b"Message-ID: <1@a>\n\none", b"Message-ID: <1@a>\n\ntwo", b"Message-ID: <2@a>\n\none"]
    assert len(examples_of(mail, [])) == 3


@pytest.mark.parametrize("labels", [(True, False), (False, True), (True, False, True)])
def test_a_message_with_both_labels_counts_as_good(labels):
    gathered = gather([(StoredMail("both", letter(0, True)), label) for label in labels], Settings())
    assert [example.is_spam for example in gathered.examples.values()] == [False]
    assert gathered.disputed


def test_the_time_of_delivery_counts_before_the_senders_date():
    received = "Received: from a.example\n\tby mx.example.com; Tue, 2 Jan 2024 00:00:00 +0000\n"
    (example,) = examples_of([], [letter(0, True, day=-9000, header=received)])
    assert example.received_at == NEW_YEAR + DAY


@pytest.mark.parametrize(
    "date",
    [
        "",
        "soon",
        "1 Jan 9999 00:00 +0000",
        "99 Jan 2024 99:99 +9999",
        "1 Jan 99999999999999999999 00:00",
        "1 Jan 2024 0:0 +" + "9" * 400,
    ],
    ids=lambda date: date[:30],
)
def test_an_impossible_date_is_never_in_the_future(date):
    (example,) = examples_of([f"Date: {date}\n\nhello".encode()], [])
    assert example.received_at <= time.time()


def test_the_sites_own_subject_tag_is_not_learned():
    tagged = StoredMail("junk", b"Subject: [Unwanted] Cheap watches\n\nBuy now\n")
    settings = Settings(marks=MarkSettings(subject_tag="[Unwanted]"))
    (example,) = gather([(tagged, True)], settings).examples.values()
    assert example.message().subject == "Cheap watches"
