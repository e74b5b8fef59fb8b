"""With PostgreSQL the store carries the models, and the files in each machine's folder are copies.

A copy is known by its checksum, not by a counter or a time, so no restore and no clock can mislead.
"""

import hashlib
from enum import StrEnum
from pathlib import Path

from spamguard.classifier.model import Model
from spamguard.errors import UserError
from spamguard.files import replace_whole
from spamguard.home import Home
from spamguard.store.connection import Connection


class Role(StrEnum):
    LIVE = "live"
    PREVIOUS = "previous"

    def path(self, home: Home) -> Path:
        return home.model if self is Role.LIVE else home.model.with_suffix(".previous")


class UnusableModelError(UserError):
    pass


def checksum(connection: Connection, role: Role) -> bytes | None:
    row = connection.execute("SELECT checksum FROM shared_models WHERE role = ?", (role.value,)).fetchone()
    return row[0] if row else None


def put(connection: Connection, role: Role, content: bytes | None) -> None:
    """None removes it. Call it in a transaction."""
    connection.execute("DELETE FROM shared_models WHERE role = ?", (role.value,))
    if content:
        connection.execute(
            "INSERT INTO shared_models (role, checksum, content) VALUES (?, ?, ?)",
            (role.value, hashlib.sha256(content).digest(), content),
        )


def share(home: Home, connection: Connection) -> None:
    """Put this folder's models into the store, as a site moves to PostgreSQL. Call it in a transaction."""
    for role in Role:
        path = role.path(home)
        put(connection, role, path.read_bytes() if path.exists() else None)


def fetch(home: Home, connection: Connection, role: Role = Role.LIVE) -> None:
    """Bring the copy up to date. It stays as it is if the store has none, or one that we could not use."""
    path, wanted = role.path(home), checksum(connection, role)
    if wanted is None or wanted == _checksum_of(path):
        return
    with home.lock("copying"):
        if wanted == _checksum_of(path):  # Another worker was first.
            return
        query = "SELECT content FROM shared_models WHERE role = ?"
        if row := connection.execute(query, (role.value,)).fetchone():
            _replace_if_usable(path, row[0])


def _checksum_of(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except FileNotFoundError:
        return None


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
