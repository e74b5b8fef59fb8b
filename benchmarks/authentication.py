"""Measure how many messages a second one worker relays while DNS answers slowly, or not at all.

    python benchmarks/authentication.py HOME

HOME is a trained state folder, which is copied. Every message is signed, and comes from a domain of its
own, so the cache saves no query. It needs unbound, openssl and the `dev` extra.
"""

import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import AbstractContextManager
from pathlib import Path

from clients import CLIENT_ADDRESS, Mail
from filters import Spamguard
from harness import show, with_crlf
from processes import cpu_seconds, wait_until_idle

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.programs import spamguard, unbound
from tests.support.authentication import signing

MESSAGES, CONNECTIONS = 2400, 150
DELAY_SECONDS = 0.1


def signed_mail() -> tuple[list[Mail], dict[str, dict[str, str]]]:
    """The messages and their domains' records. The texts are those of corpus/."""
    key = signing.key_pair("rsa", 2048)[1]
    texts = [with_crlf(path.read_bytes()) for path in sorted(spamguard.HAM.iterdir())]
    mail, records = [], {}
    for number in range(MESSAGES):
        domain = f"sender{number}.example"
        header, _, body = texts[number % len(texts)].partition(b"\r\n\r\n")
        others = [line for line in header.split(b"\r\n") if not line.startswith(b"From:")]
        text = b"\r\n".join([f"From: ann@{domain}".encode(), *others, b"", body])
        text = signing.signed(text, domain)  # type: ignore[no-untyped-call]
        mail.append(Mail(text, f"ann@{domain}", forwarded_for=CLIENT_ADDRESS))
        records[domain] = {"TXT": f"v=spf1 ip4:{CLIENT_ADDRESS} -all"}
        records[f"_dmarc.{domain}"] = {"TXT": "v=DMARC1; p=reject"}
        records[f"rsa._domainkey.{domain}"] = {"TXT": key}
    return mail, records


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
            seconds, used = time.monotonic() - began, cpu_seconds(*server.pids) - used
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
