"""Raw bytes to a Message. Any bytes will do, in time that is linear in their number."""

import re

from stringzilla import contains

from spamguard.message import charsets, headers, mime
from spamguard.message.disguises import without_padding
from spamguard.message.earlier_filters import untagged, unwrapped
from spamguard.message.edit import SUBJECT
from spamguard.message.ends import both_ends
from spamguard.message.files import files_in
from spamguard.message.html import read_html
from spamguard.message.links import MAX_LINK_CHARACTERS, shortened_link
from spamguard.message.record import Attachment, Message
from spamguard.message.slicing import Slicer
from spamguard.settings import Settings

# Past the first two limits the middle is left out, so that padding at one end cannot displace the rest.
MAX_TEXT_CHARACTERS = 20_000  # Some eight pages; white space and invisible characters do not count.
MAX_LINKS = 200
MAX_ATTACHMENTS = 200
MAX_NAME_BYTES = 1200  # A file system's longest name, in encoded words.
MAX_TRAITS = 200
TOO_MANY_PARTS = "too many parts"  # A trait.

_REST_OF_LINK = r"""[^\0- <>"')\]\xa0\u2000-\uffff]+"""  # Chinese puts no space after a link.
# A pattern that begins with fixed characters is much quicker to find, so the scheme is read backwards.
_LINK = re.compile(f"://(?i:(?<=(https)...)|(?<=(http)...)|(?<=(ftp)...)|)({_REST_OF_LINK})")
_BARE_LINK = re.compile(r"www\.(?<![\w/.@-]www\.)" + _REST_OF_LINK, re.ASCII)
_PUNCTUATION = ".,;!?"
_LOOKS_LIKE_HTML = re.compile(r"\s*<(?:!doctype|html|head|body|table|div|font|center|p[\s>])", re.IGNORECASE)


def read(raw: bytes, settings: Settings) -> Message:
    """As a scan sees it."""
    return parse(both_ends(raw, settings.scan.max_bytes), settings.marks.subject_tag)


def read_example(raw: bytes, settings: Settings) -> Message:
    """The same, for learning from a stored copy: without what we or an earlier filter have put on it."""
    tag = settings.marks.subject_tag.strip()
    message = parse(both_ends(raw, settings.scan.max_bytes), tag, unwrap=True)
    if tag and tag in message.subject and len(list(SUBJECT.find(b"\n" + raw, 0))) > 1:
        message.subject = message.subject.replace(tag, "")  # Each of several subjects gets the tag.
    return message


def parse(raw: bytes, own_tag: str = "", unwrap: bool = False) -> Message:
    """`own_tag` is what the site puts before the subject of spam, and is left out like the usual ones.

    `unwrap` leaves out an earlier filter's report. Only for learning: a sender could hide text in one.
    """
    tree, met_limit = mime.split(raw)
    root = unwrapped(tree) if unwrap else tree
    reader = _Reader([TOO_MANY_PARTS] if met_limit else [])
    text = reader.read(root).strip()
    files = files_in(root) if reader.attachments or reader.saw_message else []
    fields = root.fields
    for name, value in fields.items():
        if "?" in value or "\x1b" in value or not value.isascii():
            fields[name] = headers.readable(value, reader.charset)
    subject = untagged(fields.pop("subject", "").replace("\n", " ").removeprefix(own_tag.strip()))
    return Message(
        headers=fields,
        subject=subject,
        text=_limited_text(text),
        links=_limited_links(reader.links),
        attachments=reader.attachments[:MAX_ATTACHMENTS],
        traits=list(dict.fromkeys(reader.traits))[:MAX_TRAITS],
        files=files,
    )


class _Reader:
    """Goes through the parts as a mail program shows them."""

    def __init__(self, traits: list[str]) -> None:
        self.links: list[str] = []
        self.attachments: list[Attachment] = []
        self.traits = traits
        self.charset = ""
        self.slicer = Slicer()
        self.names_left = MAX_ATTACHMENTS
        self.saw_message = False  # An attached message is not listed as an attachment, but can have a name.

    def read(self, part: mime.Part) -> str:
        self.traits.append(f"part {part.content_type}")
        if part.content_type == "multipart/alternative":
            return self._read_alternatives(part.children)
        if part.content_type in mime.ATTACHED_MESSAGES:
            return self._read_attached(part.children[0])
        if part.children:
            self.saw_message |= not part.content_type.startswith("multipart/")
            return "\n".join(map(self.read, part.children))
        is_text = part.content_type.startswith(("text/", "message/"))
        if (name := part.filename) or not is_text:
            self.attachments.append(Attachment(self._name(name, part), part.content_type))
        return self._read_text(part) if is_text else ""

    def _read_alternatives(self, parts: list[mime.Part]) -> str:
        """A reader sees the last that it can show (RFC 2046 section 5.1.4), so plain text may be a decoy."""
        texts: list[str] = []
        shows_html = False
        for part in reversed(parts):
            if shows_html and part.content_type == "text/plain" and not part.filename:
                continue
            texts.append(text := self.read(part))
            if part.content_type == "text/html" or part.children:
                shows_html |= bool(text.strip())
        return "\n".join(reversed(texts))

    def _read_attached(self, message: mime.Part) -> str:
        self.saw_message = True
        subject = self._name(message.fields.get("subject", ""), message)
        return f"{untagged(subject)}\n{self.read(message)}"

    def _name(self, value: str, part: mime.Part) -> str:
        """The name of an attached file, or the subject of an attached message."""
        self.names_left -= 1
        return headers.readable(value[:MAX_NAME_BYTES], part.charset) if self.names_left >= 0 else ""

    def _read_text(self, part: mime.Part) -> str:
        charset = part.charset[: charsets.MAX_LABEL_CHARACTERS].lower()
        self.charset = self.charset or charset
        self.traits += (f"charset {charset}", f"encoding {part.encoding}")
        text = charsets.decode(part.content(), charset).replace("\r", "")
        if part.content_type == "text/html" or _LOOKS_LIKE_HTML.match(text):
            page = read_html(text, self.slicer)
            self.links += page.links
            if page.hides_text:
                self.traits.append("hidden text")
            if part.content_type == "text/html" or page.links or page.text.strip():
                text = page.text
        self.links += _links_in(text)
        return text


def _links_in(text: str) -> list[str]:
    links = []
    if contains(text, "://"):
        for https, http, ftp, rest in _LINK.findall(text):
            if scheme := https or http or ftp:
                links.append(f"{scheme}://{rest.rstrip(_PUNCTUATION)}")
    if contains(text, "www."):
        for link in _BARE_LINK.findall(text):
            links.append(f"http://{link.rstrip(_PUNCTUATION)}")
    return links


def _limited_text(text: str) -> str:
    if len(text) > MAX_TEXT_CHARACTERS:
        text = without_padding(text)
    if len(text) > MAX_TEXT_CHARACTERS:
        tail = MAX_TEXT_CHARACTERS // 4
        text = f"{text[: MAX_TEXT_CHARACTERS - tail - 1]}\n{text[-tail:]}"
    return text


def _limited_links(links: list[str]) -> list[str]:
    short = [link if len(link) <= MAX_LINK_CHARACTERS else shortened_link(link) for link in links]
    links = list(dict.fromkeys(short))
    if len(links) > MAX_LINKS:
        tail = MAX_LINKS // 4
        del links[MAX_LINKS - tail : -tail]
    return links
