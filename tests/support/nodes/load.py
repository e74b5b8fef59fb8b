"""Steady numbered mail, every third message of it from a blocked sender, and a record of what got 250."""

import itertools
import re
import smtplib
import threading
from contextlib import contextmanager, suppress

from tests.integration.nodes.conftest import BLOCKED_DOMAIN
from tests.programs import LOOPBACK, PATIENCE, wait_until

CONNECTIONS = 2  # To each node.
PAUSE_SECONDS = 0.005


class Load:
    def __init__(self):
        self.accepted, self.refused = [], []
        self.stopping, self._numbers = threading.Event(), itertools.count()

    def wait_for_more(self, count=60):
        goal = len(self.accepted) + count
        wait_until(lambda: len(self.accepted) >= goal)

    def send(self, port):
        """Until it is told to stop, or the node dies."""
        with suppress(OSError), smtplib.SMTP(LOOPBACK, port, "client.example", PATIENCE) as client:
            while not self.stopping.wait(PAUSE_SECONDS):
                number = next(self._numbers)
                sender = f"eve@{BLOCKED_DOMAIN}" if number % 3 == 0 else "ann@client.example"
                try:
                    client.sendmail(sender, "load@example.com", f"From: {sender}\n\nNumber {number}.\n")
                    self.accepted.append(number)
                except smtplib.SMTPResponseException:
                    self.refused.append(number)


@contextmanager
def under_load(nodes):
    load = Load()
    threads = [threading.Thread(target=load.send, args=[node.daemon.port]) for node in nodes * CONNECTIONS]
    for thread in threads:
        thread.start()
    try:
        load.wait_for_more()
        yield load
    finally:
        load.stopping.set()
        for thread in threads:
            thread.join()


def numbers_in(texts):
    return [int(found[1]) for text in texts if (found := re.search(rb"Number (\d+)\.", text))]
