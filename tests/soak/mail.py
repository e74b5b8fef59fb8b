"""The numbered messages. A number says all about one, so none has to be kept to check it later."""

import re

from tests.programs.spamguard import HAM, SPAM
from tests.support.servers.site import LISTENING_SERVERS

# Whatever the score, these thresholds give each user one verdict, and ann and amy separate copies.
SETTINGS = """
[user."ann@example.com"]
tag_at = 900
[user."amy@example.com"]
tag_at = 800
[user."tom@example.com"]
tag_at = -900
[user."quinn@example.com"]
tag_at = -900
quarantine_at = -900
[user."quentin@example.com"]
tag_at = -800
quarantine_at = -800
[user."rex@example.com"]
tag_at = -900
reject_at = -900
"""
REJECTING = ["rex@example.com"]
# Their number is prime, so each audience meets each server and each sample.
_AUDIENCES = (
    "ann, tom, ann tom, quinn, amy, ann amy tom, ann quinn, rex, quinn quentin, ann rex, "
    "amy tom quinn rex, quinn rex, ann"
).split(", ")
_SAMPLES = [
    re.sub(rb"\r?\n", b"\r\n", path.read_bytes()) for path in sorted([*HAM.iterdir(), *SPAM.iterdir()])
]
_LARGE_EVERY = 499
_FILLER = b"Enough of these lines take many reads, writes and pages.\r\n" * 4000
_NUMBER = re.compile(rb"^X-Number: (\d+)\r$", re.MULTILINE)
_ONLY_OUR_FIELDS = re.compile(rb"(?:(?:Received:|X-Spam-\w+:|Authentication-Results:|[ \t]).*\r\n)*")


def server_of(number):
    return LISTENING_SERVERS[number % len(LISTENING_SERVERS)]


def sender_of(number):
    return f"sender{number}@client{number}.example"


def recipients_of(number):
    return [f"{name}@example.com" for name in _AUDIENCES[number % len(_AUDIENCES)].split()]


def address_in(path):
    return path[1:].partition(">")[0]


def text_of(number):
    """With a sender and a link of its own, so that a cache without a bound would show."""
    filler = _FILLER if number % _LARGE_EVERY == 0 else b""
    end = b".\r\n..\r\nhttps://link%d.example/\r\n" % number
    return b"X-Number: %d\r\n%b\r\n%b%b" % (number, _SAMPLES[number % len(_SAMPLES)], filler, end)


def number_if_whole(text):
    """None unless it is one of the messages, byte for byte, under nothing but our header fields."""
    if (found := _NUMBER.search(text)) and _ONLY_OUR_FIELDS.fullmatch(text, 0, found.start()):
        number = int(found[1])
        if text[found.start() :] == text_of(number):
            return number
    return None
