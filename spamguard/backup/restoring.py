"""Putting an unpacked backup in force, under a running daemon if need be. Each step says what it did.

No mail that is here now is removed, and no other database is touched than the one that is in use.
"""

import time
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from spamguard.backup import copying
from spamguard.classifier import live_models as models
from spamguard.classifier import shared_models
from spamguard.classifier.shared_models import Role
from spamguard.db.connection import Connection, Damaged
from spamguard.db.database import reading, writing
from spamguard.db.sqlite import set_aside
from spamguard.errors import UserError
from spamguard.files import make_folder, replace_whole
from spamguard.home import Home
from spamguard.site import connect, load_settings
from spamguard.spool.store import Spool

MAYBE_DELIVERED = "restored from a backup, and may have been delivered since"


def restore(backup: Home, home: Home, settings_file: Path) -> Iterator[str]:
    with connect(backup, durable=False) as source:
        try:
            yield from _restore_store(backup, source, home)
        except Damaged as error:
            if error.path != home.database:
                raise
            aside = set_aside(home.database, f"damaged-{time.time():.0f}")
            yield f"The database was damaged. It is now {aside}, with any mail quarantined since the backup."
            yield from _restore_store(backup, source, home)
    yield from _restore_held(backup, home)
    yield from _restore_settings(backup, home, settings_file)


def _restore_store(backup: Home, source: Connection, home: Home) -> Iterator[str]:
    has_model = shared_models.usable(backup.model) is not None
    with connect(home) as target, models.turn(home, target):
        with reading(source), writing(target):
            counts = copying.copy(source, target)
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


def _restore_held(backup: Home, home: Home) -> Iterator[str]:
    """A copy that has left a folder that still stands was delivered or removed, so it is not sent unasked."""
    then, now, has_survived = Spool(backup), Spool(home), home.held.exists()
    present = now.list()
    missing = {name: copy for name, copy in then.list().items() if name not in present}
    for name, copy in missing.items():
        make_folder(home.held)
        content = (backup.held / name).read_bytes()
        if copy and has_survived:
            paused = tuple(replace(to, reply=MAYBE_DELIVERED, refused=True) for to in copy.recipients)
            now.write(name, replace(copy, recipients=paused), content.partition(b"\n")[2])
        else:
            replace_whole(home.held / name, [content])
    if missing:
        fate = (
            "They wait for `spamguard held retry` or `remove`" if has_survived else "The relay will send them"
        )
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
