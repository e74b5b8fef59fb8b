"""The images in a message. They are decoded in another process, and remote ones are never fetched."""

import re
import time

from spamguard.message import mime

HASHING_SECONDS = 2.0  # For one message, whose images take some milliseconds each.
NICENESS = 10  # Of the processes that work on images: ordinary mail has the processor first.
OUT_OF_TIME = "it took too long"

MAX_IMAGES = 4  # The largest, so that icons cannot crowd out the picture that carries the message.
MIN_IMAGE_BYTES = 200  # Spacers and tracking pixels are smaller.
MAX_IMAGE_BYTES = 2**22

_SIGNATURE = re.compile(rb"GIF8[79]a|\xff\xd8\xff|\x89PNG|RIFF....WEBP|BM....\0\0\0\0", re.DOTALL)
_HEAD_BYTES = 64


class ImageError(Exception):
    """Work on an image was given up. Its text says why, and is fit for a verdict."""


def hashes_in(raw: bytes) -> list[int]:
    """Unsigned 64-bit hashes of a message's sizeable images. Images that look alike differ in few bits."""
    try:
        return hashes_by(time.monotonic() + HASHING_SECONDS, raw)
    except ImageError:
        return []


def hashes_by(deadline: float, raw: bytes) -> list[int]:
    """The same, but raises ImageError if the decoder fails or `time.monotonic` passes the deadline."""
    if not (files := images_in(raw)):
        return []
    from spamguard.images.decoder import for_hashing

    return list(dict.fromkeys(for_hashing.hashes(files, deadline)))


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
