"""Messages for each second of processor time on signed mail, at our milter and at Rspamd's.

Both verify SPF, DKIM and DMARC, against a name server on loopback, and Rspamd runs nothing else but its
classifier. Each message gets an author in one of 300 domains, and an RSA signature. It needs unbound.
"""

import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from clients import CLIENT_ADDRESS, Mail, fields_in
from filters import Spamguard
from harness import TrainingFolders, add_split, arguments, labelled, read, scratch, show, split
from peers import RspamdLean
from processes import isolate

from spamguard.checks.authentication.canonical import CanonicalBody, Header
from spamguard.signing import fields
from spamguard.signing.keys import RSA, Key

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.programs import unbound

DOMAINS = [f"sender{number}.net" for number in range(300)]  # Only ever looked up on loopback.

_KEPT_FIELD = re.compile(rb"(?!(?:from|dkim-signature|arc-[\w-]+|authentication-results):)[\w-]+:", re.I)


def signed(stored: bytes, key: Key) -> Mail:
    header, _, body = Mail.of(stored).text.replace(b"\0", b"").partition(b"\r\n\r\n")
    author = f"From: Ann <ann@{key.domain}>".encode()
    text = b"\r\n".join([author, *filter(_KEPT_FIELD.match, fields_in(header)), b"", body])
    parsed = Header(text)
    [(name, value)] = fields.signatures([key], parsed, CanonicalBody(text, parsed.body_start))
    return Mail(f"{name}: {value}\n".replace("\n", "\r\n").encode() + text, f"ann@{key.domain}")


def keys_for(domains: Iterable[str]) -> list[Key]:
    """They share one private key, which is slow to make."""
    private = fields.generate(RSA)
    return [Key(domain, "k", RSA, private, created_at=0.0) for domain in domains]


def records_of(keys: Iterable[Key]) -> dict[str, dict[str, str]]:
    """With these, what `signed` makes passes SPF, DKIM and DMARC."""
    records = {}
    for key in keys:
        records[key.domain] = {"TXT": f"v=spf1 ip4:{CLIENT_ADDRESS} -all"}
        records[f"_dmarc.{key.domain}"] = {"TXT": "v=DMARC1; p=reject"}
        records[key.name] = {"TXT": fields.record(key)}
    return records


def main() -> None:
    parser = arguments(__doc__)
    add_split(parser, train=1000, most=20_000)
    options = parser.parse_args()
    isolate()
    os.environ["SPAMGUARD_OFFLINE"] = "0"
    earlier, later = split(options.index, options.train, options.most)
    keys = keys_for(DOMAINS)
    mail = [signed(read(entry), keys[number % len(keys)]) for number, entry in enumerate(later)]
    show("filter", "messages", "per CPU second", "% that pass DKIM", "SPF", "DMARC")
    with scratch() as work, unbound.serve(records_of(keys)) as dns:
        folders = TrainingFolders.of(labelled(earlier), work)
        ours, theirs = Spamguard(work / "spamguard"), RspamdLean(work / "rspamd")
        (ours.home / "spamguard.toml").write_text(dns.settings)
        theirs.verify_senders(dns.address)
        for contender in (ours, theirs):
            contender.train(folders)
            with contender.serve("milter") as server:
                speed, sample = server.speed(mail), server.deliver(mail[:100])
            methods = (b"dkim=pass", b"spf=pass", b"dmarc=pass")
            passes = (
                100 * sum(method in one.reply.text for one in sample) / len(sample) for method in methods
            )
            show(contender.home.name, len(mail), speed.per_cpu_second, *passes)


if __name__ == "__main__":
    main()
