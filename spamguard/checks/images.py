"""The text that images show, read with Tesseract: what the model and the keywords would have made of it.

The [images] table and the queue for work on images also serve the campaign check.
"""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from spamguard.checks.check import Check, Found, Judgement, Pending, Scan, Title
from spamguard.checks.keywords import KeywordCheck
from spamguard.child import OUT_OF_TIME, ChildError
from spamguard.classifier.model import Model
from spamguard.db.revisions import Snapshots
from spamguard.errors import UserError
from spamguard.images import images_in, page_of
from spamguard.message.record import Message
from spamguard.settings import Settings, table
from spamguard.verdict import Finding, Reach, Tier

IMAGE_TEXT, IMAGES_SKIPPED = "IMAGE_TEXT", "IMAGES_SKIPPED"

PROGRAM = "tesseract"
NICENESS = 10  # Ordinary mail has the processor first.
MAX_READ_IMAGES = 2  # Each costs a start of the program.
MAX_CHARACTERS = 3000  # A page of text.
MAX_LISTING_SECONDS = 10

Result = TypeVar("Result")


class ImageSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """What is done about spam that comes as [images](content.md#images)."""

    little_text: Annotated[
        int,
        Meta(
            ge=0,
            description="Images are compared with reported ones only in mail that has fewer characters "
            "of text than this. With 0 they never are.",
        ),
    ] = 1500
    read_text: Annotated[
        bool, Meta(description="Read the text in images with Tesseract, where that could get mail tagged.")
    ] = False
    languages: Annotated[
        tuple[str, ...],
        Meta(min_length=1, description='As `tesseract --list-langs` names them, such as `"chi_sim"`.'),
    ] = ("eng",)
    max_points: Annotated[
        float, Meta(gt=0, le=1000, description="The most that the text in images adds to a score.")
    ] = 5.0
    max_pixels: Annotated[
        int,
        Meta(
            ge=100_000,
            le=16_000_000,
            description="The images of one message are scaled to at most this many pixels to be read.",
        ),
    ] = 2_000_000
    max_seconds: Annotated[
        float, Meta(gt=0, le=60, description="Reading the images of one message is given up after this long.")
    ] = 5.0


IMAGES = table("images", ImageSettings)


def has_images(message: Message) -> bool:
    return any(file.real_type.startswith("image/") for file in message.files)


class ImageQueue:
    """One thread, and room for so many messages. More are turned away, so no backlog can build up."""

    def __init__(self, room: int, purpose: str) -> None:
        self._room, self._purpose = threading.Semaphore(room), purpose
        self._thread = ThreadPoolExecutor(1)

    async def findings(
        self, scan: Scan, work: Callable[[], Result], judge: Callable[[Result], Found], recipients: int
    ) -> Found:
        """What `judge` makes of the result of `work`. If that fails, a finding says so."""
        try:
            return judge(await self._on_thread(work) if scan.has_loop else work())
        except ChildError as error:
            return [(Finding(IMAGES_SKIPPED, 0.0, f"images were not {self._purpose}: {error}"),)] * recipients

    async def _on_thread(self, work: Callable[[], Result]) -> Result:
        import asyncio

        if not self._room.acquire(blocking=False):
            raise ChildError("the worker was busy with other images")
        job = self._thread.submit(work)
        job.add_done_callback(lambda _: self._room.release())  # Not before, even if the client has left.
        return await asyncio.wrap_future(job)


_reading = ImageQueue(1, "read")  # A reading can take seconds, so no message waits for another's.


class ImageTextCheck(Check):
    tier = Tier.CLASSIFIER
    sections = (IMAGES,)
    titles = (
        Title(IMAGE_TEXT, "Text in its pictures", "图片中的文字"),
        Title(IMAGES_SKIPPED, "Pictures were not examined", "未检查图片"),
    )

    def __init__(self, settings: Settings, model: Model | None) -> None:
        super().__init__(settings, model)
        self._own, self._keywords = IMAGES.of(settings), KeywordCheck(settings, model)
        self.borderline_points = self._own.max_points

    def is_needed(self, stored: Snapshots) -> bool:
        return self._own.read_text and bool(self.model or self._keywords.is_needed(stored))

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Pending:
        if not has_images(scan.message) or all(one.demand for one in judgements):
            return ()
        read = partial(text_in, scan.whole, self._own)
        return _reading.findings(scan, read, partial(self._judge, scan, judgements), len(judgements))

    def _judge(self, scan: Scan, judgements: Sequence[Judgement], text: str) -> Found:
        if not text:
            return ()
        spelled_out = replace(scan, message=replace(scan.message, text=f"{text}\n{scan.message.text}"))
        model = self.model
        by_model = model.points(spelled_out.message) - model.points(scan.message) if model else 0.0
        before, after = (self._keyword_points(one, judgements) for one in (scan, spelled_out))
        return [
            _findings(by_model, new - old, self._own.max_points)
            for old, new in zip(before, after, strict=True)
        ]

    def _keyword_points(self, scan: Scan, judgements: Sequence[Judgement]) -> list[float]:
        found = self._keywords.message(scan, judgements) or [()] * len(judgements)
        return [sum(finding.points for finding in findings) for findings in found]


def _findings(by_model: float, by_keywords: float, limit: float) -> Sequence[Finding]:
    """Never takes points off, or a picture of harmless text would be a way in."""
    points = min(by_model + by_keywords, limit)
    reason = f"the text in its images: {by_model:+.1f} by the model, {by_keywords:+.1f} by keywords"
    return (Finding(IMAGE_TEXT, points, reason, reach=Reach.TAG),) if points > 0 else ()


def text_in(raw: bytes, settings: ImageSettings) -> str:
    """Of the largest images, which share the limits on pixels and time. Blocks, and raises ChildError."""
    deadline = time.monotonic() + settings.max_seconds
    files = images_in(raw)[:MAX_READ_IMAGES]
    pages = (page_of(file, settings.max_pixels // len(files), deadline) for file in files)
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
        raise ChildError(OUT_OF_TIME) from error
    except (OSError, subprocess.CalledProcessError) as error:
        raise ChildError("Tesseract failed") from error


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
