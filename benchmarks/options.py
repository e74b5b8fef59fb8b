"""What each option costs at the milter of one worker, which judges by the starter model.

Greylisting is set to look up every message, and each comes from a new sender, so each is also written down.
Outgoing mail is counted against its sender's limits. clamd and PostgreSQL are those of the tests: clamd knows
one signature, and PostgreSQL does not wait for its disk. Their processor time is shown apart from ours.
"""

import re
import statistics
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from clients import CLIENT_ADDRESS, Mail
from filters import Spamguard
from harness import arguments, evenly, read, scratch, show
from processes import cpu_seconds, run

from spamguard.evaluation.index import read_index

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.programs import clamd, postgresql

DOMAIN = "example.com"
LONE_MESSAGES = 200  # They also warm the worker up.

_OUTGOING = f"""[outgoing]
networks = ["{CLIENT_ADDRESS}"]
max_recipients = 1000000
max_spam_recipients = 1000000
"""
OPTIONS = {
    "none": "",
    "greylist": "[greylist]\nenabled = true\ngood_under = -1000\n",
    "rate-limits": "[rate_limit]\nper_client = 1000000\nper_recipient = 1000000\n",
    "outgoing": _OUTGOING,
    "signing": _OUTGOING,
    "clamd": "",
}
DATABASES = ["sqlite", "postgresql"]
_WITH_QUERIES = ("none", "greylist", "rate-limits", "outgoing")
_AUTHOR = re.compile(rb"(?im)^From:.*\n(?:[ \t].*\n)*")


def from_our_users(stored: list[bytes]) -> Iterator[Mail]:
    """Only their mail is signed."""
    for number, raw in enumerate(stored):
        author = f"user{number}@{DOMAIN}"
        yield Mail(
            f"From: {author}\r\n".encode() + _AUTHOR.sub(b"", Mail.of(raw).text), author, "bob@client.example"
        )


def measure(option: str, database: str, mail: list[Mail]) -> None:
    with ExitStack() as stack:
        site, settings, others = Spamguard(stack.enter_context(scratch()) / "home"), OPTIONS[option], []
        if database == "postgresql":
            store = stack.enter_context(postgresql.serve())
            settings += f'[store]\nurl = "{store.new_database()}"\n'
            others.append(int((store.folder / "data/postmaster.pid").read_text().split()[0]))
        if option == "clamd":
            scanner = stack.enter_context(clamd.serve())
            settings += scanner.settings
            others.append(scanner.process.pid)
        (site.home / "spamguard.toml").write_text(settings)
        if option == "signing":
            run(*site.command("dkim", "create", DOMAIN))
        server = stack.enter_context(site.serve("milter"))
        lone, rest = mail[:LONE_MESSAGES], mail[LONE_MESSAGES:] or mail
        answers = server.send(lone, connections=1)
        if option == "signing":
            assert all(b"DKIM-Signature" in one.reply.text for one in answers if one.reply.text[-1:] in b"ac")
        used = cpu_seconds(*others)
        speed = server.speed(rest, may_defer=option == "greylist")
        theirs = (cpu_seconds(*others) - used) / len(rest) * 1000 if others else ""
        show(option, database, *speed, statistics.median(one.seconds for one in answers) * 1000, theirs)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--most", type=int, default=3000, help="messages for each row (%(default)s)")
    parser.add_argument("--options", nargs="+", choices=OPTIONS, default=OPTIONS)
    parser.add_argument("--databases", nargs="+", choices=DATABASES, default=DATABASES)
    chosen = parser.parse_args()
    mail = list(from_our_users([read(entry) for entry in evenly(read_index(chosen.index), chosen.most)]))
    show("option", "database", "per CPU second", "per second", "a lone message, ms", "their CPU ms")
    for database in chosen.databases:
        for option in chosen.options:
            if database == "sqlite" or option in _WITH_QUERIES:
                measure(option, database, mail)


if __name__ == "__main__":
    main()
