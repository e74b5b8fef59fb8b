"""Fill a trained state folder with the data of a large site, for relay_speed.py to measure.

python benchmarks/crowd.py INDEX HOME lists      100,000 block entries and keywords, and 10,000 users
python benchmarks/crowd.py INDEX HOME reports    10,000 profiles of 20 reports, and 100,000 fingerprints
"""

import random
import re
import sys
import time
from pathlib import Path

from filters import Spamguard
from harness import evenly, labelled
from processes import run
from profiles import USERS, fill

from spamguard.checks.near_copies import store as fingerprints
from spamguard.checks.near_copies.text import SKETCH_BYTES
from spamguard.db.database import writing
from spamguard.evaluation.index import read_index
from spamguard.home import Home
from spamguard.reports import SPAM, Report
from spamguard.site import connect

ENTRIES, SINGLE_WORDS, REPORTS_EACH, SAMPLE = 100_000, 1000, 20, 2000


def block_entries(count: int) -> list[str]:
    forms = ("u{0}@s{0}.example", "d{0}.example", "2001:db8:{1:x}:{2:x}::/64", "link:l{0}.example")
    return [forms[n % len(forms)].format(n, *divmod(n, 1000)) for n in range(count)]


def add_lists(home: Home, mail: list[tuple[bytes, bool]]) -> None:
    def import_into(command: str, lines: list[str]) -> None:
        run(*Spamguard(home.folder).command(command, "import", "-"), stdin="\n".join(lines).encode())

    import_into("block", block_entries(ENTRIES))
    words = sorted({word.decode() for raw, _ in mail for word in re.findall(rb"\b[a-z]{5,12}\b", raw)})
    phrases = [" ".join(random.sample(words, 1 if n < SINGLE_WORDS else 2)) for n in range(ENTRIES)]
    import_into("keywords", [f"{phrase} = 0.1" for phrase in phrases])
    home.settings.write_text("".join(f'[user."{user}"]\ntag_at = {random.randint(4, 7)}\n' for user in USERS))


def add_reports(home: Home, mail: list[tuple[bytes, bool]]) -> None:
    fill(home, mail, REPORTS_EACH)
    add_fingerprints(home, ENTRIES)


def add_fingerprints(home: Home, count: int) -> None:
    with connect(home) as connection, writing(connection):
        for _ in range(count):
            report = Report(random.choice(USERS), random.randbytes(16), SPAM, time.time(), b"")
            fingerprints.add(connection, report, "text", random.randbytes(SKETCH_BYTES))


def main(index: Path, home: Home, what: str) -> None:
    random.seed(0)
    add = add_lists if what == "lists" else add_reports
    add(home, list(labelled(evenly(read_index(index), SAMPLE))))


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[3] not in ("lists", "reports"):
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Home(Path(sys.argv[2])), sys.argv[3])
