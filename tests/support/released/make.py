"""Runs a released version through three weeks of a site's life, and keeps the site that it leaves.

    python -m tests.support.released.make NAME PYTHON CHECKOUT [--postgresql]

CHECKOUT is the release's source, and PYTHON has its dependencies. Only its commands and its daemon write to
the site. For the earlier days their clock is set back.
"""

import json
import os
import shutil
import smtplib
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from spamguard.home import Home
from tests.programs import LOOPBACK, free_port, milter, postgresql, spamguard, unbound
from tests.support import released
from tests.support.released import ANN, BOB, CAT, DAN
from tests.support.smtp.peers import Hop

SETTINGS = """\
[user."bob@example.com"]
quarantine_at = 5

[user."abuse@example.com"]
tag_at = 1000

[aliases]
"info@example.com" = "ann@example.com"

[quarantine]
domains = ["example.com"]
"""
LAUNCH = (
    "import sys, time; sys.path.insert(0, {checkout!r}); now = time.time; "
    "time.time = lambda: now() - {seconds}; from spamguard.cli import main; main()"
)
PAT, SENT_ID, LISTED_HOST = "pat@client.example", "<plans.1@example.com>", "pills.spam.example"
SHOWN = [
    ("block", "list"),
    ("allow", "list"),
    ("keywords", "list"),
    ("profile", "show", "--user", ANN),
    ("history", "--json", "--to", BOB),
    ("history", "--json", "--from", PAT),
    ("quarantine", "list", "--json"),
    ("held", "list"),
    *(("user", "export", user) for user in (ANN, BOB, CAT)),
]


SPAM = (spamguard.SPAM / "01-en.eml").read_bytes()
JUNKED = (
    b"From: Harbour Club <news@club.example>\r\nSubject: Spring sailing dates\r\n\r\n"
    b"Dear members, the spring series begins on the first Saturday in April. Boats go into the water the\r\n"
    b"week before, and we need volunteers for the crane, the kitchen and the safety boat. Please pay your\r\n"
    b"mooring fee by the end of March, and bring proof of insurance to the office when you collect a key.\r\n"
)


def letter(author=PAT, fields="", text="Shall we meet at noon, and go through the agenda together?"):
    return f"From: {author}\r\n{fields}Subject: Plans\r\n\r\n{text}\r\n".encode()


def advertisement(sender):
    text = SPAM.partition(b"Subject:")[2].replace(b"coinrocket.test", LISTED_HOST.encode())
    return b"From: %b\nSubject:%b" % (sender.encode(), text)


def probes():
    """Users, and mail for them in which some stored thing shows as a finding."""
    received = f"Received: from client.example (client.example [{released.PAT_CLIENT}]) by mx.example.com\r\n"
    yield ANN, f"Return-Path: <{PAT}>\r\n{received}".encode() + letter()
    yield ANN, f"Return-Path: <{PAT}>\r\n{received}".encode() + letter(PAT, f"In-Reply-To: {SENT_ID}\r\n")
    yield ANN, letter("bore@else.example")
    yield ANN, letter("new@else.example", text="A timeshare with cheap pills, near the regatta.")
    yield DAN, letter("new@else.example", text=f"See http://{LISTED_HOST}/join today.")
    yield ANN, JUNKED
    yield DAN, JUNKED


class Release:
    def __init__(self, python, checkout, home):
        self.python, self.checkout, self.home = python, checkout, home

    def command(self, hours_ago=0):
        return self.python, "-P", "-c", LAUNCH.format(checkout=self.checkout, seconds=3600 * hours_ago)

    def run(self, *arguments, stdin=b""):
        return spamguard.run(*arguments, stdin=stdin, home=self.home, command=self.command()).stdout

    @contextmanager
    def milter(self, hours_ago):
        options = {"port": (port := free_port()), "home": self.home, "command": self.command(hours_ago)}
        with spamguard.serve("--milter", f"{LOOPBACK}:{port}", **options), milter.Client(port) as client:
            client.greet(released.PAT_CLIENT)
            yield client


def take_mail(release):
    """Pat earns a good record, a host is listed, and Ann awaits a reply."""
    for days_ago in (21, 16, 11, 6):
        with release.milter(24 * days_ago) as client:
            client.send(letter(), ANN, sender=PAT)
    with release.milter(2) as client:
        for first in range(0, 600, 10):
            links = " ".join(f"http://site{number}.example/" for number in range(first, first + 10))
            client.send(letter("list@links.example", text=links), "abuse@example.com")
        for _ in range(released.HISTORY_ROWS):
            client.send(letter("cron@host.example"), "abuse@example.com")
        client.send(advertisement("x@a.example"), CAT, sender="x@a.example")
    with release.milter(0) as client:
        for sender in ("x@b.example", "x@c.example"):
            client.send(advertisement(sender), CAT, sender=sender)
        client.send(letter(), ANN, sender=PAT)
        client.send(letter(ANN, f"Message-ID: {SENT_ID}\r\n"), PAT, sender=ANN, login="ann")


