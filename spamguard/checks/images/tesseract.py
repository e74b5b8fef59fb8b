"""Reading the text in a message's images with the Tesseract program."""

import os
import subprocess
import time

from spamguard.checks.images.settings import ImageSettings
from spamguard.errors import UserError
from spamguard.images import NICENESS, OUT_OF_TIME, ImageError
from spamguard.images.decoder import for_reading
from spamguard.images.parts import images_in

PROGRAM = "tesseract"
MAX_READ_IMAGES = 2  # Each costs a start of the program.
MAX_CHARACTERS = 3000  # A page of text.
MAX_LISTING_SECONDS = 10


def text_in(raw: bytes, settings: ImageSettings) -> str:
    """Of the largest images, which share the limits on pixels and time. Blocks, and raises ImageError."""
    deadline = time.monotonic() + settings.max_seconds
    files = images_in(raw)[:MAX_READ_IMAGES]
    pages = (for_reading.page(file, settings.max_pixels // len(files), deadline) for file in files)
    # Only ever a page of our making: Tesseract takes what is no image for a list of paths and URLs.
    text = "\n".join(_read(page, settings.languages, deadline) for page in pages if page)
    return text.strip()[:MAX_CHARACTERS]


def _read(page: bytes, languages: tuple[str, ...], deadline: float) -> str:
    # Without the last option it puts spaces into Chinese words.
    options = "-l", "+".join(languages), "-c", "preserve_interword_spaces=1"
    try:
        return subprocess.run(
            ["nice", "-n", str(NICENESS), PROGRAM, "stdin", "stdout", *options],
            input=page,
            capture_output=True,
            check=True,
            timeout=deadline - time.monotonic(),
            env=os.environ | {"OMP_THREAD_LIMIT": "1"},  # It would take four processors.
        ).stdout.decode(errors="replace")
    except subprocess.TimeoutExpired as error:
        raise ImageError(OUT_OF_TIME) from error
    except (OSError, subprocess.CalledProcessError) as error:
        raise ImageError("Tesseract failed") from error


def check_tesseract(settings: ImageSettings) -> None:
    """Raises UserError if images are to be read, and cannot be."""
    if not settings.read_text:
        return
    try:
        listing = subprocess.run(
            [PROGRAM, "--list-langs"], capture_output=True, check=True, text=True, timeout=MAX_LISTING_SECONDS
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise UserError(
            f"[images] read_text is on, but `{PROGRAM}` cannot be run; "
            "install it (on Debian, tesseract-ocr) or switch read_text off"
        ) from error
    installed = listing.stdout.splitlines()[1:]
    if missing := [language for language in settings.languages if language not in installed]:
        raise UserError(
            f"[images] languages: Tesseract has no data for {', '.join(missing)}; "
            f"install that, or choose from {', '.join(installed)}"
        )
