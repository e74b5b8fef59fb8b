"""The options of the commands that fit a model."""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, NamedTuple

import click

from spamguard import mailboxes
from spamguard.mailboxes import StoredMail
from spamguard.settings import Settings
from spamguard.training.fitting import KINDS, Recipe
from spamguard.training.selection import MEASURES, Selection

DEFAULT_FEATURES = 50_000

_OPTIONS = (
    click.argument("accounts", nargs=-1, metavar="[MAILBOX]..."),
    click.option("--ham", multiple=True, metavar="PATH", help="Good mail. May be repeated."),
    click.option("--spam", multiple=True, metavar="PATH", help="Spam. May be repeated."),
    click.option(
        "--model",
        "kind",
        type=click.Choice(KINDS, case_sensitive=False),
        default="auto",
        show_default=True,
        help="auto keeps whichever candidate does best on later mail.",
    ),
    click.option(
        "--select",
        type=click.Choice(list(MEASURES), case_sensitive=False),
        help="Keep only the best features, by chi-square or information gain.",
    ),
    click.option(
        "--features",
        type=click.IntRange(1),
        metavar="N",
        help=f"How many features --select keeps.  [default: {DEFAULT_FEATURES}]",
    ),
)


class Fitting(NamedTuple):
    """Which mail to learn from, and how."""

    accounts: tuple[str, ...]
    ham: tuple[str, ...]
    spam: tuple[str, ...]
    kind: str
    select: str | None
    features: int | None

    def recipe(self, settings: Settings) -> Recipe:
        if self.features and not self.select:
            raise click.UsageError("--features needs --select chi2 or --select ig")
        selection = Selection(self.select, self.features or DEFAULT_FEATURES) if self.select else None
        return Recipe(self.kind, selection, settings.classifier)

    def mail(self) -> Iterator[tuple[StoredMail, bool]]:
        """Each message, and whether it is spam."""
        for is_spam, sources in ((False, self.ham), (True, self.spam)):
            for source in sources:
                yield from ((mail, is_spam) for mail in mailboxes.read_labelled(source, is_spam))
        for account in self.accounts:
            yield from mailboxes.read_account(account)


def fitting_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets them as one `Fitting`, before its own."""

    @wraps(command)
    def run(**options: Any) -> None:  # noqa: ANN401
        fitting = Fitting(*map(options.pop, Fitting._fields))
        command(fitting, **options)

    for option in reversed(_OPTIONS):
        run = option(run)
    return run
