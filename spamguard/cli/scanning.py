"""What the commands that judge stored mail have in common."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

import click

from spamguard.batches import in_batches
from spamguard.cli.owners import user_named
from spamguard.cli.terminal import printable
from spamguard.envelope import Envelope
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.settings.users import Users
from spamguard.verdict import Verdict

if TYPE_CHECKING:  # Help and `chosen_by` must not pay for NumPy.
    from spamguard.engine import Engine
    from spamguard.mailboxes.stored import StoredMail


def open_engine(
    home: Home, settings: Settings, online: bool = False, only_for: str | None = None
) -> "Engine":
    from spamguard.classifier.model import Model
    from spamguard.doors.following import fetch_for_command, with_list_copy
    from spamguard.engine import Engine

    is_there = fetch_for_command(home)
    engine = Engine.open(home, settings, only_for) if is_there else Engine(settings, Model.load(home.model))
    engine = with_list_copy(home, engine)
    return engine.online() if online else engine


def trained_engine(home: Home, settings: Settings) -> "Engine":
    engine = open_engine(home, settings)
    if engine.model is None:
        raise UserError(f"There is no model in {home.folder}: run `spamguard train` first")
    return engine


def chosen_by(home: Home, settings: Settings, user: str | None) -> dict[str, float]:
    """The threshold that this user has chosen, if any, for `Policies.with_chosen`. It changes nothing."""
    from spamguard.store import thresholds
    from spamguard.store.database import VERSION, has_database, looking

    try:
        if user and has_database(home):
            with looking(home) as connection:
                name = Users(settings.aliases).of(printable(user))
                if connection.version == VERSION and (tag_at := thresholds.find(connection, name)):
                    return {name: tag_at}
    except (UserError, OSError) as error:
        click.echo(f"Leaving out any threshold that the user has chosen. {error}", err=True)
    return {}


def judged(
    engine: "Engine", home: Home, paths: Iterable[str], user: str | None
) -> Iterator[tuple["StoredMail", Verdict]]:
    """Each message with its verdict. After the last, it raises if any lacked the classifier's points."""
    from spamguard import mailboxes

    envelope = Envelope(recipients=() if user is None else (user_named(engine.settings, user),))
    unscanned = 0
    every_mail = chain.from_iterable(map(mailboxes.read, paths))
    for batch in in_batches(every_mail, lambda mail: len(mail.raw)):
        verdicts = engine.scan_all(envelope, [mail.raw for mail in batch])
        for mail, (verdict,) in zip(batch, verdicts, strict=True):
            unscanned += bool(verdict.unscanned)
            yield mail, verdict
    if unscanned and engine.model:
        raise UserError(f"{unscanned:,} of the messages could not be scored: see the errors above")
    if unscanned:
        raise UserError(
            f"There is no model in {home.folder}, so only lists and rules judged {unscanned:,} of the "
            "messages: run `spamguard train` first"
        )
