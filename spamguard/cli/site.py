"""The site that a command works on: its database, its pipeline, and the users that options name."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import click

from spamguard.batches import in_batches
from spamguard.cli.options import named_config
from spamguard.cli.terminal import printable
from spamguard.db.connection import Connection
from spamguard.db.database import has_database
from spamguard.envelope import Envelope
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.settings.owners import KINDS, owner_of_kind, user_typed
from spamguard.settings.users import Users
from spamguard.site import connect, database, load_settings, with_fresh_alias_tables
from spamguard.verdict import Verdict

if TYPE_CHECKING:  # A command that judges no mail must not pay for the pipeline.
    from spamguard.mailboxes.stored import StoredMail
    from spamguard.pipeline import Pipeline

F = TypeVar("F", bound=Callable[..., None])


class Site(NamedTuple):
    home: Home
    settings: Settings


def site(is_mail_waiting: bool = False) -> Site:
    """The state folder, with the database that its settings name."""
    home = Home.find()
    settings = with_fresh_alias_tables(home, load_settings(home, named_config()), is_mail_waiting)
    return Site(Home(home.folder, settings.store.url), settings)


@contextmanager
def opened() -> Iterator[tuple[Settings, Connection]]:
    home, settings = site()
    with connect(home) as connection:
        yield settings, connection


def owner_options(command: F) -> F:
    for name, metavar in (("group", "NAME"), ("domain", "DOMAIN"), ("user", "ADDRESS")):
        command = click.option(f"--{name}", metavar=metavar, help=f"Only for mail to this {name}.")(command)
    return command


def user_named(settings: Settings, typed: str, label: str = "--user") -> str:
    return user_typed(settings, typed, label)


def owner_named(settings: Settings, user: str | None, domain: str | None, group: str | None) -> str | None:
    """None if no option was given."""
    given = [
        (kind, name) for kind, name in zip(KINDS, (user, domain, group), strict=True) if name is not None
    ]
    if len(given) > 1:
        raise UserError("Give only one of --user, --domain and --group")
    return next((owner_of_kind(settings, kind, name, f"--{kind}") for kind, name in given), None)


def open_pipeline(
    home: Home, settings: Settings, online: bool = False, only_for: str | None = None
) -> "Pipeline":
    from spamguard.classifier.model import Model, in_service
    from spamguard.pipeline import Pipeline
    from spamguard.pipeline.local_copies import fetch_for_command, with_list_copy

    is_there = fetch_for_command(home)
    pipeline = (
        Pipeline.open(home, settings, only_for)
        if is_there
        else Pipeline(settings, in_service(Model.load(home.model), settings.classifier))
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

    try:
        if user and has_database(home):
            with database(home).look() as connection:
                name = Users(settings.aliases).of(printable(user))
                has_thresholds = connection.version >= thresholds.SINCE_VERSION
                if has_thresholds and (tag_at := thresholds.find(connection, name)):
                    return {name: tag_at}
    except (UserError, OSError) as error:
        click.echo(f"Leaving out any threshold that the user has chosen. {error}", err=True)
    return {}


def judged(
    pipeline: "Pipeline", home: Home, paths: Iterable[str], user: str | None
) -> Iterator[tuple["StoredMail", Verdict]]:
    """Each message with its verdict. After the last, it raises if any lacked the classifier's points."""
    from spamguard import mailboxes

    if user is not None:
        user_named(pipeline.settings, user)  # Only checked, since an alias is not judged just as its user.
    envelope = Envelope(recipients=() if user is None else (user,))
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
