"""`spamguard profile`: the words that tell a user's mail apart, and the threshold that they chose."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from spamguard import reports
from spamguard.checks.preferences import store, thresholds
from spamguard.checks.preferences.store import Stance
from spamguard.cli.site import site, user_named
from spamguard.cli.terminal import printable
from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.errors import UserError
from spamguard.pipeline.policy import Policies
from spamguard.settings import Settings
from spamguard.site import connect

_user_option = click.option("--user", metavar="ADDRESS", help="Whose profile.  [default: the site's]")
_words_argument = click.argument("words", nargs=-1, required=True)


@click.group()
def profile() -> None:
    """Show and edit what a user wants, and does not want."""


@profile.command()
@click.option("--top", default=15, type=click.IntRange(1), show_default=True, help="Words to list each way.")
@_user_option
def show(top: int, user: str | None) -> None:
    """List the telling words of the mail that a user has rated."""
    from spamguard.training.selection import WordCounts

    with _opened(user) as (connection, _, name):
        counts, named = WordCounts(reports.of_user(connection, name)), store.words(connection, name)
    click.echo(
        f"Profile of {name or 'the site'}: {counts.wanted:,} wanted, {counts.unwanted:,} unwanted and "
        f"{counts.neutral:,} neutral reports."
    )
    if not (counts.wanted and counts.unwanted):
        click.echo("To compare words, rate both wanted and unwanted mail with `spamguard learn`.")
    struck = store.struck(named)
    for title, rows in zip(("Wanted", "Unwanted"), counts.telling(struck), strict=True):
        if rows:
            click.echo(f"\n{title}\n  chi-square   gain  wanted  unwanted  word")
        for word, wanted, unwanted, chi_square, gain in rows[:top]:
            click.echo(f"  {chi_square:10.1f}  {gain:z5.3f}  {wanted:6,}  {unwanted:8,}  {printable(word)}")
    titles = {Stance.WANTED: "Added as wanted", Stance.UNWANTED: "Added as unwanted", Stance.STRUCK: "Struck"}
    for stance, title in titles.items():
        if words := [word for word in named if named[word] is stance]:
            click.echo(f"\n{title}: {', '.join(words)}")


@profile.command()
@_words_argument
@click.option("--wanted", is_flag=True, help="Mark mail that has one of them as wanted.")
@click.option("--unwanted", is_flag=True, help="Tag mail that has one of them as spam.")
@_user_option
def add(words: Sequence[str], wanted: bool, unwanted: bool, user: str | None) -> None:
    """Add words, or phrases in quotation marks, that make mail wanted, or unwanted."""
    if wanted == unwanted:
        raise UserError("Give either --wanted or --unwanted")
    stance = Stance.WANTED if wanted else Stance.UNWANTED
    _change(user, words, stance, f"added as {stance}")


@profile.command()
@_words_argument
@_user_option
def strike(words: Sequence[str], user: str | None) -> None:
    """Make words count for nothing, whether they were learned or added."""
    _change(user, words, Stance.STRUCK, "struck")


@profile.command()
@_words_argument
@_user_option
def reset(words: Sequence[str], user: str | None) -> None:
    """Undo `add` or `strike`."""
    _change(user, words, None, "reset")


@profile.command()
@click.argument("points", type=float, required=False)
@click.option("--reset", "is_reset", is_flag=True, help="Go back to the threshold of the settings.")
@click.option("--user", metavar="ADDRESS", help="Whose threshold.  [default: list all that users chose]")
def threshold(points: float | None, is_reset: bool, user: str | None) -> None:
    """Show, set or reset the threshold that a user chose."""
    if points is not None and is_reset:
        raise UserError("Give either POINTS or --reset")
    if user is None and (points is not None or is_reset):
        raise UserError("Give --user. The site's threshold is `tag_at` under [policy] in the settings")
    with _opened(user) as (connection, settings, name):
        if points is not None:
            with writing(connection):
                thresholds.put(connection, name, points)
        elif is_reset:
            with writing(connection):
                thresholds.erase(connection, name)
        chosen = thresholds.OwnThresholds(only=name or None).refreshed(connection).by_user
    policies = Policies(settings)
    for whose, own in chosen.items():
        click.echo(f"{printable(whose)} chose {own:g}; the settings say {policies.of(whose).tag_at:g}.")
    if not chosen:
        usual = policies.of(name).tag_at
        click.echo(f"{name} has the settings' {usual:g}." if name else "No user has chosen a threshold.")


@contextmanager
def _opened(user: str | None) -> Iterator[tuple[Connection, Settings, str]]:
    home, settings = site()
    name = reports.SITE if user is None else user_named(settings, user)
    with connect(home) as connection:
        yield connection, settings, name


def _change(user: str | None, typed: Sequence[str], stance: Stance | None, done: str) -> None:
    words = store.as_read(typed)
    with _opened(user) as (connection, settings, name):
        store.change_words(connection, settings, name, words, stance)
    click.echo(f"Profile of {name or 'the site'}: {len(words):,} {done}.")
