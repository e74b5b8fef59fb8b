"""`spamguard keywords`: keep the keyword lists, and find words for them in the learned mail."""

from collections.abc import Container
from contextlib import suppress
from functools import partial

import click

from spamguard.checks.keywords import SETTINGS, store
from spamguard.checks.keywords.store import DEFAULT_POINTS, Keyword, points_of
from spamguard.checks.keywords.typed import TypedKeywords, line_of, read_keywords, read_text
from spamguard.cli.site import owner_named, owner_options, site
from spamguard.cli.terminal import counted, file_name, printable, read_lines, write_list
from spamguard.db.database import writing
from spamguard.errors import EntryError, UserError
from spamguard.settings import Settings
from spamguard.settings.owners import SITE, former_owners
from spamguard.site import connect

MAX_SUGGESTIONS = 1000
MAX_NAMED = 20  # Of the keywords that were added, and of those that were changed.

_points_option = partial(
    click.option, "--points", default=f"{DEFAULT_POINTS:g}", show_default=True, metavar="NUMBER"
)


@click.group()
def keywords() -> None:
    """Give points for words and phrases."""


@keywords.command()
@click.argument("phrases", nargs=-1, required=True)
@_points_option(help="Negative for a sign of good mail.")
@owner_options
def add(phrases: tuple[str, ...], points: str, **whose: str | None) -> None:
    """Add keywords, or change their points. Commas and semicolons part them, unless in "quotation marks"."""
    typed = [read_text(phrase, points_of(points)) for phrase in phrases]
    if not all(one.keywords for one in typed):
        raise UserError("An argument holds no keyword: give a word or a phrase")
    _store(typed, _owner(whose), replace=False)


