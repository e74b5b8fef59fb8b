"""What `spamguard held` shows of a spooled copy."""

import os
import subprocess

from tests.programs import PATIENCE, spamguard
from tests.support.store.sites import hold

TEXT = b"Subject: \x1b]0;a title\x07\r\n\r\nHello\r\n"


def test_a_terminal_gets_no_escape_sequence_and_a_pipe_gets_every_byte(home):
    home.create()
    name = hold(home, TEXT)
    assert spamguard.run("held", "show", name, home=home).stdout.encode() == TEXT
    ours, theirs = os.openpty()
    with os.fdopen(ours, "rb", buffering=0) as screen, os.fdopen(theirs, "wb") as terminal:
        command, environment = [*spamguard.COMMAND, "held", "show", name], spamguard.environment(home)
        subprocess.run(command, stdout=terminal, env=environment, timeout=PATIENCE, check=True)
        assert screen.readline() == rb"Subject: \x1b]0;a title\x07" + b"\r\n"
