"""A site's whole state, written to one file, and restored from it.

A backup is a ZIP archive of a state folder, with a SQLite database whatever the site's engine. A restore may
run under the daemon. It removes no mail that is here now, and touches no other database than the one in use.
"""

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
from msgspec.structs import replace

from spamguard.classifier import live_models as models
from spamguard.classifier import shared_models
from spamguard.classifier.shared_models import Role
from spamguard.db.connection import Connection, Damaged
from spamguard.db.copying import copy_tables
from spamguard.db.database import reading, writing
from spamguard.db.sqlite import set_aside
from spamguard.errors import UserError
from spamguard.files import make_file, make_folder, replace_whole, sync_folder
from spamguard.home import Home
from spamguard.site import connect, load_settings, stores
from spamguard.spool.store import Spool

FORMAT = 1
MANIFEST = "spamguard-backup.json"
MAX_MANIFEST_BYTES = 2**26  # Room for two million spooled copies.

# zipfile's words for damage. The last two are for a damaged method and a damaged flag of encryption.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, NotImplementedError, RuntimeError)

MAYBE_DELIVERED = "restored from a backup, and may have been delivered since"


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
                copy_tables(stores(), source, target)
            for role in Role:
                with suppress(FileNotFoundError):
                    shutil.copyfile(role.path(home), role.path(staged))
        with suppress(FileNotFoundError):
            shutil.copyfile(settings_file, staged.settings)
        staged.spool.mkdir()
        for spooled in Spool(home).list():
            with suppress(FileNotFoundError):  # Delivered a moment ago.
                shutil.copyfile(home.spool / spooled, staged.spool / spooled)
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


def restore(backup: Home, home: Home, settings_file: Path) -> Iterator[str]:
    """Put an unpacked backup in force. Each step says what it did."""
    with connect(backup, durable=False) as source:
        try:
            yield from _restore_store(backup, source, home)
        except Damaged as error:
            if error.path != home.database:
                raise
            aside = set_aside(home.database, f"damaged-{time.time():.0f}")
            yield f"The database was damaged. It is now {aside}, with any mail quarantined since the backup."
            yield from _restore_store(backup, source, home)
    yield from _restore_spool(backup, home)
    yield from _restore_settings(backup, home, settings_file)


def _restore_store(backup: Home, source: Connection, home: Home) -> Iterator[str]:
    has_model = shared_models.usable(backup.model) is not None
    with connect(home) as target, models.turn(home, target):
        with reading(source), writing(target):
            counts = copy_tables(stores(), source, target)
            if has_model and home.database_url:
                shared_models.share(backup, target)
        if has_model and not home.database_url:
            _restore_models(backup, home)
    yield f"Restored the database {target.name}{' and the model' if has_model else ''}."
    if backup.model.exists() and not has_model:
        yield "The backup's model is damaged or from another release: run `spamguard train`."
    if copies := counts["quarantined_copies"]:
        yield f"Copies put back into the quarantine: {copies:,}. Some may have been released since."


def _restore_models(backup: Home, home: Home) -> None:
    for role in Role:
        if role.path(backup).exists():
            replace_whole(role.path(home), [role.path(backup).read_bytes()])
        else:
            role.path(home).unlink(missing_ok=True)


def _restore_spool(backup: Home, home: Home) -> Iterator[str]:
    """A copy that has left a folder that still stands was delivered or removed, so it is not sent unasked."""
    then, now, has_survived = Spool(backup), Spool(home), home.spool.exists()
    present = now.list()
    missing = {name: copy for name, copy in then.list().items() if name not in present}
    for name, copy in missing.items():
        make_folder(home.spool)
        content = (backup.spool / name).read_bytes()
        if copy and has_survived:
            paused = tuple(replace(to, reply=MAYBE_DELIVERED, refused=True) for to in copy.recipients)
            now.write(name, replace(copy, recipients=paused), content.partition(b"\n")[2])
        else:
            replace_whole(home.spool / name, [content])
    if missing:
        fate = "The relay will send them"
        if has_survived:
            fate = "They wait for `spamguard held retry` or `remove`"
        yield f"Held copies put back: {len(missing):,}. {fate}, and may have been delivered since the backup."


def _restore_settings(backup: Home, home: Home, path: Path) -> Iterator[str]:
    if not backup.settings.exists():
        return
    content, present = backup.settings.read_bytes(), path.read_bytes() if path.exists() else None
    if content == present:
        return
    try:
        if load_settings(backup, None).store.url != home.database_url:
            raise UserError("they name another database")
        if present is None:
            replace_whole(path, [content])
            yield f"Restored the settings in {path}."
        else:
            replace_whole(kept := home.folder / "spamguard.toml.before-restore", [present])
            path.write_bytes(content)  # In place, so that the file keeps its owner, its mode and its links.
            yield f"Restored the settings in {path}. Those that they replace are in {kept}."
    except (UserError, OSError) as error:
        replace_whole(offered := home.folder / "spamguard.toml.from-backup", [content])
        cause = str(error).removeprefix(f"{backup.settings}: ")
        yield f"The backup's settings are not in force ({cause}): see {offered}."