def take_commands(release):
    release.run("block", "add", "pest.example", "198.51.100.0/28", "link:bad.example", "--note", "发票")
    release.run("block", "add", "--user", ANN, "bore@else.example", "--expires", "2100-01-31")
    release.run("allow", "add", "--domain", "example.com", "partner.example")
    release.run("keywords", "add", "代开发票", "cheap pills", "--points", 2)
    release.run("keywords", "add", "--user", ANN, "regatta", "--points", -1)
    release.run("profile", "add", "--user", ANN, "--unwanted", "timeshare")
    release.run("learn", "--ham", "--user", ANN, *sorted(spamguard.HAM.iterdir())[:4])
    release.run("learn", "--ham", "--user", CAT, "-", stdin=letter(text="See http://shop.example/ today."))
    release.run("learn", "--spam", *sorted(spamguard.SPAM.iterdir())[5:7])
    for user in (ANN, BOB, CAT):
        release.run("learn", "--spam", "--user", user, "-", stdin=JUNKED)


def relay(release, hop, messages, *recipients):
    with (
        spamguard.relay(hop.port, home=release.home, command=release.command()) as daemon,
        smtplib.SMTP(LOOPBACK, daemon.port, "client.example") as client,
    ):
        for raw in messages:
            client.sendmail("vip@coinrocket.test", recipients, raw.replace(b"\n", b"\r\n"))


def live(release, scratch, hop, settings):
    release.home.settings.write_text(f'{SETTINGS}server = "{LOOPBACK}:{hop.port}"\n{settings}')
    examples = ["--ham", spamguard.HAM, "--spam", spamguard.SPAM, "--spam", "-"]
    # Its weights make a far smaller archive than those of the default kind.
    release.run("train", *examples, "--model", "multinomial", stdin=advertisement("x@d.example"))
    take_mail(release)
    relay(
        release,
        hop,
        [path.read_bytes() for path in sorted(spamguard.SPAM.iterdir())[: released.QUARANTINED]],
        BOB,
    )
    take_commands(release)
    shown = list(SHOWN)
    if is_second := "backup" in release.run("--help"):
        release.run("profile", "threshold", "--user", CAT, 7)
        release.run("console", "password", stdin=released.PASSWORD.encode())
        shown.append(("profile", "threshold"))
    release.run("maintain", *["--nightly"] * is_second)
    hop.on(".", None, "451 4.3.0 Try later")  # The second copy goes into the spool.
    relay(release, hop, [SPAM], DAN, "abuse@example.com")
    seen = {}
    if is_second:
        with release.home.settings.open("a") as file:
            file.write('[console]\nurl = "https://spam.example.com"\n')
        seen["token"] = release.run("console", "link", "--user", DAN).strip().rpartition("=")[2]
    seen |= {"made_at": time.time(), "shown": [(command, release.run(*command)) for command in shown]}
    seen["probes"] = [
        (
            user,
            raw.decode(),
            json.loads(release.run("score", "--json", "--online", "--user", user, "-", stdin=raw)),
        )
        for user, raw in probes()
    ]
    (scratch / "seen.json").write_text(json.dumps(seen, indent=1))
    release.home.settings.write_text(SETTINGS)  # Without the ports of this run.
    if is_second and not release.home.database_url:
        release.run("backup", scratch / "backup.zip")


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member


def main(name, python, checkout, *flags):
    os.environ["TZ"] = "UTC"
    os.environ.pop("SPAMGUARD_OFFLINE", None)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        settings, url = stack.enter_context(unbound.serve(released.ZONES)).settings + "\n", None
        if "--postgresql" in flags:
            url = stack.enter_context(postgresql.serve()).new_database()
            settings += f'[store]\nurl = "{url}"\n'
        (home := Home(scratch / "home", url)).create()
        live(Release(python, checkout, home), scratch, stack.enter_context(closing(Hop())), settings)
        if url:
            options = ["--no-owner", "--rows-per-insert=100", "--file", scratch / "dump.sql"]
            subprocess.run([shutil.which("pg_dump"), *options, url], check=True)
        with tarfile.open(released.FOLDER / f"{name}.tar.xz", "w:xz") as archive:
            for path in sorted(scratch.iterdir()):
                archive.add(path, path.name, filter=anonymous)


if __name__ == "__main__":
    main(*sys.argv[1:])
