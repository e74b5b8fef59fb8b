"""Raw bytes to a Message. Any bytes will do, in time that is linear in their number."""

import re

from spamguard.message import charsets, headers, mime
from spamguard.message.disguises import without_padding
from spamguard.message.display import Reading, displayed_text
from spamguard.message.files import files_in
from spamguard.message.found_links import Links
from spamguard.message.html import Slicer, read_html
from spamguard.message.part import Contents, Part
from spamguard.message.record import Attachment, Message, Unread
from spamguard.message.transfer import unflowed
from spamguard.settings import ScanSettings

# Past the first limit the middle is left out, so that padding at one end cannot displace the rest.
MAX_TEXT_CHARACTERS = 20_000  # Some eight pages; white space and invisible characters do not count.
MAX_SEARCHED_CHARACTERS = 400_000  # Of a longer text, for a passage of spam.
MAX_ATTACHMENTS = 200
MAX_NAME_BYTES = 1200  # A file system's longest name, in encoded words.
MAX_TRAITS = 200
TOO_MANY_PARTS = "too many parts"  # A trait.
_MAX_BYTES = ScanSettings().max_bytes

_LOOKS_LIKE_HTML = re.compile(r"\s*<(?:!doctype|html|head|body|table|div|font|center|p[\s>])", re.IGNORECASE)

# An earlier filter's tags, which would give away how an example was filed.
_VERDICT = (
    r"(?:(?:possibl[ey]|probabl[ey]|potential|likely|suspect(?:ed)?|maybe|definitely|norton)[ _-]?)?"
    r"(?:(?:anti)?spam|junk|bulk|phish(?:ing)?|virus|suspicious|unchecked|disarmed|marketing"
    r"|(?:疑似)?(?:垃圾|广告|廣告)(?:邮件|郵件|信))(?:[ -]?(?:e-?mail|mail|message|suspected|detected))?"
)
_SCORE = r"(?:[-\d.,:?!%/=#_() ]|score|low|med(?:ium)?|high){0,30}"
_BRACKETED_TAG = re.compile(
    rf"[\[{{(<【*+][*+!? ]{{0,10}}+(?i:{_VERDICT}{_SCORE})(?:[*+]{{0,50}}[\]}})>】]|[*+]{{1,10}})"
    r"(?: ?\([\d./]{1,12}\))?:? *"
)
_LEADING_TAGS = re.compile(r"(?:\s*(?:spam|junk)(?:-(?:low|med|high))? ?:)+", re.IGNORECASE)


def parse(raw: bytes) -> Message:
    """Containers stay closed. `spamguard.containers.reading` opens them."""
    root, met_limit = mime.split(raw)
    return message_of(root, met_limit, "", _MAX_BYTES)


def message_of(root: Part, met_limit: bool, own_tag: str, max_bytes: int, is_opened: bool = False) -> Message:
    """`own_tag` is what the site puts before the subject of spam, and is left out like the usual ones."""
    reader = _Reader([TOO_MANY_PARTS] if met_limit else [])
    reader.share = max_bytes + max_bytes // 4
    if is_opened or len(root.source) > reader.share:
        reader.share = _share_of_each(root, reader.share)
    text, whole_text = _limited_text(reader.read(root).strip())
    files, has_more_files = files_in(root) if reader.attachments or reader.saw_message else ([], False)
    if met_limit or has_more_files:
        reader.unread.append(Unread.TOO_MANY_PARTS)
    fields = root.fields.copy()
    for name, value in fields.items():
        if "?" in value or "\x1b" in value or not value.isascii():
            fields[name] = headers.readable(value, reader.charset)
    subject = _untagged(fields.pop("subject", "").replace("\n", " ").removeprefix(own_tag.strip()))
    message = Message(
        headers=fields,
        subject=subject,
        text=text,
        whole_text=whole_text,
        links=[],
        attachments=reader.attachments[:MAX_ATTACHMENTS],
        traits=list(dict.fromkeys(reader.traits))[:MAX_TRAITS],
        files=files,
        unread=list(dict.fromkeys(map(str, reader.unread))) if reader.unread else [],
    )
    reader.links.put_into(message)
    return message


