"""The numbered messages. A number says all about one, so none has to be kept to check it later."""

import re
from base64 import encodebytes

from benchmarks.documents import rich_text
from tests.programs import clamd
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
[rule.document]
any = ["quokka"]
points = 0.5
[greylist]
enabled = true
delay_seconds = 0.01
good_under = -1000
exempt = ["192.0.2.1"]
[rate_limit]
per_client = 8
exempt = ["192.0.2.1"]
[outgoing]
networks = ["192.0.2.2"]
max_recipients = "never"
max_spam_recipients = "never"
"""
USUAL_CLIENT, OWN_CLIENT = "192.0.2.1", "192.0.2.2"
PLAIN, OUTGOING, FROM_STRANGER, WITH_DOCUMENT, INFECTED = range(5)
_KINDS = [PLAIN] * 31 + [OUTGOING] * 4 + [FROM_STRANGER] * 3 + [WITH_DOCUMENT] * 2 + [INFECTED]
REJECTING = ["rex@example.com"]
# Their number is prime, as is that of the kinds, so each audience meets each server, kind and sample.
_AUDIENCES = (
    "ann, tom, ann tom, quinn, amy, ann amy tom, ann quinn, rex, quinn quentin, ann rex, "
    "amy tom quinn rex, quinn rex, ann"
).split(", ")
_SAMPLES = [
    re.sub(rb"\r?\n", b"\r\n", path.read_bytes()) for path in sorted([*HAM.iterdir(), *SPAM.iterdir()])
]
_DOCUMENT = (
    b"From: a@client.example\r\nContent-Type: application/rtf; name=a.rtf\r\n"
    b"Content-Transfer-Encoding: base64\r\n\r\n"
) + encodebytes(rich_text("Only the child process finds the quokka.", "")).replace(b"\n", b"\r\n")
_VIRUS = b"From: a@client.example\r\n\r\n%b\r\n" % clamd.MARKER
_FROM = re.compile(rb"^From:.*\n(?:[ \t].*\n)*", re.MULTILINE)
_LARGE_EVERY = 499
_FILLER = b"Enough of these lines take many reads, writes and pages.\r\n" * 4000
_NUMBER = re.compile(rb"^X-Number: (\d+)\r$", re.MULTILINE)
_ONLY_OUR_FIELDS = re.compile(
    rb"(?:(?:(?:Received|X-Spam-\w+|Authentication-Results|DKIM-Signature):|[ \t]).*\r\n)*"
)


def server_of(number):
    return LISTENING_SERVERS[number % len(LISTENING_SERVERS)]


def kind_of(number):
    """spamd is told of no client, so to it all mail is incoming and no sender is a stranger."""
    kind = _KINDS[number % len(_KINDS)]
    return PLAIN if kind in (OUTGOING, FROM_STRANGER) and server_of(number) == "spamd" else kind


def sender_of(number):
    domain = "example.com" if kind_of(number) == OUTGOING else f"client{number}.example"
    return f"sender{number}@{domain}"


def recipients_of(number):
    if kind_of(number) == OUTGOING:
        return ["pat@elsewhere.example", "ann@example.com"]
    return [f"{name}@example.com" for name in _AUDIENCES[number % len(_AUDIENCES)].split()]


def address_in(path):
    return path[1:].partition(">")[0]


def text_of(number):
    """With a sender and a link of its own, so that a cache without a bound would show."""
    kind = kind_of(number)
    text = {WITH_DOCUMENT: _DOCUMENT, INFECTED: _VIRUS}.get(kind) or _SAMPLES[number % len(_SAMPLES)]
    if kind == WITH_DOCUMENT:
        return b"X-Number: %d\r\n%b" % (number, text)
    if kind == OUTGOING:
        text = _FROM.sub(b"From: %b\r\n" % sender_of(number).encode(), text, count=1)
    filler = _FILLER if number % _LARGE_EVERY == 0 else b""
    end = b".\r\n..\r\nhttps://link%d.example/\r\n" % number
    return b"X-Number: %d\r\n%b\r\n%b%b" % (number, text, filler, end)


def number_if_whole(text):
    """None unless it is one of the messages, byte for byte, under nothing but our header fields."""
    if (found := _NUMBER.search(text)) and _ONLY_OUR_FIELDS.fullmatch(text, 0, found.start()):
        number = int(found[1])
        if text[found.start() :] == text_of(number):
            return number
    return None
