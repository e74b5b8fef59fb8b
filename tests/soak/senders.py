"""A mail server in front of each server: it keeps every message, and tries again, until it has an answer."""

import ipaddress
import itertools
import queue
import random
import smtplib
import struct
import threading
import time
from contextlib import closing, contextmanager, suppress

from tests.programs import LOOPBACK, PATIENCE, milter
from tests.soak import mail
from tests.support.servers.clients import connect, read_to_end

CONNECTIONS = 4  # To each server.
MESSAGES_A_CONNECTION = 20
RETRY_SECONDS = 0.05
TRICKLE_SECONDS = 2
STRANGERS = ipaddress.ip_network(
    "198.18.0.0/15"
)  # RFC 2544. They are only named, in XFORWARD or to the milter.
NUMBERS_A_STRANGER = 250  # A dozen of them are its messages, which is over its rate limit.
RATE_LIMITED = "deferred by a rate limit"
_DEFERRALS = {
    "Greylisted": "deferred by greylisting",
    "Too much mail": RATE_LIMITED,
    "scanned for viruses": "deferred for want of clamd",
}
# What the clients raise for an answer that is cut short.
_TRY_AGAIN = (OSError, AssertionError, ValueError, struct.error)


class RefusedError(Exception):
    """For good."""


class DeferredError(Exception):
    """With the reply."""


class SmtpSender:
    def __init__(self, port, _ledger):
        self._client = smtplib.SMTP(LOOPBACK, port, "client.example", PATIENCE)
        self.close = self._client.close

    def send(self, number, client):
        self._client.ehlo_or_helo_if_needed()
        self._expect_250(*self._client.docmd("XFORWARD", f"ADDR={client}"))
        self._expect_250(*self._client.mail(mail.sender_of(number)))
        for recipient in mail.recipients_of(number):
            self._expect_250(*self._client.rcpt(recipient))
        self._expect_250(*self._client.data(mail.text_of(number)))

    def _expect_250(self, code, text):
        if code >= 500:
            raise RefusedError(code, text)
        if code != 250:
            raise DeferredError(text)


class MilterSender(milter.Client):
    def __init__(self, port, ledger):
        super().__init__(port)
        self._ledger, self.close = ledger, self.__exit__
        self._client = None

    def get(self):
        reply = super().get()
        if reply.startswith(b"y"):
            raise RefusedError(reply) if reply.startswith(b"y5") else DeferredError(reply)
        self._is_discarded = reply == b"d"
        return b"c" if self._is_discarded else reply

    def send(self, number, client):
        if client != self._client:
            self.put(b"K")  # The next session, on the same connection.
            self.greet(client)
            self._client = client
        recipients = mail.recipients_of(number)
        outcome = super().send(mail.text_of(number), *recipients, sender=mail.sender_of(number))
        if not self._is_discarded:
            staying = [to for to in recipients if to not in outcome.removed]
            self._ledger.find("delivered", outcome.message, staying)


class SpamdSender:
    def __init__(self, port, ledger):
        self._port, self._ledger = port, ledger

    def send(self, number, _client):
        text, recipients = mail.text_of(number), mail.recipients_of(number)
        request = f"PROCESS SPAMC/1.5\r\nUser: {','.join(recipients)}\r\nContent-length: {len(text)}\r\n\r\n"
        with connect((LOOPBACK, self._port)) as connection:
            connection.sendall(request.encode() + text)
            head, marked = read_to_end(connection).split(b"\r\n\r\n", 1)
        status, *fields = head.split(b"\r\n")
        assert status.endswith(b" 0 EX_OK")
        assert b"Content-length: %d" % len(marked) in fields
        self._ledger.find("delivered", marked, recipients)

    def close(self):
        """Each request has a connection of its own."""


_SENDERS = {"smtp": SmtpSender, "milter": MilterSender, "spamd": SpamdSender}


class Senders:
    def __init__(self, ports, ledger):
        """`ports` has one for each daemon, by server."""
        self._ports, self._ledger = ports, ledger
        self._moved, self._spare_addresses = {}, itertools.count(1)
        self._queues = {server: queue.SimpleQueue() for server in ports}
        self._offered = self._awaited = 0
        self._answers, self._is_closed = threading.Semaphore(0), False
        for server in [*ports] * CONNECTIONS:
            threading.Thread(target=self._work, args=[server], daemon=True).start()

    def offer(self, count):
        """So many more for each server."""
        first, self._offered = self._offered, self._offered + count * len(self._ports)
        for number in range(first, self._offered):
            self._queues[mail.server_of(number)].put(number)

    @contextmanager
    def trickling(self, count):
        """Offers so many, a little at a time, and as the block ends all that are left."""
        over = threading.Event()

        def trickle():
            for _ in range(count):
                over.wait(TRICKLE_SECONDS / count)
                self.offer(1)

        (thread := threading.Thread(target=trickle)).start()
        try:
            yield
        finally:
            over.set()
            thread.join()

    def wait_for_answers(self, count=None):
        """For so many more, or else for all."""
        goal = self._offered if count is None else self._awaited + count
        while self._awaited < goal:
            assert self._answers.acquire(timeout=PATIENCE), "mail has stopped flowing"
            self._awaited += 1

    def close(self):
        self._is_closed = True

    def _work(self, server):
        while not self._is_closed:
            with suppress(queue.Empty):
                self._converse(server, self._queues[server].get(timeout=RETRY_SECONDS))

    def _converse(self, server, number):
        """On one connection. Raises queue.Empty when there is nothing more to send."""
        try:
            with closing(_SENDERS[server](random.choice(self._ports[server]), self._ledger)) as sender:
                for _ in range(MESSAGES_A_CONNECTION - 1):
                    self._send(sender, number)
                    number = self._queues[server].get_nowait()
                self._send(sender, number)
        except (DeferredError, *_TRY_AGAIN) as error:
            reasons = [name for text, name in _DEFERRALS.items() if text in str(error)]
            self._ledger.events.extend(reasons)
            if RATE_LIMITED in reasons:  # Rather than wait for an hour, it comes from another address.
                self._moved[number] = STRANGERS[-next(self._spare_addresses)]
            self._ledger.retried.append(number)
            self._queues[server].put(number)
            time.sleep(RETRY_SECONDS)

    def _client_of(self, number):
        if (kind := mail.kind_of(number)) == mail.FROM_STRANGER:
            return str(self._moved.get(number) or STRANGERS[number // NUMBERS_A_STRANGER])
        return mail.OWN_CLIENT if kind == mail.OUTGOING else mail.USUAL_CLIENT

    def _send(self, sender, number):
        try:
            sender.send(number, self._client_of(number))
            self._ledger.acknowledged.append(number)
        except RefusedError as refusal:
            self._ledger.refuse(number, refusal)
        self._answers.release()
