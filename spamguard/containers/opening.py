"""Opening the containers of one message, and those inside them, within its limits."""

import re
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, NamedTuple

from spamguard.child import ChildError, CostlyFileError, DamagedFileError
from spamguard.containers import MIN_CODE_SIDE, enclosed
from spamguard.containers.kinds import Kind, kind_of
from spamguard.images import MAX_IMAGE_BYTES, SIZE_BYTES, declared_size
from spamguard.message import mime
from spamguard.message.files import SNIFFED_BYTES, names_of
from spamguard.message.part import Contents, Part
from spamguard.message.record import Unread

MAX_DEPTH = 4  # A document in a winmail.dat in a signed message in a saved one.
MAX_CONTAINERS = 100
MAX_SEARCHED_FOR_CODES = 40  # Pictures and documents, the smallest first.
MIN_CODE_BYTES = 120  # Spacers and tracking pixels are smaller.
LITTLE_TEXT_CHARACTERS = 1500  # Without white space: a short letter and its disclaimer.
NEARLY_SQUARE = 1.25  # A code with a caption. Photographs are 4 to 3, or longer.
MIN_POSTER_SIDE = 64  # Pixels. A logo or a banner is too low to hold a code beside something else.
MAX_TEXT_BYTES = 2**20  # Of all the pages and invitations together.
# Of the child's processor time, so that a busy machine reads as much as an idle one.
MAX_FILE_SECONDS, MAX_SECONDS, MIN_SECONDS = 0.5, 0.8, 0.05

_ON_THE_SPOT = (Kind.MESSAGE, Kind.PAGE, Kind.CALENDAR)
_CODE_READERS = {Kind.IMAGE: Kind.IMAGE.value, Kind.PDF: "codes:in_pdf", Kind.OFFICE: "codes:in_office"}
_ANSWER: Any = Contents | None  # None if it is no such container after all, or holds no code.
_INLINE_PICTURE = re.compile(rb"data:image/(?!svg)\w{1,9};base64,([\w+/\s]{%d,}+=*)" % MIN_CODE_BYTES)
_ORDER = {kind: place for place, kind in enumerate(Kind)}


class _Closed(NamedTuple):
    kind: Kind
    part: Part
    name: str
    depth: int
    page: Part | None = None  # That has this picture in a `data:` link.


