"""With PostgreSQL the store carries the models, and the files in each machine's folder are copies.

A copy is known by its checksum, not by a counter or a time, so no restore and no clock can mislead.
"""

import hashlib
import tempfile
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from spamguard.classifier.model import Model
from spamguard.db.connection import Connection
from spamguard.errors import UserError
from spamguard.files import replace_whole
from spamguard.home import Home


class Role(StrEnum):
    LIVE = "live"
    PREVIOUS = "previous"

    def path(self, home: Home) -> Path:
        return home.model if self is Role.LIVE else home.model.with_suffix(".previous")


class UnusableModelError(UserError):
    pass


def usable(path: Path) -> Model | None:
    """None if it is missing or damaged."""
    with suppress(UserError):
        return Model.load(path)
    return None


def checksum(connection: Connection, role: Role) -> bytes | None:
    row = connection.execute("SELECT checksum FROM shared_models WHERE role = ?", (role.value,)).fetchone()
    return row[0] if row else None


def put(connection: Connection, role: Role, model: Model | None) -> None:
    """None removes it. Call it in a transaction."""
    connection.execute("DELETE FROM shared_models WHERE role = ?", (role.value,))
    if model:
        with tempfile.TemporaryDirectory() as folder:
            model.save(path := Path(folder, "model"))
            content = path.read_bytes()
        connection.execute(
            "INSERT INTO shared_models (role, checksum, content) VALUES (?, ?, ?)",
            (role.value, hashlib.sha256(content).digest(), content),
        )


def share(home: Home, connection: Connection) -> None:
    """Put this folder's models into the store, as a site moves to PostgreSQL. Call it in a transaction."""
    put(connection, Role.LIVE, Model.load(Role.LIVE.path(home)))
    put(connection, Role.PREVIOUS, usable(Role.PREVIOUS.path(home)))


def check_moved(home: Home, connection: Connection) -> None:
    """Or a daemon would serve without the site's lists, and a backup would hold nothing."""
    if home.database_url and home.database.exists() and not checksum(connection, Role.LIVE):
        raise UserError(
            f"The settings name PostgreSQL, but the site is still in {home.database}: "
            "run `spamguard move`, or rename that file to start afresh"
        )


def is_behind(home: Home, connection: Connection, role: Role = Role.LIVE) -> bool:
    wanted = checksum(connection, role) if home.database_url else None
    return wanted is not None and wanted != _checksum_of(role.path(home))


def fetch(home: Home, connection: Connection, role: Role = Role.LIVE) -> None:
    """Bring the copy up to date. It stays as it is if the store has none, or one that we could not use."""
    if not is_behind(home, connection, role):
        return
    with home.lock("copying"):
        query = "SELECT content FROM shared_models WHERE role = ? AND checksum != ?"
        # Another worker may have been first.
        if row := connection.execute(query, (role.value, _checksum_of(role.path(home)))).fetchone():
            _replace_if_usable(role.path(home), row[0])


def fetch_both(home: Home, connection: Connection) -> None:
    """For the commands that show or replace models, which an unusable one must not stop."""
    for role in Role:
        with suppress(UnusableModelError):
            fetch(home, connection, role)
    if home.database_url and checksum(connection, Role.LIVE) and not checksum(connection, Role.PREVIOUS):
        Role.PREVIOUS.path(home).unlink(missing_ok=True)


def _checksum_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except FileNotFoundError:
        return b""


def _replace_if_usable(path: Path, content: bytes) -> None:
    """A machine that is upgraded later than the others must keep a model that it can start with."""
    replace_whole(draft := path.with_suffix(".fetched"), [content])
    try:
        Model.load(draft)
    except UserError as error:
        draft.unlink()
        raise UnusableModelError(
            "The model in the database is damaged or from another release: "
            "run the same release on every machine, or run `spamguard train`"
        ) from error
    draft.replace(path)
