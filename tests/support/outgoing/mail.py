"""Model-written mail that users send, and the bounces that come back."""

from email import message_from_bytes
from email.utils import make_msgid

from tests.programs import CHECKOUT

ANN, BOB = "ann@example.com", "bob@example.com"

GOOD_TEXT = """\
Hello Pat,

Thanks for the notes from Tuesday's meeting. I have added the two open questions about the schedule
to the agenda, and will bring the revised plan on Thursday.
"""
_LOTTERY = message_from_bytes((CHECKOUT / "demo/mail/lottery.eml").read_bytes())
SPAM_TEXT = _LOTTERY.get_payload()
_BOUNCE = """\
From: {author}
To: {to}
Subject: Undelivered Mail Returned to Sender
Message-ID: <1@mx.example.org>
MIME-Version: 1.0
Content-Type: multipart/report; report-type=delivery-status; boundary="BB"

--BB
Content-Type: text/plain

Your message could not be delivered.

--BB
Content-Type: message/delivery-status

Reporting-MTA: dns; mx.example.org

Final-Recipient: rfc822; x@example.org
Action: failed
Status: 5.1.1

--BB
Content-Type: message/rfc822

"""


def letter(author=ANN, text=GOOD_TEXT, top="", has_id=True):
    """Each has a Message-ID of its own."""
    message_id = f"Message-ID: {make_msgid(domain='laptop.example')}\n" * has_id
    subject = "Thursday's agenda" if text == GOOD_TEXT else _LOTTERY["Subject"]
    return f"{top}From: {author}\nTo: {ANN}\nSubject: {subject}\n{message_id}\n{text}".replace(
        "\n", "\r\n"
    ).encode()


def spam(author=ANN, **options):
    return letter(author, SPAM_TEXT, **options)


def bounce(returned, to=ANN, author="MAILER-DAEMON@mx.example.org"):
    return _BOUNCE.format(author=author, to=to).replace("\n", "\r\n").encode() + returned + b"\r\n--BB--\r\n"


def outsiders(count):
    return [f"person{number}@far.example" for number in range(count)]
