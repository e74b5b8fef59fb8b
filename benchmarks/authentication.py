"""Measure how many messages a second one worker relays while DNS answers slowly, or not at all.

    python benchmarks/authentication.py HOME

HOME is a trained state folder, which is copied. Every message is signed, and comes from a domain of its
own, so the cache saves no query. It needs unbound and the `dev` extra.
"""

import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import AbstractContextManager
from itertools import cycle
from pathlib import Path

from clients import CLIENT_ADDRESS, Mail
from filters import Spamguard
from harness import SAMPLE, show
from processes import cpu_seconds, wait_until_idle
from signed import keys_for, records_of, signed

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.programs import unbound

MESSAGES, CONNECTIONS = 2400, 150
DELAY_SECONDS = 0.1


def signed_mail() -> tuple[list[Mail], dict[str, dict[str, str]]]:
    """The messages and their domains' records. The texts are those of corpus/."""
    keys = keys_for(f"sender{number}.example" for number in range(MESSAGES))
    texts = cycle([path.read_bytes() for path in sorted((SAMPLE / "ham").iterdir())])
    return [signed(next(texts), key)._replace(forwarded_for=CLIENT_ADDRESS) for key in keys], records_of(keys)


def measure(
    title: str, home: Path, mail: list[Mail], dns_server: AbstractContextManager[unbound.Unbound]
) -> None:
    with dns_server as dns, tempfile.TemporaryDirectory() as copy:
        shutil.copytree(home, copy, dirs_exist_ok=True)
        Path(copy, "spamguard.toml").write_text(dns.settings)
        os.environ["SPAMGUARD_OFFLINE"] = "0"
        with Spamguard(Path(copy)).serve("smtp") as server:
            wait_until_idle(*server.pids)
            began, used = time.monotonic(), cpu_seconds(*server.pids)
            answers = server.deliver(mail, CONNECTIONS)
            seconds, used = time.monotonic() - began, max(cpu_seconds(*server.pids) - used, 0.01)
    arrived = (text for answer in answers for text in answer.copies)
    outcomes = Counter(text.partition(b" dmarc=")[2].split()[0].decode() for text in arrived)
    show(title, len(mail) / seconds, len(mail) / used, dict(outcomes))


def main(home: Path) -> None:
    mail, records = signed_mail()
    show("DNS", "per second", "per CPU second", "DMARC")
    measure("slow", home, mail, unbound.serve(records, delay=DELAY_SECONDS))
    measure("dead", home, mail, unbound.serve(timeout=["."]))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
