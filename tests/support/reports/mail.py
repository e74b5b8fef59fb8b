"""A message that the sample model takes for good, its near copy, and looking at the reports that stand."""

from spamguard import reports
from spamguard.site import connect
from tests.programs import spamguard

ANN, BOB = "ann@example.com", "bob@example.com"
PATH = spamguard.HAM / "02-en.eml"
LETTER = PATH.read_bytes()
OTHER = (spamguard.HAM / "05-en.eml").read_bytes()


def crlf(raw):
    return raw.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def near_copy(raw, number=1):
    return raw.replace(b"Message-ID: <", b"Message-ID: <%d." % number) + b"Reference %d\n" % number


def standing(home):
    with connect(home) as connection:
        return [(report.user, report.rating) for report in reports.everyone(connection)]
