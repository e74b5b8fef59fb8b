"""The live model and the one before it, with what each was made from. Change them under the training lock."""

import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct, structs

from spamguard.classifier.model import Model
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.store.connection import Connection
from spamguard.store.database import writing

PAUSE_SECONDS = 24 * 3600  # After a rollback: one night, whenever that comes.

_ORIGIN = "command, kind, measure, features, reports, lessons"
_ATTEMPT = "at, inputs, outcome, paused_until"


class Origin(Struct, frozen=True):
    command: str
    kind: str  # These three are the options that `train` was given.
    measure: str | None
    features: int | None
    reports: int
    lessons: bytes  # The keys of the messages that it was fitted on.


class Attempt(Struct, frozen=True):
    at: float
    inputs: bytes  # A checksum of the examples and reports that there were.
    outcome: str
    paused_until: float = 0.0


def previous_path(home: Home) -> Path:
    return home.model.with_suffix(".previous")


def usable(path: Path) -> Model | None:
    """None if it is missing or damaged."""
    with suppress(UserError):
        return Model.load(path)
    return None


def install(home: Home, connection: Connection, model: Model, origin: Origin) -> None:
    """Make it live, and keep the one that it replaces. Call this last in a transaction."""
    version, live = model.about.version, usable(home.model)
    if live and live.about.version != version:
        connection.execute("DELETE FROM model_origins WHERE version != ?", (live.about.version,))
        live.save(previous_path(home))
    connection.execute("DELETE FROM model_origins WHERE version = ?", (version,))
    connection.execute(
        f"INSERT INTO model_origins (version, {_ORIGIN}) VALUES (?, ?, ?, ?, ?, ?, ?)",
        (version, *structs.astuple(origin)),
    )
    model.save(home.model)


def roll_back(home: Home, connection: Connection) -> Model:
    """The live and the previous model change places. Returns the one that is now live."""
    if not (restored := Model.load(previous_path(home))):
        raise UserError(f"There is no previous model in {home.folder}: `spamguard train` makes a new one")
    replaced, last, now = usable(home.model), last_attempt(connection), time.time()
    outcome = f"rolled back to {restored.about.version}"
    with writing(connection):
        note(connection, Attempt(now, last.inputs if last else b"", outcome, now + PAUSE_SECONDS))
        restored.save(home.model)
    if replaced:
        replaced.save(previous_path(home))
    else:
        previous_path(home).unlink()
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
