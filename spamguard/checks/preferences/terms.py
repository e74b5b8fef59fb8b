"""What a profile sees of a message: the words with which its writer opens, its sender, list and links.

Of some mail only the heading is left: its sender and subject, as the history keeps them. That is too little
to teach the site anything, so a report of it reaches its user's profile and nothing else.
"""

from collections.abc import Collection
from hashlib import blake2b
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from spamguard.checks.near_copies.text import brief_text, own_text
from spamguard.classifier.words import STOP_WORDS, Segmenter
from spamguard.message.disguises import without_padding
from spamguard.message.links import MAX_HOST_CHARACTERS, hosts_of, locate
from spamguard.message.record import Message
from spamguard.message.sites import is_widely_used, site_of

# Profiles outlast models, so they cannot follow the model's choice.
SEGMENTER = Segmenter()

Terms = NDArray[np.uint16]
TERM = np.dtype("<u2")
TERM_COUNT = 2**16

OPENING_BYTES = 600  # Some 100 English words or 200 Chinese characters. More would favour short mail.
MIN_WORD_BYTES = 4  # Four letters or two Chinese characters. In any language the commonest words are short.

# One user's few reports cannot show that these are in everybody's mail.
_COMMON_WORDS = STOP_WORDS.union(
    (
        "about after again also another anyone anything back because before being best both can't could dear "
        "didn't does doesn't doing don't down each even every first going good have hello here html http "
        "https i'll i've into it's just know last like look made mail make many message more most much must "
        "need never next only other over please really regards right said same should since some something "
        "still such sure take thank thanks that's their them there these they thing things think those "
        "through time under using very want well what when where which while will without work would wrote "
        "you'll you're your 一下 一个 一些 不是 什么 他们 你们 你好 可以 因为 如果 就是 已经 您好 我们 所以 "
        "时候 没有 现在 知道 自己 谢谢 还是 这个 这样 进行"
    )
    .encode()
    .split()
)

MAX_CAPTION_CHARACTERS = 300  # In mail with more text, a picture may be just a logo.
SUBJECT_CHARACTERS = 200  # Fewer than the history keeps.

DIGEST_BYTES = 16
_MARK = b"heading"  # After the hash, which makes the digest longer than that of any whole message.


def opening_words(message: Message) -> set[bytes]:
    """Without what it quotes, and without the footer that a list adds to spam and good mail alike."""
    opening = own_text(message)[:OPENING_BYTES].encode()[:OPENING_BYTES].decode(errors="ignore")
    words = {word for word in SEGMENTER.spaced(opening).split() if len(word) >= MIN_WORD_BYTES}
    words -= _COMMON_WORDS
    return words


def hashed(words: Collection[bytes]) -> Terms:
    return np.fromiter(map(crc32, words), np.uint32, len(words)).astype(TERM)


def sender_of(message: Message) -> int:
    """0 if there is none. A list that puts its own address on all mail tells writers apart by name."""
    field = message.headers.get("from", "")
    return _key("from", field if " via " in field else _address_in(field))


def address_of(message: Message) -> str:
    return _address_in(message.headers.get("from", "")).lower()


def list_of(message: Message) -> int:
    """0 if there is none. The name before the identifier may change (RFC 2919 section 3)."""
    return _key("list", _address_in(message.headers.get("list-id", "")))


def is_reply(message: Message) -> bool:
    return "in-reply-to" in message.headers


def linked_sites(message: Message) -> set[str]:
    return set(map(site_of, hosts_of([*message.links, *message.surplus_links])))


def foreign_links(message: Message, sites: set[str]) -> dict[str, int]:
    """Those of the sites that are not its sender's own, each with a key for that sender's link to it."""
    domain = address_of(message).rpartition("@")[2]
    own, sender = site_of(domain[-MAX_HOST_CHARACTERS:]), sender_of(message)
    return {site: _key(f"link from {sender}", site) for site in sorted(sites) if site != own}


def sole_link(message: Message) -> int:
    """The one place to which a nearly empty message leads, or 0. A list's mail links to the list."""
    if not message.links or brief_text(message) is None or "list-post" in message.headers:
        return 0
    if len(sites := linked_sites(message)) != 1:
        return 0
    site = sites.pop()
    return _key("link", "".join(locate(message.links[0])) if is_widely_used(site) else site)


def has_little_text(message: Message) -> bool:
    return len(without_padding(message.text)) <= MAX_CAPTION_CHARACTERS


def _address_in(field: str) -> str:
    return field.rpartition("<")[2].strip("> ")


def _key(kind: str, name: str) -> int:
    return int.from_bytes(blake2b(f"{kind} {name.lower()}".encode(), digest_size=8).digest()) if name else 0


def heading(author: str, subject: str) -> Message:
    return Message({"from": author}, subject, text="", links=[], attachments=[], traits=[])


def heading_digest(message: Message) -> bytes:
    """The same for a heading and for all mail from that address with that subject."""
    subject = " ".join(message.subject[:SUBJECT_CHARACTERS].casefold().split())
    named = f"{sender_of(message)} {subject}".encode(errors="replace")
    return blake2b(named, digest_size=DIGEST_BYTES).digest() + _MARK


def is_heading(digest: bytes) -> bool:
    return digest[DIGEST_BYTES:] == _MARK
