"""Sample mail, and the filter as a process of its own."""

import subprocess

from tests.programs import PATIENCE
from tests.programs.spamguard import COMMAND, HAM, SPAM

SEPARATOR = b"From ann@client.example Sat Jan  2 10:15:00 2027\n"
FORGED = b"X-Spam-Flag: YES\nx-spam-status: Yes, score=99.0\n\trequired=5.0\nX-Spam: Yes\n"
GOOD = (HAM / "02-en.eml").read_bytes().replace(b"\r\n", b"\n")
BAD = (SPAM / "05-en.eml").read_bytes().replace(b"\r\n", b"\n")
PADDING = b"more text\n" * 100_000  # Past what a pipe holds, and what spamc sends by default.
# A model of a hundred messages is cautious, so the line is drawn between those two.
POLICY = "[policy]\ntag_at = 0.5\n"
FILTER = (*COMMAND, "filter")


def run(message, command=FILTER, **options):
    return subprocess.run(command, input=message, capture_output=True, timeout=PATIENCE, **options)


def filtered(message, *arguments):
    result = run(message, (*FILTER, *arguments))
    assert result.returncode == 0, result.stderr
    return result.stdout


def crlf(message):
    return message.replace(b"\n", b"\r\n")
