"""Mailboxes, and files of list entries and keywords."""

import io
import re
import tempfile
from contextlib import suppress

from msgspec.structs import replace

from spamguard.checks.keywords.typed import line_of, read_keywords
from spamguard.cli.lists import LineReader, format_line
from spamguard.cli.terminal import read_lines, read_list
from spamguard.errors import UserError
from spamguard.mailboxes.formats import read_copy, read_emlx
from spamguard.settings import Settings
from tests.fuzz import ODD_TEXT, target

_SEPARATOR = b"From a@b Thu Jan  1 00:00:00 2026\n"


def _messages(data):
    return [mail.raw for mail, _ in read_copy(io.BytesIO(data), "box")]


@target(
    [_SEPARATOR + b"Content-Length: 2\nX-Gmail-Labels: Spam\n\na\n\n" + _SEPARATOR + b"To: a\n\n>From b\n"],
    b"\n\n%b|From - |>From | +9999|Status: D\n|X-Mozilla-Status: 0008\n|=?a?b?a?=|\x1f\x8b\x08" % _SEPARATOR,
)
def mbox(data):
    """No byte is read twice, and any text that is quoted into an mbox comes out whole."""
    with suppress(UserError):
        assert data.startswith(b"\x1f\x8b") or sum(map(len, _messages(data))) <= len(data)
    message = b"To: a\n\n" + data + b"\n"
    quoted = _SEPARATOR + re.sub(rb"\n(?=>*From )", b"\n>", message) + b"\n"
    assert _messages(quoted * 2) == [message] * 2


@target(
    [b"6  \nTo: a\n<?xml?><key>flags</key><integer>2</integer><key>date-received</key><real>1</real>"],
    b"9|99999999999999999999|\xef\xbb\xbf",
)
def emlx(data):
    """A damaged file is named as such, and any message comes out of a sound one whole."""
    with suppress(UserError):
        mail, _ = read_emlx(data, "a.emlx")
        assert len(mail.raw) < len(data)
    assert read_emlx(b"%d\n%b<?xml?>" % (len(data), data), "a.emlx")[0].raw == data


def _survives_export(data, read_file, spell):
    def read(content):
        with tempfile.NamedTemporaryFile() as file:
            file.write(content)
            file.flush()
            return read_file(file.name)

    try:
        items = read(data)
    except UserError:
        return
    assert read("\n".join(map(spell, items)).encode()) == items


@target(
    [
        b"ann+a@example.com user=bob@example.com expires=2030-01-31 # A note",
        b"*.example\n192.0.2.0/24 expires=30d\n::ffff:192.0.2.1",
        "https://例子.example:8080/a%20b?c domain=example.com".encode(),
    ],
    ODD_TEXT + b"|link:|mailto:|%|%25|%2e|/..|*|@|<|>|[|]|.|T23:59+23:59|xn--",
)
def list_file(data):
    """It is refused in one line, or what is read is the same after an export and an import."""
    reader = LineReader(Settings(), None, None, "")
    _survives_export(data, lambda path: read_list(path, reader), lambda item: format_line(item, True))


@target([b'cheap pills = 2  # A note\n"#1 offer"\t-1.5', "发票＝３".encode()], ODD_TEXT + b'|"|nan|1e3|,|;')
def keyword_file(data):
    """The same, to the six digits with which points are written."""

    def read(path):
        keywords = read_keywords(read_lines(path), 1.0).keywords
        return [replace(keyword, points=float(f"{keyword.points:g}")) for keyword in keywords]

    _survives_export(data, read, line_of)
