"""`spamguard learn`: report messages as spam or as good mail, or take a report back."""

from collections.abc import Iterator

import click

from spamguard import mailboxes, reports
from spamguard.batches import in_batches
from spamguard.cli.site import site, user_named
from spamguard.cli.terminal import counted
from spamguard.errors import UserError
from spamguard.pipeline import feedback
from spamguard.reports import HAM, NEUTRAL, SITE, SPAM
from spamguard.site import connect

_MEANINGS = {SPAM: "as spam", HAM: "as good mail"}


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--spam", is_flag=True, help=f"It is spam: the same as --rating {SPAM}.")
@click.option("--ham", is_flag=True, help=f"It is wanted: the same as --rating {HAM}.")
@click.option("--rating", type=click.IntRange(SPAM, HAM), metavar="1..5", help=f"{NEUTRAL} is neutral.")
@click.option("--forget", is_flag=True, help="Take back what was said of it.")
@click.option("--user", metavar="ADDRESS", help="Who says so.  [default: the postmaster, for the whole site]")
def learn(
    paths: tuple[str, ...], spam: bool, ham: bool, rating: int | None, forget: bool, user: str | None
) -> None:
    """Report messages, with effect at once.

    PATH is a file, folder, mbox, Maildir or imaps:// URL, or "-" for standard input.
    """
    if spam + ham + forget + (rating is not None) != 1:
        raise UserError("Give one of --spam, --ham, --rating and --forget")
    rating = SPAM if spam else HAM if ham else rating
    home, settings = site()
    name = SITE if user is None else user_named(settings, user)
    raws = (mail.raw for path in paths for mail in _mail_in(path, rating))
    changed = tests = total = 0
    with connect(home) as connection:
        try:
            # The profile is rebuilt once for each batch, and other writers wait meanwhile.
            for batch in in_batches(counted(raws, "Reported"), len):
                reported = feedback.report_all(connection, settings, name, batch, rating)
                changed, tests, total = changed + reported.news, tests + reported.tests, total + len(batch)
        finally:  # The batches before a bad PATH stand, and the user must know it.
            if total:
                click.echo(_summary(name, rating, changed, total - changed - tests))
            if tests:
                click.echo(
                    f"Passed over {tests:,} with the GTUBE test string, from which nothing is learned."
                )
        if rating and reports.count(connection, name) >= settings.reports.max_per_user:
            limit = f"Only the newest {settings.reports.max_per_user:,} reports are kept"
            click.echo(f"{limit} ([reports] max_per_user). For whole mailboxes, use `train`.", err=True)


def _mail_in(path: str, rating: int | None) -> Iterator[mailboxes.StoredMail]:
    """As for `train`, an account's Junk is not good mail, and its Inbox is not spam."""
    if rating is None or rating == NEUTRAL:
        return mailboxes.read(path)
    return mailboxes.read_labelled(path, is_spam=rating < NEUTRAL)


def _summary(user: str, rating: int | None, changed: int, unchanged: int) -> str:
    messages, whose = f"{changed:,} message{'s' * (changed != 1)}", f"for {user or 'the site'}"
    if rating is None:
        done, rest = f"Forgot {messages} {whose}", "had not been reported"
    else:
        meaning = _MEANINGS.get(rating, f"with rating {rating}")
        done, rest = f"Learned {messages} {meaning} {whose}", "had been learned already"
    return f"{done}; {unchanged:,} {rest}." if unchanged else f"{done}."
