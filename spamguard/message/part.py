"""One MIME part, and what it holds if it is a container.

A part is a stretch of the message and no copy of it, so a large attachment costs one search for its end.
"""

from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from spamguard.message import headers
from spamguard.message.transfer import decode_body


class Contents(Struct):
    """What a container, such as a PDF file or an archive, holds."""

    text: str = ""
    links: list[str] = []
    parts: list["Part"] = []  # Pages, messages and files, to be read like any other.
    members: list[str] = []  # The files of which only the name is known.
    real_type: str = ""  # If its first bytes do not tell.
    has_macros: bool = False
    unread: str = ""  # Why some of it was left out.


class Part(Struct):
    fields: dict[str, str]
    content_type: str
    parameters: Mapping[str, str]
    encoding: str
    source: bytes  # The body is from `start` to `end` of this, still in its transfer encoding.
    start: int
    end: int
    children: list["Part"] = []
    contents: Contents | None = None  # Of a container, once it has been opened.

    @property
    def body(self) -> bytes:
        return self.source[self.start : self.end]

    @property
    def size(self) -> int:
        return self.end - self.start

    @property
    def is_text(self) -> bool:
        return self.content_type.startswith(("text/", "message/"))

    @property
    def is_shown(self) -> bool:
        """Whether it is displayed as it stands, whatever else it may be."""
        is_attached = self.fields.get("content-disposition", "").lower().startswith("attachment")
        return self.content_type == "text/html" or (self.content_type == "text/plain" and not is_attached)

    @property
    def charset(self) -> str:
        return self.parameters.get("charset", "")

    @property
    def filename(self) -> str:
        """Still encoded, like the fields."""
        disposition = self.fields.get("content-disposition")
        name = disposition and headers.parameters(disposition).get("filename")
        return name or self.parameters.get("name", "")

    def content(self) -> bytes:
        return decode_body(self.body, self.encoding)

    def leaves(self) -> Iterator["Part"]:
        """Also those inside opened containers."""
        if not self.children:
            yield self
        for part in self.contents.parts if self.contents else self.children:
            yield from part.leaves()

    def without_middle(self, most: int) -> "Part":
        """Padding at one end cannot displace the other. They join between lines, so base64 stays in step."""
        tail = most // 5
        first = self.source[self.start : self.start + most - tail]
        last = self.source[self.end - tail : self.end]
        body = first[: first.rfind(b"\n") + 1 or None] + last[last.find(b"\n") + 1 :]
        return replace(self, source=body, start=0, end=len(body))
