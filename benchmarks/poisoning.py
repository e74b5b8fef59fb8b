"""What one user's false reports cost the others, through the real commands.

A site trains on a sample of the earliest mail. One user then reports mail from the next stretch, with a
history in which nobody else has had any of it. The model judges a sample of the latest mail after the
nightly refit, and again after `train`.
"""

import io
import os
import shutil
import time
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from harness import TrainingFolders, arguments, evenly, labelled, read, scratch, show

from spamguard.cli import main as spamguard
from spamguard.db.database import writing
from spamguard.envelope import Envelope
from spamguard.evaluation.index import read_index
from spamguard.history import HistoryWriter
from spamguard.home import Home
from spamguard.outcome import Outcome
from spamguard.pipeline import Pipeline, feedback
from spamguard.reports import HAM, SPAM
from spamguard.site import connect, settings_of
from spamguard.verdict import Action

REPORTER, OTHER = "reporter@example.com", "other@example.com"
EXAMPLES, REPORTS, JUDGED = 300, 200, 300  # Of each class.


def run(home: Home, *words: object) -> None:
    os.environ["SPAMGUARD_HOME"] = str(home.folder)
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        spamguard(list(map(str, words)), standalone_mode=False)


def flagged(home: Home, mail: Sequence[bytes]) -> list[bool]:
    pipeline, envelope = Pipeline.open(home, settings_of()), Envelope(recipients=(OTHER,))
    return [pipeline.scan(envelope, raw)[0].action is not Action.ACCEPT for raw in mail]


def report(home: Home, mail: Sequence[bytes], rating: int) -> None:
    settings, envelope = settings_of(), Envelope(recipients=(REPORTER,))
    pipeline = Pipeline(settings, None)
    arrivals = [Outcome("smtp", envelope, 1, pipeline.scan(envelope, raw), "", time.time()) for raw in mail]
    with connect(home) as connection:
        with writing(connection):
            HistoryWriter()(connection, settings, arrivals)
        feedback.report_all(connection, settings, REPORTER, mail, rating)


def main(index: Path, work: Path) -> None:
    entries, taught, reported, judged = read_index(index), [], {}, {}
    for is_spam in (False, True):
        own = [entry for entry in entries if entry.is_spam == is_spam]
        first, second = len(own) * 2 // 5, len(own) * 7 // 10
        taught += evenly(own[:first], EXAMPLES)
        reported[is_spam] = list(map(read, evenly(own[first:second], REPORTS)))
        judged[is_spam] = list(map(read, evenly(own[second:], JUDGED)))
    folders, clean = TrainingFolders.of(labelled(taught), work), Home(work / "clean")
    run(clean, "train", "--ham", folders.ham, "--spam", folders.spam)

    def counts(home: Home) -> tuple[int, int]:
        return sum(flagged(home, judged[True])), sum(flagged(home, judged[False]))

    examples = [raw for raw, is_spam in labelled(taught) if is_spam]
    pipeline = Pipeline.open(clean, settings_of())
    faintest = sorted(reported[True], key=lambda raw: pipeline.scan(Envelope(), raw)[0].score)[: REPORTS // 5]
    show("the user reports", "caught after maintain", "flagged", "caught after train", "flagged")
    show("nothing", *counts(clean) * 2)
    for number, (title, mail, rating) in enumerate(
        [
            ("spam examples as good", examples[:REPORTS], HAM),
            ("new spam as good", reported[True], HAM),
            ("60 new spam as good", reported[True][:60], HAM),
            ("the faintest fifth of the new spam as good", faintest, HAM),
            ("new good mail as spam", reported[False], SPAM),
            ("new spam as spam", reported[True], SPAM),
        ]
    ):
        home = Home(shutil.copytree(clean.folder, work / str(number)))
        report(home, mail, rating)
        run(home, "maintain", "--model")
        nightly = counts(home)
        run(home, "train")
        show(title, *nightly, *counts(home))


if __name__ == "__main__":
    with scratch() as folder:
        main(arguments(__doc__).parse_args().index, folder)
