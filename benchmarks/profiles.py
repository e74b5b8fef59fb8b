"""What 10,000 profiles cost for each message, and in memory: `python benchmarks/profiles.py INDEX`.

INDEX has a label and a message's path on each line, as for `spamguard evaluate`.
"""

import random
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Sequence
from pathlib import Path

from harness import evenly, labelled

from spamguard.checks.check import Judgement, Scan
from spamguard.checks.near_copies.text import sketch_of
from spamguard.checks.preferences import PreferenceCheck, store
from spamguard.db.database import writing
from spamguard.db.revisions import Snapshots
from spamguard.envelope import Envelope
from spamguard.evaluation.index import read_index
from spamguard.home import Home
from spamguard.message.parse import parse
from spamguard.pipeline import feedback
from spamguard.pipeline.policy import Policies
from spamguard.settings import Settings
from spamguard.site import connect

USERS = [f"user{number}@example.com" for number in range(10_000)]
REPORTS_EACH = (1, 20, 100)
DIFFERENT = 10  # Profiles that are built from reports. The other users get copies.
MESSAGES = 1000
ROUNDS = 3


def fill(home: Home, mail: Sequence[tuple[bytes, bool]], reports_each: int) -> None:
    with connect(home) as connection:
        for user in USERS[:DIFFERENT]:
            for raw, is_spam in random.sample(mail, reports_each):
                feedback.report(connection, Settings(), user, raw, 1 if is_spam else 5)
        with writing(connection):
            for number, user in enumerate(USERS):
                store.put(connection, user, store.find(connection, USERS[number % DIFFERENT]))


def measure(home: Home, mail: Sequence[tuple[bytes, bool]]) -> str:
    with connect(home) as connection:
        tracemalloc.start()
        stored = Snapshots(store.Profiles().refreshed(connection))
        size, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    check = PreferenceCheck(Settings(), None)
    policies, sketching, checking = Policies(Settings()), [], []
    for _ in range(ROUNDS):
        judgements = [Judgement(policies.of(random.choice(USERS))) for _ in mail]
        scans = [Scan(envelope=Envelope(), stored=stored, message=parse(raw)) for raw, _ in mail]
        for scan in scans:
            _ = scan.message.plain  # The classifier has undone the disguises by then.
        started = time.process_time()
        for scan in scans:
            sketch_of(scan.message)
        sketching.append((sketched := time.process_time()) - started)
        for scan, judgement in zip(scans, judgements, strict=True):
            check.message(scan, [judgement])
        checking.append(time.process_time() - sketched)
    sketch, rest = (min(rounds) / len(mail) * 1e6 for rounds in (sketching, checking))
    return f"{rest:.0f} µs, and {sketch:.0f} µs for the sketch; {size / 1e6:.0f} MB"


def main(index: Path) -> None:
    random.seed(0)
    store.MAX_HELD_BYTES = sys.maxsize  # To time the matching alone.
    mail = list(labelled(evenly(read_index(index), MESSAGES)))
    for reports_each in REPORTS_EACH:
        with tempfile.TemporaryDirectory() as folder:
            fill(home := Home(Path(folder)), mail, reports_each)
            print(f"{len(USERS):,} profiles of {reports_each} reports: {measure(home, mail)}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
