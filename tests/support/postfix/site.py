"""A mail site made from one folder of config/postfix/, with nothing changed but where it listens."""

import re
import shutil
import smtplib
import subprocess
from contextlib import ExitStack, contextmanager

from spamguard.spool.store import Spool
from tests.programs import CHECKOUT, LOOPBACK, PATIENCE, free_port, spamguard, wait_until
from tests.programs.postfix import SENDER, STRANGER, postfix

MILTER, MILTER_SOCKET = MILTERS = ("milter", "milter-socket")
IN_FRONT, BEFORE_QUEUE, AFTER_QUEUE = RELAYS = ("in-front", "before-queue", "after-queue")
SET_UPS = MILTERS + RELAYS
QUEUE = "/var/spool/postfix"

ANN, BOB, EVE = "ann@example.com", "bob@example.com", "eve@example.com"
# Ann has the defaults. Whatever a message scores, Bob accepts it and Eve rejects it.
POLICIES = f"""
[user."{BOB}"]
tag_at = 1000.0

[user."{EVE}"]
tag_at = -1000.0
reject_at = -999.0
"""


class Site:
    def __init__(self, set_up, home):
        self.set_up = set_up
        self.home = home
        self.port, self.filter_port, self.return_port = free_port(), free_port(), free_port()
        self._filter = ExitStack()

    def snippet(self, name):
        text = (CHECKOUT / "config/postfix" / self.set_up / name).read_text()
        ports = {"11332": self.filter_port, "10025": self.filter_port, "10026": self.return_port}
        ports["10027"] = self.return_port
        text = re.sub("|".join(ports), lambda match: str(ports[match[0]]), text)
        return re.sub(r"(?m)^smtp(?= +inet)|0\.0\.0\.0:25\b", f"{LOOPBACK}:{self.port}", text)

    @contextmanager
    def running(self, sample_home):
        shutil.copytree(sample_home.folder, self.home.folder, dirs_exist_ok=True)
        with self._postfix() as self.postfix, self._filter:
            queue = self.postfix.folder / "queue"
            settings = self.snippet("spamguard.toml").replace(QUEUE, str(queue))
            self.home.settings.write_text(settings + POLICIES)
            self._filter_address = self.port if self.set_up == IN_FRONT else self.filter_port
            if self.set_up == MILTER_SOCKET:
                make_folder = re.search("install -d .*", settings)[0].replace("-o spamguard", "-o root")
                subprocess.run(make_folder.split(), check=True)
                self._filter_address = queue / "spamguard/milter"
            self._start_filter()
            yield self

    @contextmanager
    def filter_down(self):
        self._filter.close()
        try:
            yield
        finally:
            self._start_filter()

    def connect(self, port=None, source=STRANGER):
        return smtplib.SMTP(LOOPBACK, port or self.port, "mail.client.example", PATIENCE, (source, 0))

    def send(self, message, *recipients, sender=SENDER, mail_options=(), rcpt_options=()):
        """Send as a stranger would. Returns the recipients that were refused, if only some were."""
        with self.connect() as client:
            on_the_wire = message.replace(b"\n", b"\r\n")
            return client.sendmail(sender, recipients, on_the_wire, mail_options, rcpt_options)

    def collect(self):
        """As `Postfix.collect`, once the spool's copies have got there."""
        wait_until(lambda: not Spool(self.home).list())
        return self.postfix.collect()

    def _postfix(self, settings="", services="", **options):
        if self.set_up in RELAYS:
            return postfix(
                self.snippet("master.cf") + services, port=self.return_port, settings=settings, **options
            )
        in_chroot = f"{LOOPBACK}:{self.port} inet n - y - - smtpd\n"  # As Debian runs it.
        return postfix(
            in_chroot + self.snippet("master.cf") + services,
            port=self.port,
            settings=self.snippet("main.cf") + settings,
            **options,
        )

    def _start_filter(self):
        daemon = spamguard.serve("--workers", 1, port=self._filter_address, home=self.home)
        self.filter = self._filter.enter_context(daemon)