def _share_of_each(root: Part, max_bytes: int) -> int:
    """How much of a text part is read. The long ones share evenly what the short ones leave."""
    sizes = sorted(
        part.size for part in root.leaves() if part.is_shown or (part.is_text and not part.contents)
    )
    for done, size in enumerate(sizes):
        if size > (share := max_bytes // (len(sizes) - done)):
            return share
        max_bytes -= size
    return max(sizes, default=0)


class _Reader:
    """Goes through the parts as a mail program shows them."""

    def __init__(self, traits: list[str]) -> None:
        self.links = Links()
        self.attachments: list[Attachment] = []
        self.traits = traits
        self.unread: list[str] = []
        self.share = 0  # The most bytes to read of one part.
        self.charset = ""
        self.slicer = Slicer()
        self.names_left = MAX_ATTACHMENTS
        self.saw_message = False  # An attached message is not listed as an attachment, but can have a name.

    def read(self, part: Part) -> str:
        self.traits.append(f"part {part.content_type}")
        if part.content_type in mime.ATTACHED_MESSAGES:
            return self._read_attached(part.children[0])
        if part.children:
            self.saw_message |= not part.content_type.startswith("multipart/")
            return displayed_text(part, self._read_child, self.links)
        if (name := part.filename) or not part.is_text:
            self.attachments.append(Attachment(self._name(name, part), part.content_type))
        held = self._read_contents(part.contents) if part.contents else ""
        if not part.is_text or (part.contents and not part.is_shown):
            return held
        if part.size > self.share:
            self.unread.append(Unread.TOO_MUCH_TEXT)
            part = part.without_middle(self.share)
        return held + self._read_text(part)

    def _read_contents(self, contents: Contents) -> str:
        self.saw_message = True
        self.links.written += contents.links
        self.links.find_in(contents.text)
        if contents.unread:
            self.unread.append(contents.unread)
        traits, self.traits = self.traits, []  # How a file is built inside says nothing of the message.
        text = "\n".join([contents.text, *map(self.read, contents.parts), ""])
        self.traits = traits + [trait for trait in self.traits if trait == "hidden text"]
        return text

    def _read_child(self, part: Part) -> Reading:
        outer, self.links = self.links, Links()
        reading = Reading(part, self.read(part), self.links)
        self.links = outer
        return reading

    def _read_attached(self, message: Part) -> str:
        self.saw_message = True
        subject = self._name(message.fields.get("subject", ""), message)
        return f"{_untagged(subject)}\n{self.read(message)}"

    def _name(self, value: str, part: Part) -> str:
        """The name of an attached file, or the subject of an attached message."""
        self.names_left -= 1
        return headers.readable(value[:MAX_NAME_BYTES], part.charset) if self.names_left >= 0 else ""

    def _read_text(self, part: Part) -> str:
        charset = part.charset[: charsets.MAX_LABEL_CHARACTERS].lower()
        self.charset = self.charset or charset
        self.traits += (f"charset {charset}", f"encoding {part.encoding}")
        decode = charsets.decode_page if part.content_type == "text/html" else charsets.decode
        text = decode(part.content(), charset).replace("\r", "")
        if "delsp" in part.parameters and part.content_type == "text/plain":
            text = unflowed(text, part.parameters)
        if part.content_type == "text/html" or _LOOKS_LIKE_HTML.match(text):
            page = read_html(text, self.slicer)
            self.links.written += page.links
            self.links.implied += page.implied_links
            if page.hides_text:
                self.traits.append("hidden text")
            if part.content_type == "text/html" or page.links or page.text.strip():
                text = page.text
        self.links.find_in(text)
        return text


def _limited_text(text: str) -> tuple[str, str]:
    """Its two ends, and all of it if that leaves something out."""
    if len(text) <= MAX_TEXT_CHARACTERS:
        return text, ""
    squeezed = without_padding(text)
    if len(squeezed) <= MAX_TEXT_CHARACTERS:
        return squeezed, ""
    tail = MAX_TEXT_CHARACTERS // 4
    # Spacing is evidence, so the search gets it too, unless that would push text out.
    whole = text if len(text) <= min(MAX_SEARCHED_CHARACTERS, 2 * len(squeezed)) else squeezed
    ends = f"{squeezed[: MAX_TEXT_CHARACTERS - tail - 1]}\n{squeezed[-tail:]}"
    return ends, whole[:MAX_SEARCHED_CHARACTERS]


def _untagged(subject: str) -> str:
    """Without tags such as `[SPAM]`, `***SPAM***` and `{Spam?}`, which a reply carries in the middle."""
    subject = _BRACKETED_TAG.sub("", subject)
    tags = _LEADING_TAGS.match(subject)
    return subject[tags.end() if tags else 0 :].strip()
