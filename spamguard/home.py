"""The state folder: where it is, and what its files are called."""

import errno
import os
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from spamguard.errors import UserError
from spamguard.files import locked

SYSTEM_FOLDER = Path("/var/lib/spamguard")


@dataclass(frozen=True)
class Home:
    folder: Path
    database_url: str | None = field(default=None, repr=False)  # Of PostgreSQL, for several machines.

    @classmethod
    def find(cls) -> "Home":
        """$SPAMGUARD_HOME, else the service's folder, else the user's, so that all commands agree."""
        if named := os.environ.get("SPAMGUARD_HOME"):
            return cls(Path(named).expanduser().absolute())
        if SYSTEM_FOLDER.is_dir():
            return cls(SYSTEM_FOLDER)
        return cls(Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "spamguard")

    def create(self) -> None:
        """Make the folder, private because it holds people's mail. One that exists is left as it is."""
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not os.access(self.folder, os.R_OK | os.W_OK | os.X_OK, effective_ids=True):
                raise PermissionError(errno.EACCES, "it cannot be both read and written")
        except OSError as error:
            raise UserError(
                f"Cannot use {self.folder} as the state folder ({error.strerror}): "
                "run as its owner, or set SPAMGUARD_HOME to a folder of your own"
            ) from error

    def lock(self, name: str) -> AbstractContextManager[object]:
        """Wait for our turn among the processes that use this folder."""
        self.create()
        return locked(self.folder / f"{name}.lock")

    @property
    def settings(self) -> Path:
        return self.folder / "spamguard.toml"

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def database(self) -> Path:
        return self.folder / "spamguard.db"

    @property
    def list_copy(self) -> Path:
        return self.folder / "lists"

    @property
    def alias_tables(self) -> Path:
        return self.folder / "aliases"

    @property
    def spool(self) -> Path:
        return self.folder / "held"
