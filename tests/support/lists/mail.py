"""Judging a small message with the lists that the state folder holds."""

from msgspec.structs import replace

from spamguard.checks.phishing import SignSettings
from spamguard.envelope import Envelope
from spamguard.pipeline import Pipeline
from spamguard.site import load_settings
from tests.support.cli.commands import current_home, write_settings

ANN, BOB = "ann@example.com", "bob@example.com"


def message(author="pat@else.example", link=""):
    header = f"From: {author}\r\nContent-Type: text/html; charset=utf-8\r\n"
    return f'{header}\r\n<a href="{link}">Hi</a>\r\n'.encode()


def verdict(to=ANN, sender="", client="", **parts):
    home = current_home()
    engine = Pipeline.open(home, replace(load_settings(home, None), signs=SignSettings(max_points=0)))
    return engine.scan(Envelope(sender, (to,), client), message(**parts))[0]


def found(**about):
    return " ".join(finding.name for finding in verdict(**about).findings)


def configure(text):
    write_settings(current_home(), text)
