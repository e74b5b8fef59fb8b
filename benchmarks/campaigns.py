"""What users' reports of near copies would catch, and what they cost.

A model learns from the first messages, and more are taken in order. Each earlier one among those stands
for a report by a different user.
"""

import time
import tracemalloc
from collections import Counter
from collections.abc import Iterator

from crowd import ENTRIES, add_fingerprints
from filters import Spamguard
from harness import TrainingFolders, arguments, labelled, read, scratch, show

from spamguard.checks.near_copies import SETTINGS, store
from spamguard.checks.near_copies.store import Fingerprints
from spamguard.checks.near_copies.text import sketch_of
from spamguard.db.database import writing
from spamguard.envelope import Envelope
from spamguard.evaluation.index import IndexLine, read_index
from spamguard.home import Home
from spamguard.message.parse import parse
from spamguard.pipeline import Pipeline
from spamguard.reports import SPAM, Report
from spamguard.settings import Settings
from spamguard.site import connect

WANTED = 5  # The rating.
MORE_POINTS = 10


def replay(home: Home, entries: list[IndexLine]) -> Iterator[dict[str, bool]]:
    """For each message, the rows of the table and whether it counts in them."""
    engine, known = Pipeline.open(home, Settings()), Fingerprints()
    policy, campaigns = engine.policies.of(None), SETTINGS.of(engine.settings)
    with connect(home) as connection:
        for number, (raw, is_spam) in enumerate(labelled(entries)):
            score, sketch = engine.scan(Envelope(), raw)[0].score, sketch_of(engine.read(raw))
            near = Counter(copy.is_good for copy in known.near("text", sketch)) if sketch else Counter()
            is_copy = near[not is_spam] >= campaigns.reporters
            is_tagged, is_tagged_by_more = (
                is_copy and score < policy.tag_at <= score + points
                for points in (campaigns.points, MORE_POINTS)
            )
            yield {
                "Spam": is_spam,
                "  with three earlier near copies": is_spam and is_copy,
                "  missed by the classifier": is_spam and score < policy.tag_at,
                "  of which reports catch": is_spam and is_tagged,
                f"  the same with points = {MORE_POINTS}": is_spam and is_tagged_by_more,
                "Good mail": not is_spam,
                "  near any earlier spam": not is_spam and near[False] > 0,
                "  near three earlier good messages": not is_spam and is_copy,
                "  of which flagged, had all good mail been junked": not is_spam and is_tagged,
                f"  flagged with points = {MORE_POINTS}": not is_spam and is_tagged_by_more,
            }
            if sketch:
                report = Report(f"u{number}", bytes(16), SPAM if is_spam else WANTED, time.time(), b"")
                with writing(connection):
                    store.add(connection, report, "text", sketch)
                known = known.refreshed(connection)


def show_costs(home: Home, entries: list[IndexLine], count: int) -> None:
    add_fingerprints(home, count)
    messages = [parse(read(entry)) for entry in entries]
    for message in messages:
        _ = message.plain  # The classifier has undone the disguises by then.
    began = time.process_time()
    sketches = [sketch for message in messages if (sketch := sketch_of(message))]
    show("µs for a fingerprint", (time.process_time() - began) / len(messages) * 1e6)
    with connect(home) as connection:
        tracemalloc.start()
        known = Fingerprints().refreshed(connection)
        known.near("text", sketches[0])  # Whatever index it needs is made by now.
        show(f"MB for {count} fingerprints", tracemalloc.get_traced_memory()[0] / 1e6)
        tracemalloc.stop()
    began = time.process_time()
    for sketch in sketches:
        known.near("text", sketch)
    show("µs to look one up", (time.process_time() - began) / len(sketches) * 1e6)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--first", type=int, default=3000, help="messages to learn from (%(default)s)")
    parser.add_argument("--most", type=int, default=5000, help="messages to replay (%(default)s)")
    parser.add_argument("--fingerprints", type=int, default=ENTRIES, help="for the costs (%(default)s)")
    options = parser.parse_args()
    entries = read_index(options.index)
    later = entries[options.first :][: options.most]
    with scratch() as work:
        Spamguard(work / "home").train(TrainingFolders.of(labelled(entries[: options.first]), work))
        rows = list(replay(Home(work / "home"), later))
        for title in rows[0]:
            show(title, sum(row[title] for row in rows))
        show_costs(Home(work), later, options.fingerprints)


if __name__ == "__main__":
    main()
