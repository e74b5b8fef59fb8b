"""`spamguard profile`: see the words that tell a user's mail apart, and add or strike some."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from spamguard import profiles
from spamguard.cli.options import config_option
from spamguard.cli.owners import user_named
from spamguard.cli.scanning import printable
from spamguard.cli.site import site
from spamguard.errors import UserError
from spamguard.message.disguises import undisguise
from spamguard.profiles.terms import SEGMENTER
from spamguard.settings import Settings
from spamguard.store import profiles as store
from spamguard.store import reports
from spamguard.store.connection import Connection
from spamguard.store.database import connect, writing
from spamguard.store.profiles import Stance

MAX_WORDS = 200  # Of one user: each added word is looked for in every message.
MAX_WORD_CHARACTERS = 100

_user_option = click.option("--user", metavar="ADDRESS", help="Whose profile.  [default: the site's]")
_words_argument = click.argument("words", nargs=-1, required=True)


@click.group()
@config_option
def profile() -> None:
    """Show and edit what a user wants, and does not want."""


@profile.command()
@click.option("--top", default=15, type=click.IntRange(1), show_default=True, help="Words to list each way.")
@_user_option
@config_option
def show(top: int, user: str | None) -> None:
    """List the telling words of the mail that a user has rated."""
    from spamguard.learning.telling import WordCounts

    with _opened(user) as (connection, _, name):
        counts, named = WordCounts(reports.of_user(connection, name)), store.words(connection, name)
    click.echo(
        f"Profile of {name or 'the site'}: {counts.wanted:,} wanted, {counts.unwanted:,} unwanted and "
        f"{counts.neutral:,} neutral reports."
    )
    if not (counts.wanted and counts.unwanted):
        click.echo("To compare words, rate both wanted and unwanted mail with `spamguard learn`.")
    struck = [part for word in named if named[word] is Stance.STRUCK for part in SEGMENTER.words(word)]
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
@config_option
def add(words: Sequence[str], wanted: bool, unwanted: bool, user: str | None) -> None:
    """Add words that make mail wanted, or unwanted."""
    if wanted == unwanted:
        raise UserError("Give either --wanted or --unwanted")
    stance = Stance.WANTED if wanted else Stance.UNWANTED
    _change(user, words, stance, f"added as {stance}")


@profile.command()
@_words_argument
@_user_option
@config_option
def strike(words: Sequence[str], user: str | None) -> None:
    """Make words count for nothing, whether they were learned or added."""
    _change(user, words, Stance.STRUCK, "struck")


@profile.command()
@_words_argument
@_user_option
@config_option
def reset(words: Sequence[str], user: str | None) -> None:
    """Undo `add` or `strike`."""
    _change(user, words, None, "reset")


@contextmanager
def _opened(user: str | None) -> Iterator[tuple[Connection, Settings, str]]:
    home, settings = site()
    name = reports.SITE if user is None else user_named(settings, user)
    with connect(home) as connection:
        yield connection, settings, name


def _change(user: str | None, typed: Sequence[str], stance: Stance | None, done: str) -> None:
    words = set(map(_word, typed))
    with _opened(user) as (connection, settings, name), writing(connection):
        named = store.words(connection, name)
        if stance:
            if len(words.union(named)) > MAX_WORDS:
                raise UserError(f"A profile takes {MAX_WORDS} words: reset some, or use `spamguard keywords`")
            store.put_words(connection, name, words, stance)
        elif unknown := words.difference(named):
            raise UserError(f"{min(unknown)!r} was neither added nor struck: see `spamguard profile show`")
        else:
            store.remove_words(connection, name, words)
        profiles.rebuild(connection, settings, name)
    click.echo(f"Profile of {name or 'the site'}: {len(words):,} {done}.")


def _word(typed: str) -> str:
    """As it would be read in a message."""
    if len(typed) > MAX_WORD_CHARACTERS:
        raise UserError(f"{typed[:20]!r}... is too long: a word has at most {MAX_WORD_CHARACTERS} characters")
    if not typed.strip().isprintable() or len(typed.split()) != 1:
        raise UserError(f"{typed!r} is not one word: give each on its own, or use `spamguard keywords`")
    word = undisguise(typed).strip().lower()
    if not SEGMENTER.words(word):
        raise UserError(f"{typed!r} is punctuation, or too common to be read: choose another word")
    return word
