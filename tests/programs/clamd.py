"""A real clamd on loopback, which knows one harmless signature of our own and fetches none."""

import subprocess
import tempfile
from contextlib import contextmanager
from email.message import EmailMessage
from pathlib import Path

from tests.programs import LOOPBACK, free_port, is_listening, require, wait_until

MARKER = b"This sentence stands for a virus in the tests of spamguard."
NAME = "Spamguard.Test.Marker.UNOFFICIAL"  # clamd adds the last part to a signature that is not ClamAV's.
MAX_STREAM_BYTES = 3 * 2**20

CONFIG = """\
Foreground yes
DatabaseDirectory {folder}
TemporaryDirectory {folder}
LocalSocket {folder}/socket
TCPAddr {host}
TCPSocket {port}
StreamMaxLength {most}
"""


class Clamd:
    def __init__(self, folder):
        self.folder, self.port, self.socket = folder, free_port(), folder / "socket"
        self.address = f"{LOOPBACK}:{self.port}"

    @property
    def settings(self):
        """The start of a [virus] table, to which more keys may be added."""
        return f'[virus]\nclamd = "{self.address}"\n'

    def start(self):
        self.process = subprocess.Popen(
            [require("clamd"), "-c", self.folder / "clamd.conf"], stdout=subprocess.DEVNULL
        )
        wait_until(lambda: self.process.poll() is not None or is_listening(self.port))
        assert self.process.poll() is None

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def serve():
    with tempfile.TemporaryDirectory(prefix="spamguard-clamd-") as name:
        clamd = Clamd(Path(name))
        (clamd.folder / "own.ndb").write_text(f"{NAME.rpartition('.')[0]}:0:*:{MARKER.hex()}\n")
        config = CONFIG.format(folder=name, host=LOOPBACK, port=clamd.port, most=MAX_STREAM_BYTES)
        (clamd.folder / "clamd.conf").write_text(config)
        clamd.start()
        try:
            yield clamd
        finally:
            clamd.kill()


def infected(padding=0, marker=MARKER):
    """A message with the marker in a base64 attachment, after one of so many harmless bytes."""
    message = EmailMessage()
    message["From"], message["Subject"] = "sender@client.example", "The minutes"
    message.set_content("Here are the minutes of Monday's meeting.")
    for name, content in (("photo.bin", bytes(padding)), ("minutes.bin", marker)):
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message.as_bytes()