@keywords.command()
@click.argument("phrases", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Empty the owner's list.")
@owner_options
def remove(phrases: tuple[str, ...], everything: bool, **whose: str | None) -> None:
    """Remove keywords."""
    if bool(phrases) == everything:
        raise UserError("Give either the keywords to remove, or --all")
    (home, settings), owner = site(), _owner(whose)
    with connect(home) as connection, writing(connection):
        named = owner_named(Settings(), **whose) if whose["user"] else owner
        if named and named in former_owners(settings, owner, store.owners(connection)):
            owner = named  # It has keywords from before it became an alias.
        listed = store.of_owner(connection, owner)
        unwanted = {one.pattern: one for phrase in phrases for one in _named(phrase, listed)}
        for pattern, keyword in unwanted.items():
            if pattern not in listed:
                raise UserError(
                    f"{keyword.spelling!r} is not a keyword of {owner}, so nothing was removed: "
                    "see `spamguard keywords list`"
                )
        store.remove(connection, owner, gone := listed if everything else unwanted)
    click.echo(f"Keywords of {owner}: {len(gone):,} removed.")


@keywords.command("list")
@owner_options
def list_keywords(**whose: str | None) -> None:
    """Show every owner's keywords, or one owner's."""
    home, settings = site()
    only = owner_named(settings, **whose)
    with connect(home) as connection:
        stored = store.owners(connection)
        lines = [
            f"{owner}  {keyword.points:>4g}  {keyword.spelling}"
            for owner in ([only, *former_owners(settings, only, stored)] if only else stored)
            for keyword in store.of_owner(connection, owner).values()
        ]
    click.echo("\n".join(map(printable, lines)) or "No keywords.", err=not lines)


@keywords.command("import")
@click.argument("file")
@click.option("--replace", is_flag=True, help="Also remove the owner's keywords that are not in the file.")
@_points_option(help="For lines that give none.")
@owner_options
def import_keywords(file: str, replace: bool, points: str, **whose: str | None) -> None:
    """Add the keywords in a file ("-" is standard input): lines like `cheap pills = 2`, or a CSV table."""
    try:
        typed = read_keywords(read_lines(file), points_of(points))
    except EntryError as error:
        raise UserError(f"{file_name(file)}, {error}") from error
    if replace and not typed.keywords:  # As after a download that failed.
        raise UserError("The file has no keywords: to empty the list, use `spamguard keywords remove --all`")
    _store([typed], _owner(whose), replace)
    if 0 < len(bare := typed.without_points) < len(typed.keywords):  # Perhaps a title, or a cell left empty.
        first = bare[0].spelling
        click.echo(f"Keywords without points, which got {points}: {len(bare):,}, first {first!r}.", err=True)


@keywords.command()
@click.argument("path", metavar="[FILE]", default="-")
@owner_options
def export(path: str, **whose: str | None) -> None:
    """Write one owner's keywords, by default the site's, in the form that import reads."""
    with connect(site().home) as connection:
        listed = store.of_owner(connection, _owner(whose))
    write_list(path, map(line_of, listed.values()))


@keywords.command()
@click.option("--count", type=click.IntRange(1, MAX_SUGGESTIONS), default=50, show_default=True)
def suggest(count: int) -> None:
    """Find words that mark spam in the learned mail, and write them in the form that import reads."""
    from spamguard.classifier.examples import Examples
    from spamguard.classifier.shared_models import usable
    from spamguard.classifier.words import Segmenter
    from spamguard.training import suggestions
    from spamguard.training.training_set import count_words

    home = site().home
    with connect(home) as connection:
        stored = Examples(connection)
        totals, examples = suggestions.Totals(*stored.counts()), stored.all().values()
        listed = store.of_owner(connection, SITE)
    if not (totals.ham and totals.spam):
        raise UserError("There is no learned mail to find keywords in: run `spamguard train` first")
    model = usable(home.model)
    # Single characters may do for the model, but a keyword is a word.
    segmenter = model.about.segmenter if model and model.about.segmenter.name != "characters" else Segmenter()
    word_counts = list(count_words(counted(examples, "Messages read"), segmenter))
    found = suggestions.suggest(word_counts, counted(examples, "Messages searched"), totals, listed, count)

    def tally(spam: int, ham: int) -> str:
        return f"{spam:,} spam ({spam / totals.spam:.1%}), {ham:,} good ({ham / totals.ham:.2%})"

    lines = [f"# Hits among the {totals.spam:,} spam and {totals.ham:,} good messages learned here."]
    lines += [f"{word:<20}  # {tally(len(hits.spam), len(hits.ham))}" for word, hits in found.items()]
    spam = {number for hits in found.values() for number in hits.spam}
    ham = {number for hits in found.values() for number in hits.ham}
    lines.append(f"# Together: {tally(len(spam), len(ham))}" if found else "# No new word marks the spam.")
    write_list("-", lines)


def _owner(whose: dict[str, str | None]) -> str:
    return owner_named(site().settings, **whose) or SITE


def _named(phrase: str, listed: Container[str]) -> list[Keyword]:
    """A phrase that is listed whole is not taken apart at its commas."""
    with suppress(UserError):
        if (whole := store.keyword_of(phrase, 0)).pattern in listed:
            return [whole]
    return read_text(phrase, 0).keywords


def _store(typed: list[TypedKeywords], owner: str, replace: bool) -> None:
    given = [keyword for one in typed for keyword in one.keywords]
    with connect(site().home) as connection, writing(connection):
        added, changed, unchanged = store.add(connection, owner, given)
        listed = store.of_owner(connection, owner) if replace else {}
        if gone := listed.keys() - {keyword.pattern for keyword in given}:
            store.remove(connection, owner, gone)
    lines = [
        f"Keywords of {owner}: {len(added):,} added, {len(changed):,} changed, {len(gone):,} removed, "
        f"{len(unchanged):,} already there.",
        *(f"Added {line_of(keyword)}" for keyword in added if len(added) <= MAX_NAMED),
        *(f"Changed {line_of(before)} to {line_of(now)}" for before, now in changed[:MAX_NAMED]),
        *(f"Left out as a heading or a total: {heading[:80]}" for one in typed for heading in one.headings),
    ]
    if any(one.has_more_columns for one in typed):
        lines.append("Columns other than the keyword and its points were left out.")
    click.echo("\n".join(map(printable, lines)))
    bound = SETTINGS.of(site().settings).max_points
    if any(abs(keyword.points) > bound for keyword in (*added, *(now for _, now in changed))):
        click.echo(f"Together, keywords count {bound:g} points at most: see keywords.max_points.", err=True)
