"""A backup as a file: a ZIP archive of a state folder, with a SQLite database whatever the site's engine."""

import os
import shutil
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from spamguard.backup import copying
from spamguard.classifier import live_models as models
from spamguard.classifier import shared_models
from spamguard.classifier.shared_models import Role
from spamguard.db.database import reading, writing
from spamguard.errors import UserError
from spamguard.files import make_file, sync_folder
from spamguard.home import Home
from spamguard.site import connect
from spamguard.spool.store import Spool

FORMAT = 1
MANIFEST = "spamguard-backup.json"
MAX_MANIFEST_BYTES = 2**26  # Room for two million held copies.

# zipfile's words for damage. The last two are for a damaged method and a damaged flag of encryption.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, NotImplementedError, RuntimeError)


class Manifest(Struct, frozen=True):
    format: int
    made_at: float
    files: list[str]  # ZIP has a checksum for each file, but none for the list of them.


def is_backup(path: Path) -> bool:
    with suppress(*_DAMAGE):
        if path.is_file():
            with zipfile.ZipFile(path) as archive:
                return MANIFEST in archive.namelist()
    return False


def write(home: Home, settings_file: Path, path: Path) -> None:
    """The database as of one moment, with the models of that moment. Mail does not wait for it."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as name:
        staged, made_at = Home(Path(name)), time.time()
        with connect(home) as source, models.turn(home, source):
            shared_models.check_moved(home, source)
            with connect(staged, durable=False) as target, reading(source), writing(target):
                copying.copy(source, target)
            for role in Role:
                with suppress(FileNotFoundError):
                    shutil.copyfile(role.path(home), role.path(staged))
        with suppress(FileNotFoundError):
            shutil.copyfile(settings_file, staged.settings)
        staged.held.mkdir()
        for held in Spool(home).list():
            with suppress(FileNotFoundError):  # Delivered a moment ago.
                shutil.copyfile(home.held / held, staged.held / held)
        _pack(staged.folder, made_at).replace(path)
    sync_folder(path.parent)


@contextmanager
def unpacked(path: Path, beside: Path) -> Iterator[tuple[Home, float]]:
    """The state folder in it, once every byte has been checked, and when it was made."""
    with path.open("rb") as file, tempfile.TemporaryDirectory(dir=beside, prefix=".restore.") as name:
        staged = Home(Path(name))
        try:
            with zipfile.ZipFile(file) as archive:
                manifest = _manifest_of(archive, path)
                archive.extractall(staged.folder, manifest.files)  # It lets no name lead outside.
        except (*_DAMAGE, msgspec.DecodeError) as error:
            raise UserError(
                f"{path} is damaged, or was not made by `spamguard backup`. Nothing was changed: "
                "try another backup"
            ) from error
        yield staged, manifest.made_at


def _pack(folder: Path, made_at: float) -> Path:
    files = sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())
    make_file(draft := folder / "draft")
    with draft.open("wb") as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(MANIFEST, msgspec.json.encode(Manifest(FORMAT, made_at, files)))
            for name in files:
                archive.write(folder / name, name)
        file.flush()
        os.fsync(file)
    return draft


def _manifest_of(archive: zipfile.ZipFile, path: Path) -> Manifest:
    # zipfile would take these two kinds of damage for a fault of the disk.
    if any(one.header_offset < 0 or one.compress_type != zipfile.ZIP_DEFLATED for one in archive.infolist()):
        raise zipfile.BadZipFile
    with archive.open(MANIFEST) as file:
        manifest = msgspec.json.decode(file.read(MAX_MANIFEST_BYTES), type=Manifest)
    if manifest.format != FORMAT:
        raise UserError(f"{path} was made by a later release: upgrade spamguard")
    if Home(Path()).database.name not in manifest.files:
        raise zipfile.BadZipFile
    return manifest
