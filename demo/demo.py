"""Train on the sample, send new mail through the real relay, and show what became of each message.

sender -> spamguard serve -> a sink that stands in for the mail server, all on loopback.
"""

import email
import email.policy
import os
import smtplib
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from email.message import Message
from pathlib import Path

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, Envelope, Session

DEMO = Path(__file__).resolve().parent
CORPUS = DEMO.parent / "corpus"
SETTINGS = DEMO / "spamguard.toml"
SPAMGUARD = (sys.executable, "-m", "spamguard")
LOOPBACK = "127.0.0.1"
START_SECONDS = 60

MAIL = {
    "meeting.eml": ["ann@example.com"],
    "meeting-zh.eml": ["ann@example.com"],
    "invoices-zh.eml": ["ann@example.com"],
    "lottery.eml": ["ann@example.com", "bob@example.com"],
    "pills.eml": ["eve@example.com"],
}


class Sink:
    """Keeps the last message that arrived for each recipient."""

    def __init__(self) -> None:
        self.arrived: dict[str, Message] = {}

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:  # noqa: N802
        for recipient in envelope.rcpt_tos:
            self.arrived[recipient] = email.message_from_bytes(envelope.original_content or b"")
        return "250 2.0.0 Ok"


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="spamguard-demo-") as home:
        os.environ.update(SPAMGUARD_HOME=home, SPAMGUARD_OFFLINE="1")
        print("1. Training on the sample in corpus/\n", flush=True)
        subprocess.run([*SPAMGUARD, "train", "--ham", CORPUS / "ham", "--spam", CORPUS / "spam"], check=True)

        print(f"\n2. Starting the relay with these settings\n\n{SETTINGS.read_text()}")
        sink = Sink()
        with listening(sink) as next_hop, relay(next_hop, SETTINGS, Path(home) / "log") as client:
            print("3. Sending mail that it has not seen")
            for name, recipients in MAIL.items():
                send(client, (DEMO / "mail" / name).read_bytes(), recipients, sink)
    print("\nNext, train on your own mail: .venv/bin/spamguard train --ham PATH --spam PATH")


def send(client: smtplib.SMTP, raw: bytes, recipients: list[str], sink: Sink) -> None:
    message = email.message_from_bytes(raw, policy=email.policy.default)
    print(f"\n{message['Subject']}")
    try:
        client.sendmail(message["From"].addresses[0].addr_spec, recipients, raw.replace(b"\n", b"\r\n"))
    except smtplib.SMTPDataError as refusal:
        if refusal.smtp_code < 500:
            raise
        print(f"  {', '.join(recipients)}  REJECTED   {refusal.smtp_code} {os.fsdecode(refusal.smtp_error)}")
        return
    for recipient in recipients:
        copy = sink.arrived.pop(recipient)
        outcome = "TAGGED" if copy["X-Spam-Flag"] == "YES" else "delivered"
        print(f"  {recipient}  {outcome:9}  X-Spam-Status: {copy['X-Spam-Status']}")


@contextmanager
def listening(sink: Sink) -> Iterator[int]:
    controller = Controller(sink, hostname=LOOPBACK, port=free_port(), server_hostname="mx.example.com")
    controller.start()
    try:
        yield controller.port
    finally:
        controller.stop()


@contextmanager
def relay(next_hop: int, settings: Path, log: Path) -> Iterator[smtplib.SMTP]:
    """Run `spamguard serve`, and give a client that is connected to it."""
    port = free_port()
    options = ["--workers", "1", "--smtp", f"{LOOPBACK}:{port}", "--next-hop", f"{LOOPBACK}:{next_hop}"]
    with log.open("wb") as errors:
        daemon = subprocess.Popen([*SPAMGUARD, "serve", "--config", settings, *options], stderr=errors)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not (client := connect(port)):
            if daemon.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"The relay did not start: {log.read_text()}")
            time.sleep(0.05)
        with client:
            yield client
    finally:
        daemon.terminate()
        daemon.wait()


def connect(port: int) -> smtplib.SMTP | None:
    try:
        return smtplib.SMTP(LOOPBACK, port, local_hostname="mail.client.example", timeout=START_SECONDS)
    except ConnectionRefusedError:
        return None


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as listener:
        return int(listener.getsockname()[1])


if __name__ == "__main__":
    main()
