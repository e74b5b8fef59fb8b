"""The settings and the model in force. A changed file replaces them only once it has proved good."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from spamguard.classifier.model import Model
from spamguard.doors.daemon import snapshot
from spamguard.doors.daemon.kinds import Overrides, fixed_at_start, open_doors, overridden
from spamguard.doors.log import follow_log_settings
from spamguard.engine import Engine
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.images.reading import check_tesseract
from spamguard.settings import Settings
from spamguard.settings.load import load_settings, settings_path

log = logging.getLogger("spamguard")

Publish = Callable[[bytes, BinaryIO], None]  # Hands a snapshot to the workers.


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
    def __init__(self, home: Home, named_settings: Path | None, flags: Overrides) -> None:
        """Raises UserError where a reload would only refuse: there is nothing yet to fall back on."""
        self._home, self._flags = home, flags
        self.settings_file = WatchedFile(settings_path(home, named_settings))
        self._model_file = WatchedFile(home.model)
        self.problems: dict[Path, str] = {}  # Why a file is not in force as it stands.
        settings = overridden(load_settings(home, named_settings), flags)
        follow_log_settings(settings.log)
        _check_doors(settings)
        model = self._read_model(lambda *_: None) if self._model_file.has_existed else None
        self.engine = Engine(settings, model)
        self._look_for_tesseract()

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

    def _reload_settings(self, publish: Publish) -> None:
        path = self.settings_file.path
        wanted = overridden(load_settings(self._home, path), self._flags)
        # The sockets stay as they are, so the doors' checks must see the addresses really in use.
        bound = fixed_at_start(self.engine.settings)
        settings = overridden(wanted, bound)
        _check_doors(settings)
        engine = Engine(settings, self.engine.model)
        with snapshot.of_settings(settings) as copy:
            publish(snapshot.SETTINGS, copy)
        self.engine = engine
        follow_log_settings(settings.log)
        log.info("loaded the settings in %s", path)
        self._look_for_tesseract()
        asked = fixed_at_start(wanted)
        if moved := [f"[{table}] {key}" for table, key in bound if asked[table, key] != bound[table, key]]:
            self.problems[path] = f"the change to {' and '.join(moved)} needs a restart of `spamguard serve`"
            log.warning(self.problems[path])

    def _look_for_tesseract(self) -> None:
        """Only a warning, since mail can flow without it."""
        try:
            check_tesseract(self.engine.settings.images)
        except UserError as error:
            self.problems[self.settings_file.path] = str(error)
            log.warning("%s", error)

    def _reload_model(self, publish: Publish) -> None:
        self.engine = Engine(self.engine.settings, self._read_model(publish))
        log.info("loaded the model in %s", self._home.model)

    def _read_model(self, publish: Publish) -> Model | None:
        path = self._home.model
        if not path.exists():
            raise UserError(f"{path} is gone; run `spamguard train` to make a new one")
        with snapshot.of_model(path) as copy:
            model = snapshot.model_in(copy.fileno(), path)
            publish(snapshot.MODEL, copy)
        return model


def _check_doors(settings: Settings) -> None:
    doors = open_doors(settings)
    if not doors:
        raise UserError(
            "nothing to serve; give --milter HOST:PORT, --spamd HOST:PORT or --smtp HOST:PORT "
            "--next-hop HOST:PORT, or set `listen` under [milter], [spamd] or [relay]"
        )
    for kind in doors:
        kind.check(settings)
