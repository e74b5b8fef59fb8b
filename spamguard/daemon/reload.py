"""The settings and the model in force. A changed file replaces them only once it has proved good.

Workers are handed nameless copies, so each gets exactly what the supervisor has checked, whatever happens to
the file meanwhile.
"""

import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO

import msgspec

from spamguard.checks.images import IMAGES, check_tesseract
from spamguard.checks.rules.settings import doubts
from spamguard.classifier.model import Model, in_service
from spamguard.daemon.aliases import AliasWatcher
from spamguard.daemon.listeners import Overrides, ServerKind, fixed_at_start, open_servers, overridden
from spamguard.daemon.log import follow_log_settings
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.pipeline import Pipeline
from spamguard.settings import Settings
from spamguard.settings.load import settings_path
from spamguard.site import load_settings, settings_type, with_alias_tables, with_fresh_alias_tables

_SHARED_MEMORY = "/dev/shm"

log = logging.getLogger("spamguard")

Publish = Callable[[bytes, BinaryIO], None]  # Hands a copy to the workers.

SETTINGS, MODEL = b"s", b"m"  # What a worker is told that a file descriptor holds.


class WatchedFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._handled = self._seen = self._signature()
        self.has_existed = self._seen is not None

    def is_due(self, forced: bool) -> bool:
        """Whether it has changed and then stayed the same for one look, so is not still being written."""
        before, self._seen = self._seen, self._signature()
        self.has_existed |= self._seen is not None
        if forced or before == self._seen != self._handled:
            self._handled = self._seen
            return self.has_existed
        return False

    def _signature(self) -> tuple[int, ...] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Reloader:
    def __init__(
        self, home: Home, named_settings: Path | None, flags: Overrides, kinds: Sequence[ServerKind]
    ) -> None:
        """Raises UserError where a reload would only refuse: there is nothing yet to fall back on."""
        self._home, self._flags, self._kinds = home, flags, kinds
        self.settings_file = WatchedFile(settings_path(home, named_settings))
        self._model_file = WatchedFile(home.model)
        self.problems: dict[Path, str] = {}  # Why a file is not in force as it stands.
        settings = overridden(load_settings(home, named_settings), flags)
        follow_log_settings(settings.log)
        _check_servers(self._kinds, settings)
        model = self._read_model(lambda *_: None) if self._model_file.has_existed else None
        self._aliases = AliasWatcher(home, settings)  # First, so that it misses no change.
        settings = with_fresh_alias_tables(home, settings, is_mail_waiting=True)
        self.pipeline = pipeline_of(settings, model)
        self._look_for_tesseract()
        _warn_of_doubtful_rules(settings)

    def refresh(self, publish: Publish, forced: bool) -> None:
        for file, reload in (
            (self.settings_file, self._reload_settings),
            (self._model_file, self._reload_model),
        ):
            if not file.is_due(forced):
                continue
            self.problems.pop(file.path, None)
            try:
                reload(publish)
            except Exception as error:  # Whatever a file does to its reader, mail must keep flowing.
                self.problems[file.path] = f"refused {file.path.name}, and kept what was in force: {error}"
                log.error(self.problems[file.path])
        if self._aliases.look(self.pipeline.settings):
            try:
                self._put_in_force(self.pipeline.settings, publish)
                log.info("loaded the alias tables")
            except OSError as error:
                log.error("cannot hand the alias tables to the workers: %s", error)
        self.problems.pop(self._home.alias_tables, None)
        if self._aliases.problems:
            self.problems[self._home.alias_tables] = "; ".join(self._aliases.problems)

    def _put_in_force(self, settings: Settings, publish: Publish) -> None:
        pipeline = pipeline_of(with_alias_tables(self._home, settings), self.pipeline.model)
        with of_settings(settings) as copy:
            publish(SETTINGS, copy)
        self.pipeline = pipeline

    def _reload_settings(self, publish: Publish) -> None:
        path = self.settings_file.path
        wanted = overridden(load_settings(self._home, path), self._flags)
        # The sockets stay as they are, so the servers' checks must see the addresses really in use.
        bound = fixed_at_start(self._kinds, self.pipeline.settings)
        settings = overridden(wanted, bound)
        _check_servers(self._kinds, settings)
        self._put_in_force(settings, publish)
        follow_log_settings(settings.log)
        log.info("loaded the settings in %s", path)
        self._look_for_tesseract()
        _warn_of_doubtful_rules(settings)
        asked = fixed_at_start(self._kinds, wanted)
        if moved := [f"[{table}] {key}" for table, key in bound if asked[table, key] != bound[table, key]]:
            self.problems[path] = f"the change to {' and '.join(moved)} needs a restart of `spamguard serve`"
            log.warning(self.problems[path])

    def _look_for_tesseract(self) -> None:
        """Only a warning, since mail can flow without it."""
        try:
            check_tesseract(IMAGES.of(self.pipeline.settings))
        except UserError as error:
            self.problems[self.settings_file.path] = str(error)
            log.warning("%s", error)

    def _reload_model(self, publish: Publish) -> None:
        self.pipeline = pipeline_of(self.pipeline.settings, self._read_model(publish))
        log.info("loaded the model in %s", self._home.model)

    def _read_model(self, publish: Publish) -> Model | None:
        path = self._home.model
        if not path.exists():
            raise UserError(f"{path} is gone; run `spamguard train` to make a new one")
        with of_model(path) as copy:
            model = model_in(copy.fileno(), path)
            publish(MODEL, copy)
        return model


def _warn_of_doubtful_rules(settings: Settings) -> None:
    """`config check` fails on them. But earlier releases took them, and an upgrade must not stop the mail."""
    for doubt in doubts(settings):
        log.warning("%s", doubt)


def pipeline_of(settings: Settings, model: Model | None) -> Pipeline:
    """Ready to score, so that the workers share what it has loaded and no message waits for that."""
    if model := in_service(model, settings.classifier):
        model.warm_up()
    return Pipeline(settings, model)


def _check_servers(kinds: Sequence[ServerKind], settings: Settings) -> None:
    servers = open_servers(kinds, settings)
    if not servers:
        raise UserError(
            "nothing to serve; give --milter HOST:PORT, --spamd HOST:PORT or --smtp HOST:PORT "
            "--next-hop HOST:PORT, or set `listen` under [milter], [spamd] or [relay]"
        )
    for kind in servers:
        kind.check(settings)


def of_settings(settings: Settings) -> BinaryIO:
    copy = _nameless_file()
    copy.write(msgspec.json.encode(settings))
    copy.flush()
    return copy


def of_model(path: Path) -> BinaryIO:
    with path.open("rb") as original:
        copy = _nameless_file()
        shutil.copyfileobj(original, copy)
    copy.flush()
    return copy


def settings_in(descriptor: int) -> Settings:
    # pread, because all processes share the descriptor's position.
    return msgspec.json.decode(os.pread(descriptor, os.fstat(descriptor).st_size, 0), type=settings_type())


def model_in(descriptor: int, original: Path) -> Model | None:
    """An error names the `original` file."""
    path = f"/dev/fd/{descriptor}"
    try:
        return Model.load(Path(path))
    except UserError as error:
        raise UserError(str(error).replace(path, str(original))) from error


def _nameless_file() -> BinaryIO:
    """In memory where the system allows, so that the daemon can start and reload on a full disk."""
    if hasattr(os, "memfd_create"):  # Even on Linux, a Python built for an old C library lacks it.
        return os.fdopen(os.memfd_create("spamguard"), "w+b")
    return tempfile.TemporaryFile(dir=_SHARED_MEMORY if os.access(_SHARED_MEMORY, os.W_OK) else None)
