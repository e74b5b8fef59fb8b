"""How often each sign and fact about a sender holds, and the cost: `python benchmarks/signs.py INDEX...`.

INDEX has a label and a message's path on each line, as for `spamguard evaluate`.
"""

import sys
import time
from collections import Counter
from pathlib import Path

from harness import read

from spamguard.checks.phishing.mail import ShownMail
from spamguard.checks.phishing.search import signs_in
from spamguard.checks.phishing.sender import facts_about
from spamguard.evaluation.index import read_index
from spamguard.message.parse import parse
from spamguard.settings import Settings


def measure(index: Path) -> None:
    settings = Settings()
    seen, signs = Counter[str](), Counter[tuple[str, str]]()
    spent = 0.0
    for entry in read_index(index):
        label, raw = "spam" if entry.is_spam else "ham", read(entry)[: settings.scan.max_bytes]
        message = parse(raw)
        started = time.process_time()
        mail = ShownMail(message, raw)
        found = [*facts_about(mail), *signs_in(mail)]
        spent += time.process_time() - started
        seen[label] += 1
        signs.update((name, label) for name in found)
    print(f"{index}: {spent / seen.total() * 1e6:.0f} µs for each message searched")
    print(f"  {'all':24}{seen['ham']:6} ham{seen['spam']:6} spam")
    for name in sorted({name for name, _ in signs}):
        print(f"  {name:24}{signs[name, 'ham']:6} ham{signs[name, 'spam']:6} spam")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        measure(Path(argument))
