"""The live model and the one before it, with what each was made from. Change them only in a `turn`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct, structs

from spamguard.classifier import shared_models
from spamguard.classifier.model import Model
from spamguard.classifier.shared_models import Role, usable
from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.durations import DAY_SECONDS
from spamguard.errors import UserError
from spamguard.files import remove_abandoned_drafts, replace_whole, sync_folder
from spamguard.home import Home

PAUSE_SECONDS = DAY_SECONDS  # After a rollback: one night, whenever that comes.

_ORIGIN = "command, kind, measure, features, reports, lessons"
_ATTEMPT = "at, inputs, outcome, paused_until"


class Origin(Struct, frozen=True):
    command: str
    kind: str  # These three are the options that `train` was given.
    measure: str | None
    features: int | None
    reports: int
    example_keys: bytes  # Of the messages that it was fitted on. Its column is `lessons`.


class Attempt(Struct, frozen=True):
    at: float
    inputs: bytes  # A checksum of the examples and reports that there were.
    outcome: str
    paused_until: float = 0.0


def previous_path(home: Home) -> Path:
    return Role.PREVIOUS.path(home)


@contextmanager
def turn(home: Home, connection: Connection) -> Iterator[None]:
    """Trainings take turns, on all machines, or the later model would lack the earlier run's examples.

    The folder has the site's models as the turn begins, and as it ends. Write through this connection: it
    holds the lock, so whoever has lost the one has lost the other.
    """
    home.create()
    with connection.lock("training"):
        remove_abandoned_drafts(home.folder)
        _settle(home, connection)
        shared_models.fetch_both(home, connection)
        try:
            yield
        finally:
            _settle(home, connection)
        shared_models.fetch_both(home, connection)


def install(home: Home, connection: Connection, model: Model, origin: Origin) -> None:
    """Make it live as the turn ends, and keep the one that it replaces. Call it after `note`."""
    version, live = model.about.version, usable(home.model)
    if live and live.about.version != version:
        connection.execute("DELETE FROM model_origins WHERE version != ?", (live.about.version,))
        _keep(home, connection, Role.PREVIOUS, live)
    connection.execute("DELETE FROM model_origins WHERE version = ?", (version,))
    connection.execute(
        f"INSERT INTO model_origins (version, {_ORIGIN}) VALUES (?, ?, ?, ?, ?, ?, ?)",
        (version, *structs.astuple(origin)),
    )
    _keep(home, connection, Role.LIVE, model)


def roll_back(home: Home, connection: Connection) -> Model:
    """The live and the previous model change places. Returns the one that is now live."""
    if not (restored := Model.load(previous_path(home))):
        raise UserError(f"There is no previous model in {home.folder}: `spamguard train` makes a new one")
    replaced, last, now = usable(home.model), last_attempt(connection), time.time()
    outcome = f"rolled back to {restored.about.version}"
    with writing(connection):
        note(connection, Attempt(now, last.inputs if last else b"", outcome, now + PAUSE_SECONDS))
        _keep(home, connection, Role.LIVE, restored)
        _keep(home, connection, Role.PREVIOUS, replaced)
    return restored


def origin_of(connection: Connection, version: str) -> Origin | None:
    """None for a model that was made elsewhere."""
    row = connection.execute(f"SELECT {_ORIGIN} FROM model_origins WHERE version = ?", (version,)).fetchone()
    return Origin(*row) if row else None


def last_attempt(connection: Connection) -> Attempt | None:
    row = connection.execute(f"SELECT {_ATTEMPT} FROM last_attempt").fetchone()
    return Attempt(*row) if row else None


def note(connection: Connection, attempt: Attempt) -> None:
    connection.execute("DELETE FROM last_attempt")
    connection.execute(f"INSERT INTO last_attempt ({_ATTEMPT}) VALUES (?, ?, ?, ?)", structs.astuple(attempt))


def _keep(home: Home, connection: Connection, role: Role, model: Model | None) -> None:
    """A file is no part of a transaction, so it waits under a name that only the commit makes good."""
    if home.database_url:
        shared_models.put(connection, role, model)
    elif model:
        model.save(_waiting_path(home, connection, role))
    else:
        replace_whole(_waiting_path(home, connection, role), [])


def _waiting_path(home: Home, connection: Connection, role: Role) -> Path:
    attempt = last_attempt(connection)
    return home.folder / f"waiting-{role}-{attempt.at if attempt else 0}"


def _settle(home: Home, connection: Connection) -> None:
    """Waiting files take their places if their transaction was committed. An empty one stands for none."""
    for role in (Role.PREVIOUS, Role.LIVE):
        for path in home.folder.glob(f"waiting-{role}-*"):
            if path != _waiting_path(home, connection, role):
                path.unlink()
            elif path.stat().st_size:
                path.replace(role.path(home))
            else:
                role.path(home).unlink(missing_ok=True)
                path.unlink()
            sync_folder(home.folder)