class Opener:
    """Gives parts their `contents`: at once where that is quick and safe, and the rest in `finish`."""

    def __init__(self, root: Part, body_text: str) -> None:
        self._body_text = body_text
        self.unread: list[str] = []
        self.has_opened = False
        self._closed: list[_Closed] = []
        self._pictured: list[_Closed] = []  # To be searched for QR codes.
        self._splitter = mime.Splitter()
        self._picture_decoder = mime.Decoder()  # Its own, so that photographs use up nothing of the files'.
        self._containers_left, self._seconds_left = MAX_CONTAINERS, MAX_SECONDS
        self._text_left = self._pages_left = MAX_TEXT_BYTES  # To open, and to search for pictures.
        self._deadline = 0.0
        self._look_into(root, 0)

    @property
    def needs_child(self) -> bool:
        return bool(self._closed or self._pictured)

    def shorten_by(self, seconds: float) -> None:
        """A message that is costly in itself leaves the child less time, but always some."""
        self._seconds_left = max(self._seconds_left - seconds, MAX_FILE_SECONDS / 2)

    def finish(self, deadline: float) -> None:
        """Blocks. QR codes come last, since they cost the most and are the least often there."""
        self._deadline = deadline
        while self._closed:
            self._closed.sort(key=lambda one: (_ORDER[one.kind], one.part.size), reverse=True)
            self._open_in_child(closed := self._closed.pop())
            if (
                closed.kind in _CODE_READERS
                and closed.part.contents
                and _is_little(closed.part.contents.text)
            ):
                self._pictured.append(closed)
        if self._splitter.met_limit or self._splitter.decoder.met_limit:
            self.unread.append(Unread.TOO_MANY_PARTS)
        for place, closed in enumerate(sorted(self._pictured, key=lambda one: one.part.size)):
            if place >= MAX_SEARCHED_FOR_CODES or not self._add_codes(closed):
                self.unread.append(Unread.CODES)

    def _look_into(self, root: Part, depth: int) -> None:
        for part in list(root.leaves()):
            if part.content_type == "text/html":
                self._take_pictures_of(part, depth)
            if part.is_shown and not part.filename:
                continue
            if self._containers_left < 0:
                return
            names = names_of(part)
            kind = kind_of(part, self._splitter.decoder.head(part, SNIFFED_BYTES), names)
            if kind is None or (kind is Kind.IMAGE and part.size < MIN_CODE_BYTES):
                continue
            closed = _Closed(kind, part, names[0] if names else "", depth)
            self._containers_left -= kind is not Kind.IMAGE
            if self._containers_left < 0 or depth >= MAX_DEPTH:
                self.unread.append(Unread.TOO_MANY_PARTS)
            elif kind is Kind.ENCRYPTED:
                self.unread.append(Unread.ENCRYPTED)
            elif kind in _ON_THE_SPOT:
                self._open_here(closed)
            elif kind is Kind.IMAGE:
                self._take_picture(closed)
            else:
                self._closed.append(closed)

    def _take_pictures_of(self, page: Part, depth: int) -> None:
        if page.size <= self._pages_left:
            self._pages_left -= page.size
            for picture in _INLINE_PICTURE.findall(page.content())[: MAX_SEARCHED_FOR_CODES + 1]:
                part = Part({}, "", {}, "base64", picture, 0, len(picture))
                self._take_picture(_Closed(Kind.IMAGE, part, "", depth, page))

    def _take_picture(self, closed: _Closed) -> None:
        """If it could be a code, or could hold one in mail that says little else."""
        if size := declared_size(self._picture_decoder.head(closed.part, SIZE_BYTES)):
            short, long = sorted(size)
            could_be_code = short >= MIN_CODE_SIDE and long <= NEARLY_SQUARE * short
            if not (could_be_code or (short >= MIN_POSTER_SIDE and self._says_little)):
                return
        self._pictured.append(closed)

    @cached_property
    def _says_little(self) -> bool:
        return _is_little(self._body_text)

    def _open_here(self, closed: _Closed) -> None:
        file = self._splitter.decoder.content(closed.part)
        if closed.kind is not Kind.MESSAGE:
            most = max(self._text_left, MAX_TEXT_BYTES // MAX_CONTAINERS)
            if len(file) > most:
                self.unread.append(Unread.TOO_MUCH_TEXT)
                file = enclosed(file).without_middle(most).body
            self._text_left -= len(file)
        if contents := resolve_name(f"spamguard.containers.{closed.kind.value}")(file, closed.part.charset):
            self._take(closed, contents)

    def _open_in_child(self, closed: _Closed) -> None:
        if self._seconds_left < MIN_SECONDS:
            self.unread.append(Unread.TOO_MANY_PARTS)
            return
        try:
            if contents := self._ask(closed.kind.value, closed):
                self._take(closed, contents)
        except CostlyFileError:
            self.unread.append(Unread.TOO_COSTLY)
        except DamagedFileError:
            self.unread.append(Unread.DAMAGED)
        except ChildError:
            self.unread.append(Unread.BUSY)

    def _add_codes(self, closed: _Closed) -> bool:
        """False if it could not be searched."""
        part = closed.part
        if self._seconds_left < MIN_SECONDS or (
            closed.kind is Kind.IMAGE and part.size > 2 * MAX_IMAGE_BYTES
        ):
            return False
        try:
            codes = self._ask(_CODE_READERS[closed.kind], closed)
        except ChildError:
            return False
        if codes:
            part = closed.page or part
            part.contents = part.contents or Contents()
            part.contents.text, self.has_opened = f"{codes.text}\n{part.contents.text}", True
        return True

    def _ask(self, reader: str, closed: _Closed) -> Contents | None:
        from spamguard.child.process import CHILD  # Most commands need no child process.

        job, file = f"spamguard.containers.{reader}", self._splitter.decoder.content(closed.part)
        spent = seconds = min(self._seconds_left, MAX_FILE_SECONDS)
        try:
            found, spent = CHILD.run(
                job, file, closed.name, gives=_ANSWER, seconds=seconds, deadline=self._deadline
            )
        except (CostlyFileError, DamagedFileError) as error:
            spent = seconds if error.seconds is None else error.seconds
            raise
        except ChildError:
            # Our failure is not charged to the message, nor tried for each file.
            spent = self._deadline = 0.0
            raise
        finally:
            self._seconds_left -= spent
        contents: Contents | None = found
        return contents

    def _take(self, closed: _Closed, contents: Contents) -> None:
        for part in contents.parts:
            if part.content_type == "message/rfc822":
                part.children, part.end = [self._splitter.message(part.body)], part.start
        closed.part.contents, self.has_opened = contents, True
        for part in contents.parts:
            self._look_into(part, closed.depth + 1)


def _is_little(text: str) -> bool:
    return sum(map(len, text.split(maxsplit=LITTLE_TEXT_CHARACTERS))) <= LITTLE_TEXT_CHARACTERS
