"""Judging a small message with the lists that the state folder holds."""

from spamguard.envelope import Envelope
from tests.support.classifier.models import open_without_starter
from tests.support.cli.commands import current_home, write_settings

ANN, BOB = "ann@example.com", "bob@example.com"


def message(author="pat@else.example", link=""):
    header = f"From: {author}\r\nContent-Type: text/html; charset=utf-8\r\n"
    return f'{header}\r\n<a href="{link}">Hi</a>\r\n'.encode()


def verdict(to=ANN, sender="", client="", **parts):
    engine = open_without_starter(current_home())
    return engine.scan(Envelope(sender, (to,), client), message(**parts))[0]


def found(**about):
    return " ".join(finding.name for finding in verdict(**about).findings)


def configure(text):
    write_settings(current_home(), text)
