"""`spamguard keywords`: keep the keyword lists, and find words for them in the learned mail."""

from functools import partial

import click

from spamguard.checks.keywords import SETTINGS, store
from spamguard.checks.keywords.store import DEFAULT_POINTS, Keyword, keyword_of, line_of, points_of, read_line
from spamguard.cli.site import owner_named, owner_options, site
from spamguard.cli.terminal import counted, printable, read_list, write_list
from spamguard.db.database import writing
from spamguard.errors import UserError
from spamguard.settings.owners import SITE
from spamguard.site import connect

MAX_SUGGESTIONS = 1000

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
    """Add keywords, or change their points. Put a phrase in quotation marks."""
    _store([keyword_of(phrase, points_of(points)) for phrase in phrases], _owner(whose), replace=False)


@keywords.command()
@click.argument("phrases", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Empty the owner's list.")
@owner_options
def remove(phrases: tuple[str, ...], everything: bool, **whose: str | None) -> None:
    """Remove keywords."""
    if bool(phrases) == everything:
        raise UserError("Give either the keywords to remove, or --all")
    owner = _owner(whose)
    unwanted = {keyword_of(phrase, 0).pattern: phrase for phrase in phrases}
    with connect(site().home) as connection, writing(connection):
        listed = store.of_owner(connection, owner)
        for pattern, phrase in unwanted.items():
            if pattern not in listed:
                raise UserError(f"{phrase!r} is not a keyword of {owner}: see `spamguard keywords list`")
        store.remove(connection, owner, gone := unwanted or listed)
    click.echo(f"Keywords of {owner}: {len(gone):,} removed.")


@keywords.command("list")
@owner_options
def list_keywords(**whose: str | None) -> None:
    """Show every owner's keywords, or one owner's."""
    only = owner_named(site().settings, **whose)
    with connect(site().home) as connection:
        lines = [
            f"{owner}  {keyword.points:>4g}  {keyword.spelling}"
            for owner in ([only] if only else store.owners(connection))
            for keyword in store.of_owner(connection, owner).values()
        ]
    click.echo("\n".join(map(printable, lines)) or "No keywords.", err=not lines)


@keywords.command("import")
@click.argument("file")
@click.option("--replace", is_flag=True, help="Also remove the owner's keywords that are not in the file.")
@_points_option(help="For lines that give none.")
@owner_options
def import_keywords(file: str, replace: bool, points: str, **whose: str | None) -> None:
    """Add the keywords in a file ("-" is standard input): one to a line, like `cheap pills = 2`."""
    lines = read_list(file, partial(read_line, default_points=points_of(points)))
    if replace and not lines:  # As after a download that failed.
        raise UserError("The file has no keywords: to empty the list, use `spamguard keywords remove --all`")
    _store([keyword for keyword, _ in lines], _owner(whose), replace)
    bare = [keyword.spelling for keyword, has_points in lines if not has_points]
    if 0 < len(bare) < len(lines):  # Perhaps the title of a table, or a cell left empty.
        click.echo(f"Lines without points, which got {points}: {len(bare):,}, first {bare[0]!r}.", err=True)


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


def _store(given: list[Keyword], owner: str, replace: bool) -> None:
    """Workers rebuild their automaton after every change, so nothing is written that is there already."""
    wanted = {keyword.pattern: keyword for keyword in given}
    with connect(site().home) as connection, writing(connection):
        listed = store.of_owner(connection, owner)
        if changed := [keyword for pattern, keyword in wanted.items() if listed.get(pattern) != keyword]:
            store.put(connection, owner, changed)
        if gone := listed.keys() - wanted if replace else set():
            store.remove(connection, owner, gone)
    added = len(wanted.keys() - listed)
    click.echo(
        f"Keywords of {owner}: {added:,} added, {len(changed) - added:,} changed, {len(gone):,} removed, "
        f"{len(wanted) - len(changed):,} already there."
    )
    bound = SETTINGS.of(site().settings).max_points
    if any(abs(keyword.points) > bound for keyword in changed):
        click.echo(f"Together, keywords count {bound:g} points at most: see keywords.max_points.", err=True)
