"""What a keyword list costs for each message, and to load: `python benchmarks/keywords.py INDEX LIST`.

INDEX has a label and a message's path on each line, as for `spamguard evaluate`.
"""

import sys
import tempfile
import time
from pathlib import Path

from harness import evenly, read

from spamguard.checks.check import Judgement, Scan
from spamguard.checks.keywords import KeywordCheck, Keywords, store
from spamguard.checks.keywords.store import DEFAULT_POINTS
from spamguard.checks.keywords.typed import read_keywords
from spamguard.cli.terminal import read_lines
from spamguard.db.database import writing
from spamguard.db.revisions import Snapshots
from spamguard.envelope import Envelope
from spamguard.evaluation.index import read_index
from spamguard.home import Home
from spamguard.message.parse import parse
from spamguard.message.record import Message
from spamguard.pipeline.policy import Policies
from spamguard.settings import Settings
from spamguard.settings.owners import SITE
from spamguard.site import connect

MESSAGES = 2000
ROUNDS = 5


def measure(listed: list[store.Keyword], messages: list[Message]) -> None:
    with tempfile.TemporaryDirectory() as folder, connect(Home(Path(folder))) as connection:
        with writing(connection):
            store.put(connection, SITE, listed)
        started = time.process_time()
        stored = Snapshots(Keywords().refreshed(connection))
        loading = time.process_time() - started
    check, judgements = KeywordCheck(Settings(), None), [Judgement(Policies(Settings()).of(None))]
    scans, rounds = [Scan(envelope=Envelope(), stored=stored, message=message) for message in messages], []
    for _ in range(ROUNDS):  # The first also undoes disguises, which the classifier would have to anyway.
        started = time.process_time()
        hit = sum(bool(check.message(scan, judgements)) for scan in scans)
        rounds.append((time.process_time() - started) / len(scans))
    print(f"{len(listed):,} keywords: {min(rounds) * 1e6:.0f} µs each, {hit:,} hit, {loading:.2f} s to load")


def main(index: Path, keyword_file: str) -> None:
    messages = [parse(read(entry)) for entry in evenly(read_index(index), MESSAGES)]
    listed = read_keywords(read_lines(keyword_file), DEFAULT_POINTS).keywords
    for some in (listed[:100], listed):
        measure(some, messages)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
