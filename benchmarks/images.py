"""How much mail with images is tagged by its text alone, with reports, and with Tesseract reading them.

A model learns from the first messages of the first index, less those with images. Every message with an
image is then judged in order. In the run with reports, each missed spam is reported by a new user.
"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from filters import Spamguard
from harness import TrainingFolders, arguments, labelled, scratch, show
from processes import cpu_seconds

from spamguard.checks.images import IMAGES, check_tesseract, text_in
from spamguard.envelope import Envelope
from spamguard.evaluation.index import read_index
from spamguard.home import Home
from spamguard.images import hashes_in, images_in
from spamguard.pipeline import Pipeline, feedback
from spamguard.reports import SPAM
from spamguard.settings import Settings
from spamguard.site import connect, settings_of
from spamguard.verdict import Action

READING = settings_of(images={"read_text": True})


def tagged(home: Home, settings: Settings, mail: list[tuple[bytes, bool]], reports: bool) -> Iterator[bool]:
    engine = Pipeline.open(home, settings)
    for number, (raw, is_spam) in enumerate(mail):
        is_tagged = engine.scan(Envelope(), raw)[0].action is not Action.ACCEPT
        yield is_tagged
        if reports and is_spam and not is_tagged:
            with connect(home) as connection:
                feedback.report(connection, settings, f"user{number}@example.com", raw, SPAM)
            engine = Pipeline.open(home, settings)


def milliseconds_each(job: Callable[[bytes], object], mail: list[tuple[bytes, bool]]) -> float:
    """Of processor time, the decoder's and Tesseract's included."""
    before = cpu_seconds(os.getpid())
    for raw, _ in mail:
        job(raw)
    return (cpu_seconds(os.getpid()) - before) / len(mail) * 1000


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("others", nargs="*", type=Path, metavar="INDEX", help="more mail to judge")
    parser.add_argument("--first", type=int, default=5000, help="messages to learn from (%(default)s)")
    options = parser.parse_args()
    check_tesseract(IMAGES.of(READING))
    groups, mail = [], []
    for index in (options.index, *options.others):
        for raw, is_spam in labelled(read_index(index)):
            if images_in(raw):
                groups.append(f"{'spam' if is_spam else 'good mail'} of {index}")
                mail.append((raw, is_spam))
    if not mail:
        parser.error("none of this mail has an image")
    with scratch() as work:
        first, home = labelled(read_index(options.index)[: options.first]), Home(work / "home")
        Spamguard(home.folder).train(
            TrainingFolders.of((one for one in first if not images_in(one[0])), work)
        )
        alone, with_text = (list(tagged(home, each, mail, reports=False)) for each in (Settings(), READING))
        with_reports = list(tagged(home, Settings(), mail, reports=True))
    show("mail", "messages", "text alone", "with reports", "with read_text")
    for group in sorted(set(groups)):
        places = [place for place, name in enumerate(groups) if name == group]
        show(group, len(places), *(sum(run[n] for n in places) for run in (alone, with_reports, with_text)))
    show("ms to hash a message's images", milliseconds_each(hashes_in, mail))
    show("ms to read them", milliseconds_each(lambda raw: text_in(raw, IMAGES.of(READING)), mail))


if __name__ == "__main__":
    main()
