"""Simulate users who disagree about the same lists and newsletters, and measure the second stage.

    python training/simulate_users.py CORPUS/index

The mail and its spam labels are the corpus's. The users and their tastes are drawn at random. The site's
model learns from the earliest mail of each class. Everybody receives all the mail in order, and rates some.
Each message is judged before anybody rates it, and only those that the model never saw are counted.
"""

import random
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from email.utils import parseaddr
from pathlib import Path

import click

from spamguard.checks.preferences.store import Profiles
from spamguard.db.revisions import Snapshots
from spamguard.envelope import Envelope
from spamguard.errors import UserError
from spamguard.evaluation.index import indexed_mail, read_index
from spamguard.evaluation.trial import split
from spamguard.home import Home
from spamguard.message.parse import parse
from spamguard.pipeline import Pipeline, feedback
from spamguard.settings import Settings
from spamguard.site import connect
from spamguard.training import fitting
from spamguard.training.fitting import Recipe
from spamguard.training.training_set import gather
from spamguard.verdict import Action, Verdict

MIN_ISSUES = 15  # Good messages from one list or sender, for users to have an opinion of it.
TASTES = {1: 0.3, 2: 0.1, 3: 0.2, 4: 0.1, 5: 0.3}  # How often a user gives a list or newsletter each rating.
RATES_ANYWAY = 0.05  # The chance that a message is rated though it was filed rightly.
SLIPS = 0.02  # The chance that a rating comes out at the wrong end.


@dataclass(frozen=True)
class Mail:
    raw: bytes
    is_spam: bool
    is_counted: bool
    stream: str  # Its list, or else its sender.

    @classmethod
    def of(cls, raw: bytes, is_spam: bool, is_counted: bool) -> "Mail":
        headers = parse(raw[: Settings().scan.max_bytes]).headers
        _, stream = parseaddr(headers.get("list-id") or headers.get("from", ""))
        return cls(raw, is_spam, is_counted, stream.lower())


@dataclass
class Outcomes:
    counts: Counter[tuple[bool, bool]] = field(default_factory=Counter)  # By truth and by verdict.

    def add(self, truth: bool, verdict: bool) -> None:
        self.counts[truth, verdict] += 1

    def cells(self) -> str:
        right, wrong, missed = self.counts[True, True], self.counts[False, True], self.counts[True, False]
        shares = [f"{right / (right + other):.1%}" if right + other else "-" for other in (wrong, missed)]
        return f"{' | '.join(shares)} | {wrong:,} | {missed:,}"


class Simulation:
    def __init__(self, mail: Sequence[Mail], users: int, corrects: float, seed: int) -> None:
        self._mail, self._corrects, self._random = mail, corrects, random.Random(seed)
        issues = Counter(one.stream for one in mail if not one.is_spam)
        self.streams = sorted(stream for stream, count in issues.items() if count >= MIN_ISSUES)
        self._tastes = {f"user{number}@example.com": self._taste() for number in range(users)}
        self._tastes["bystander@example.com"] = {}  # Minds nothing but spam.
        self.first, self.second, self.wanted = Outcomes(), Outcomes(), Outcomes()
        self.bystander = Outcomes(), Outcomes()
        self.ratings = 0

    def run(self, site: Pipeline, home: Home) -> None:
        """Profiles are the only stored thing in use, so that the figures owe nothing to other users."""
        envelope, profiles = Envelope(recipients=tuple(self._tastes)), Profiles()
        with connect(home) as connection:
            for mail in self._mail:
                profiles = profiles.refreshed(connection)
                (first,) = site.scan(Envelope(), mail.raw)
                verdicts = site.with_stored(Snapshots(profiles)).scan(envelope, mail.raw)
                for (user, taste), second in zip(self._tastes.items(), verdicts, strict=True):
                    liking = 1 if mail.is_spam else taste.get(mail.stream)
                    if mail.is_counted:
                        self._count(bool(taste), liking or 3, first, second)
                    if rating := self._rating(liking, second):
                        self.ratings += feedback.report(connection, site.settings, user, mail.raw, rating)

    def _taste(self) -> dict[str, int]:
        ratings = self._random.choices(list(TASTES), list(TASTES.values()), k=len(self.streams))
        return dict(zip(self.streams, ratings, strict=True))

    def _count(self, has_taste: bool, liking: int, first: Verdict, second: Verdict) -> None:
        stages = (self.first, self.second) if has_taste else self.bystander
        for outcomes, verdict in zip(stages, (first, second), strict=True):
            outcomes.add(liking < 3, verdict.action is not Action.ACCEPT)
        if has_taste:
            self.wanted.add(liking > 3, second.is_wanted)

    def _rating(self, liking: int | None, verdict: Verdict) -> int | None:
        """Mail of which a user has no opinion is only ever rescued from Junk."""
        is_flagged = verdict.action is not Action.ACCEPT
        if liking is None:
            return 4 if is_flagged and self._random.random() < self._corrects else None
        if self._random.random() >= (self._corrects if is_flagged != (liking < 3) else RATES_ANYWAY):
            return None
        return 6 - liking if self._random.random() < SLIPS else liking


def report(index: Path, train: float, users: int, corrects: float, seed: int) -> Iterator[str]:
    settings = Settings()
    entries = read_index(index)
    earlier, later = split(entries, train)
    unseen = set(later).difference(earlier)
    mail = [
        Mail.of(one.raw, is_spam, entry in unseen)
        for entry in entries
        for one, is_spam in indexed_mail([entry])
    ]
    simulation = Simulation(mail, users, corrects, seed)
    if not simulation.streams:
        raise UserError(f"No list or sender has {MIN_ISSUES} good messages to disagree about: try more mail")
    examples = gather(indexed_mail(earlier), settings).examples
    model = fitting.train(list(examples.values()), Recipe()).model
    with tempfile.TemporaryDirectory() as folder:
        simulation.run(Pipeline(settings, model), Home(Path(folder)))
    yield (
        f"A simulation: {users} users disagree about {len(simulation.streams)} lists and newsletters, and a "
        f"bystander minds only spam.\nEach got {len(mail):,} messages, of which {len(unseen):,} count. "
        f"They rated {simulation.ratings / len(mail) / (users + 1):.1%}.\n"
    )
    yield "| Finding | Stage | Precision | Recall | Wrongly marked | Missed |\n|---|---|--:|--:|--:|--:|"
    yield f"| Unwanted mail | First alone | {simulation.first.cells()} |"
    yield f"| Unwanted mail | Both | {simulation.second.cells()} |"
    yield f"| Wanted mail | Both | {simulation.wanted.cells()} |"
    for stage, outcomes in zip(("First alone", "Both"), simulation.bystander, strict=True):
        yield f"| The bystander's spam | {stage} | {outcomes.cells()} |"


@click.command()
@click.argument("index", type=click.Path(path_type=Path))
@click.option(
    "--train",
    default=0.5,
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    show_default=True,
    help="The fraction of each class that the site's model learns from.",
)
@click.option("--users", default=8, type=click.IntRange(1, 100), show_default=True)
@click.option(
    "--corrects",
    default=0.5,
    type=click.FloatRange(0, 1),
    show_default=True,
    help="The chance that a user reports a misfiled message.",
)
@click.option("--seed", default=0, show_default=True, help="Chooses the tastes, and which mail is rated.")
def main(index: Path, train: float, users: int, corrects: float, seed: int) -> None:
    """Simulate users on a corpus. INDEX has `ham PATH` or `spam PATH` on each line, in order of arrival."""
    try:
        for line in report(index, train, users, corrects, seed):
            click.echo(line)
    except UserError as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
