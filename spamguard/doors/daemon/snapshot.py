"""Nameless copies of the model and the settings, which the supervisor hands to its workers.

So every worker gets exactly what the supervisor has checked, whatever happens to the file meanwhile.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import BinaryIO

import msgspec

from spamguard.classifier.model import Model
from spamguard.errors import UserError
from spamguard.settings import Settings

SETTINGS, MODEL = b"s", b"m"  # What a worker is told that a file descriptor holds.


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
    return msgspec.json.decode(os.pread(descriptor, os.fstat(descriptor).st_size, 0), type=Settings)


def model_in(descriptor: int, original: Path) -> Model | None:
    """Loaded and ready to score. An error names the `original` file."""
    path = f"/dev/fd/{descriptor}"
    try:
        model = Model.load(Path(path))
    except UserError as error:
        raise UserError(str(error).replace(path, str(original))) from error
    if model:
        model.warm_up()
    return model


def _nameless_file() -> BinaryIO:
    """In memory where the system allows, so that the daemon can start and reload on a full disk."""
    if sys.platform == "linux":
        return os.fdopen(os.memfd_create("spamguard"), "w+b")
    return tempfile.TemporaryFile()
