"""What the signs of phishing flag by themselves, and what they cost: `python benchmarks/signs.py INDEX...`.

INDEX has a label and a message's path on each line, as for `spamguard evaluate`.
"""

import sys
import time
from collections import Counter
from pathlib import Path

from harness import read

from spamguard.checks.phishing.search import signs_in
from spamguard.evaluation.index import read_index
from spamguard.message.parse import parse
from spamguard.pipeline.policy import Policies
from spamguard.settings import Settings


def measure(index: Path) -> None:
    settings = Settings()
    tag_at = Policies(settings).of(None).tag_at
    seen, flagged, signs = Counter[str](), Counter[str](), Counter[tuple[str, str]]()
    spent = 0.0
    for entry in read_index(index):
        label, raw = "spam" if entry.is_spam else "ham", read(entry)[: settings.scan.max_bytes]
        message = parse(raw)
        started = time.process_time()
        found = signs_in(message, raw)
        spent += time.process_time() - started
        seen[label] += 1
        flagged[label] += sum(finding.points for finding in found) >= tag_at
        signs.update((finding.name, label) for finding in found)
    print(f"{index}: {spent / seen.total() * 1e6:.0f} µs for each message searched")
    for label, count in sorted(seen.items()):
        print(f"  {label}: {flagged[label]:,} of {count:,} flagged, {flagged[label] / count:.2%}")
    for name in sorted({name for name, _ in signs}):
        print(f"  {name:24}{signs[name, 'ham']:6} ham{signs[name, 'spam']:6} spam")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        measure(Path(argument))
