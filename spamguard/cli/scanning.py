"""What the commands that judge stored mail have in common."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

import click

from spamguard.batches import in_batches
from spamguard.cli.site import user_named
from spamguard.cli.terminal import printable
from spamguard.envelope import Envelope
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.settings.users import Users
from spamguard.site import database
from spamguard.verdict import Verdict

if TYPE_CHECKING:  # Help and `chosen_by` must not pay for NumPy.
    from spamguard.mailboxes.stored import StoredMail
    from spamguard.pipeline import Pipeline


def open_pipeline(
    home: Home, settings: Settings, online: bool = False, only_for: str | None = None
) -> "Pipeline":
    from spamguard.classifier.model import Model
    from spamguard.pipeline import Pipeline
    from spamguard.pipeline.local_copies import fetch_for_command, with_list_copy

    is_there = fetch_for_command(home)
    pipeline = (
        Pipeline.open(home, settings, only_for) if is_there else Pipeline(settings, Model.load(home.model))
    )
    pipeline = with_list_copy(home, pipeline)
    return pipeline.online() if online else pipeline


def trained_pipeline(home: Home, settings: Settings) -> "Pipeline":
    pipeline = open_pipeline(home, settings)
    if pipeline.model is None:
        raise UserError(f"There is no model in {home.folder}: run `spamguard train` first")
    return pipeline


def chosen_by(home: Home, settings: Settings, user: str | None) -> dict[str, float]:
    """The threshold that this user has chosen, if any, for `Policies.with_chosen`. It changes nothing."""
    from spamguard.checks.preferences import thresholds
    from spamguard.db.database import has_database

    try:
        if user and has_database(home):
            with database(home).look() as connection:
                name = Users(settings.aliases).of(printable(user))
                if connection.version >= thresholds.SINCE_VERSION and (
                    tag_at := thresholds.find(connection, name)
                ):
                    return {name: tag_at}
    except (UserError, OSError) as error:
        click.echo(f"Leaving out any threshold that the user has chosen. {error}", err=True)
    return {}


def judged(
    pipeline: "Pipeline", home: Home, paths: Iterable[str], user: str | None
) -> Iterator[tuple["StoredMail", Verdict]]:
    """Each message with its verdict. After the last, it raises if any lacked the classifier's points."""
    from spamguard import mailboxes

    envelope = Envelope(recipients=() if user is None else (user_named(pipeline.settings, user),))
    unscanned = 0
    every_mail = chain.from_iterable(map(mailboxes.read, paths))
    for batch in in_batches(every_mail, lambda mail: len(mail.raw)):
        verdicts = pipeline.scan_all(envelope, [mail.raw for mail in batch])
        for mail, (verdict,) in zip(batch, verdicts, strict=True):
            unscanned += bool(verdict.unscanned)
            yield mail, verdict
    if unscanned and pipeline.model:
        raise UserError(f"{unscanned:,} of the messages could not be scored: see the errors above")
    if unscanned:
        raise UserError(
            f"There is no model in {home.folder}, so only lists and rules judged {unscanned:,} of the "
            "messages: run `spamguard train` first"
        )
