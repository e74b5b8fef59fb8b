"""The images in a message. They are decoded in the child process, and remote ones are never fetched."""

import contextlib
import re
import struct
import time
from typing import TypeVar

from spamguard.child import ChildError, DamagedFileError
from spamguard.message import mime

HASHING_SECONDS = 2.0  # For one message, whose images take some milliseconds each.
MAX_DECODING_SECONDS = 2.0  # Of processor time, for one image.

MAX_IMAGES = 4  # The largest, so that icons cannot crowd out the picture that carries the message.
MIN_IMAGE_BYTES = 200  # Spacers and tracking pixels are smaller.
MAX_IMAGE_BYTES = 2**22

_SIGNATURE = re.compile(rb"GIF8[79]a|\xff\xd8\xff|\x89PNG|RIFF....WEBP|BM....\0\0\0\0", re.DOTALL)
_HEAD_BYTES = 64
SIZE_BYTES = 2**17  # A camera's notes and thumbnail come before the size.
_MAX_SEGMENTS = 40  # Of a JPEG file, before that.
_FRAME_MARKERS = (0xFFC0, 0xFFC1, 0xFFC2)  # ITU-T T.81 table B.1: the kinds that mail programs show.

Result = TypeVar("Result")


def hashes_in(raw: bytes) -> list[int]:
    """Unsigned 64-bit hashes of a message's sizeable images. Images that look alike differ in few bits."""
    try:
        return hashes_by(time.monotonic() + HASHING_SECONDS, raw)
    except ChildError:
        return []


def hashes_by(deadline: float, raw: bytes) -> list[int]:
    """The same, but raises ChildError if the decoder fails or `time.monotonic` passes the deadline."""
    hashes = (_decoded("hashes", file, deadline, list[int]) for file in images_in(raw))
    return list(dict.fromkeys(one for found in hashes for one in found))


def page_of(file: bytes, pixels: int, deadline: float) -> bytes:
    """The image as a grey PGM file of at most so many pixels. Empty if it is tiny, huge or broken."""
    return _decoded("page", file, deadline, bytes, pixels)


def _decoded(job: str, file: bytes, deadline: float, gives: type[Result], *arguments: object) -> Result:
    from spamguard.child.process import CHILD  # Most commands need no child process.

    with contextlib.suppress(DamagedFileError):
        job = f"spamguard.images.decoding:{job}"
        result, _ = CHILD.run(
            job, file, *arguments, gives=gives, seconds=MAX_DECODING_SECONDS, deadline=deadline
        )
        return result
    return gives()


def images_in(raw: bytes) -> list[bytes]:
    """The largest first."""
    decoder = mime.Decoder()
    parts = (part for part in mime.split(raw)[0].leaves() if part.size <= 4 * MAX_IMAGE_BYTES)
    files = dict.fromkeys(
        decoder.content(part) for part in parts if is_image(decoder.head(part, _HEAD_BYTES))
    )
    sizeable = [file for file in files if MIN_IMAGE_BYTES <= len(file) <= MAX_IMAGE_BYTES]
    return sorted(sizeable, key=len, reverse=True)[:MAX_IMAGES]


def is_image(head: bytes) -> bool:
    return bool(_SIGNATURE.match(head))


def declared_size(head: bytes) -> tuple[int, ...]:
    """The two sides of a PNG, GIF or JPEG image, without a decoder. Empty if its start does not give them."""
    with contextlib.suppress(struct.error):
        if head.startswith(b"\x89PNG"):
            return struct.unpack_from(">16xII", head)
        if head.startswith(b"GIF"):
            return struct.unpack_from("<6xHH", head)
        at = len(b"\xff\xd8")
        for _ in range(_MAX_SEGMENTS if head.startswith(b"\xff\xd8") else 0):
            marker, length, height, width = struct.unpack_from(">HHxHH", head, at)
            if marker in _FRAME_MARKERS:
                return width, height
            if not 0xFFC0 <= marker < 0xFFFF:
                break
            at += 2 + length
    return ()
