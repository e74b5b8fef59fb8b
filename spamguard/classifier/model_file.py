"""The model on disk: a preamble, the About record as JSON, then the table as little-endian floats."""

import struct
from pathlib import Path
from zlib import crc32

import msgspec
import numpy as np
from numpy.typing import NDArray

from spamguard.classifier.about import About
from spamguard.classifier.features import FEATURES_VERSION
from spamguard.classifier.views import VIEWS
from spamguard.errors import UserError
from spamguard.files import replace_whole

FORMAT_VERSION = 1

_MAGIC = b"spamguard model\n"
_PREAMBLE = struct.Struct("<16sIIII")  # Magic, format version, features version, JSON length, CRC-32.
_ALIGNMENT = 16


def write(path: Path, about: About, table: NDArray[np.float32]) -> None:
    described = msgspec.json.encode(about, order="deterministic")
    described += b" " * (-len(described) % _ALIGNMENT)
    weights = table.astype("<f4", copy=False).data
    checksum = crc32(weights, crc32(described))
    preamble = _PREAMBLE.pack(_MAGIC, FORMAT_VERSION, FEATURES_VERSION, len(described), checksum)
    replace_whole(path, (preamble, described, weights))


def read(path: Path) -> tuple[About, NDArray[np.float32]]:
    # Read, not mapped: copying over a mapped file would kill every worker with SIGBUS.
    content = np.fromfile(path, np.uint8).data  # NumPy asks for huge pages, in which look-ups are quicker.
    if len(content) < _PREAMBLE.size or content[: len(_MAGIC)] != _MAGIC:
        raise _unusable(path, "is damaged or is not a spamguard model")
    _, format_version, features_version, length, checksum = _PREAMBLE.unpack_from(content)
    if (format_version, features_version) != (FORMAT_VERSION, FEATURES_VERSION):
        raise _unusable(path, "was made by another release of spamguard")
    rest = content[_PREAMBLE.size :]
    if crc32(rest) != checksum:
        raise _unusable(path, "is damaged")
    try:
        about = msgspec.json.decode(rest[:length], type=About)
        buckets = sum(1 << VIEWS[view.name].bits for view in about.views)
        return about, np.frombuffer(rest[length:], "<f4").reshape(buckets, 2)
    except (ValueError, KeyError) as error:
        raise _unusable(path, "is damaged") from error


def _unusable(path: Path, cause: str) -> UserError:
    return UserError(
        f"The model {path} {cause}: run `spamguard train` to rebuild it from the stored examples"
    )
