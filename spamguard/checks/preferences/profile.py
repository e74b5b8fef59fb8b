"""A profile, and how it is made from reports: a few arrays, each compared with a message in one step.

Its topics are TF-IDF centroids, one for each sender and list. One centroid for all unwanted mail would
resemble none of it, as one newsletter has little in common with the next.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, Self

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from spamguard.checks.near_copies.index import near_copies
from spamguard.checks.near_copies.text import SKETCH_BYTES, any_sketch_of
from spamguard.checks.preferences.terms import (
    TERM,
    TERM_COUNT,
    Terms,
    foreign_links,
    has_little_text,
    hashed,
    heading_digest,
    is_heading,
    is_reply,
    linked_sites,
    list_of,
    opening_words,
    sender_of,
    sole_link,
)
from spamguard.durations import DAY_SECONDS
from spamguard.message.record import Message
from spamguard.reports import HAM, NEUTRAL, SPAM
from spamguard.settings import table

MAX_REPORTS = 1000  # The newest. With MAX_TOPICS, it bounds the time that a report and a message take.
MAX_TOPICS = 100  # The strongest.
MILD_WORTH = 0.6  # Of a rating of 2 or 4, or a neutral one, beside one at either end.
MIN_AUTHORS = 3  # Of unwanted replies, before it is the list that is unwanted and not somebody on it.
TOPIC_TERMS = 32
FULL_WEIGHT = 255  # Weights are kept in a byte.
MAX_LINKS_EACH, MAX_FAMILIAR_LINKS = 50, 1000  # Sites of one report, and of a profile's newest.

HASH = np.dtype("<u8")
RATED = np.dtype(
    [
        ("key", HASH),
        ("at", "<u4"),
        ("rating", "u1"),
        ("is_reply", "?"),
        ("sender", HASH),
        ("has_strange_link", "?"),  # To a site that no good mail of this sender links to.
    ]
)
# What nearly empty spam is known by: an image's hash or a `sole_link`, and its report's place in `rated`.
MARK = np.dtype([("hash", HASH), ("place", "<u4")])

# A topic is the mail from one sender, or through one list, that the user has rated the same way.
TOPIC = np.dtype(
    [
        ("terms", TERM, TOPIC_TERMS),
        ("weights", "u1", TOPIC_TERMS),  # TF-IDF, scaled to a vector of length FULL_WEIGHT.
        ("source", "<u8"),
        ("at", "<u4"),  # Of its newest report.
        ("strength", "<f4"),  # How many firm reports it was worth then.
        ("side", "i1"),  # -1 unwanted, 0 neither, 1 wanted.
        ("is_list", "?"),
        ("has_replies", "?"),
    ]
)
_NO_SKETCH = bytes(SKETCH_BYTES)  # No likelier to match than any unrelated one.


class PreferenceSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """How each user's [profile](learning.md#what-a-report-does-for-its-user) counts."""

    half_life_days: Annotated[
        int,
        Meta(ge=1, le=36_500, description="The age at which a report says half as much of similar mail."),
    ] = 120
    doubt_points: Annotated[
        float,
        Meta(
            ge=0, le=1000, description="How far below `tag_at` a faint likeness to unwanted mail is enough."
        ),
    ] = 3.0


PREFERENCES = table("preferences", PreferenceSettings)


class RatedFeatures(Struct, frozen=True, array_like=True):
    """What a profile needs of a rated message. Stored, so that a report need not read all the others."""

    sketch: bytes | None
    terms: bytes
    sender: int
    mailing_list: int
    is_reply: bool
    heading: int
    foreign_links: list[int]
    sole_link: int
    has_little_text: bool

    @classmethod
    def of(cls, message: Message) -> Self:
        return cls(
            any_sketch_of(message),
            np.sort(hashed(opening_words(message))).tobytes(),
            sender_of(message),
            list_of(message),
            is_reply(message),
            key_of(heading_digest(message)),
            list(foreign_links(message, linked_sites(message)).values())[:MAX_LINKS_EACH],
            sole_link(message),
            has_little_text(message),
        )


class Rated(Struct, frozen=True):
    digest: bytes
    rating: int
    at: float
    features: RatedFeatures


class Profile(Struct, frozen=True, array_like=True):
    rated: memoryview  # RATED for each report, newest first.
    sketches: memoryview  # A column for each report, as `near_copies` takes them.
    topics: memoryview  # TOPIC for each.
    wanted_words: list[str]  # Those that the user added.
    unwanted_words: list[str]
    has_headings: bool = False  # Whether any report is of a sender and subject alone.
    familiar_links: memoryview = memoryview(b"")  # HASH for each sender and site in good mail.
    spam_links: memoryview = memoryview(b"")  # MARK for each.
    spam_images: memoryview = memoryview(b"")


class _TopicKey(NamedTuple):
    source: int
    side: int
    is_list: bool


decode = msgspec.msgpack.Decoder(Profile).decode


def encode(
    rated: Sequence[Rated],
    images: Mapping[bytes, list[int]],
    topics: NDArray[np.void],
    wanted: list[str],
    unwanted: list[str],
) -> bytes:
    """`images` has the hashes of the reports' images, by digest."""
    good = [one for one in rated if one.rating > NEUTRAL]
    familiar = dict.fromkeys(link for one in good for link in one.features.foreign_links)
    rows = [
        (
            key_of(one.digest),
            int(one.at),
            one.rating,
            one.features.is_reply,
            one.features.sender,
            any(link not in familiar for link in one.features.foreign_links),
        )
        for one in rated
    ]
    sketches = np.frombuffer(b"".join([one.features.sketch or _NO_SKETCH for one in rated]), np.uint8)
    unwanted_mail = [(place, one) for place, one in enumerate(rated) if one.rating < NEUTRAL]
    links = [(one.features.sole_link, place) for place, one in unwanted_mail if one.features.sole_link]
    # An image that the user has had in good mail is a logo or the like.
    logos = np.array([[image for one in good for image in images.get(one.digest, ())]], HASH)
    pictures = [
        (image, place)
        for place, one in unwanted_mail
        if one.features.has_little_text
        for image in images.get(one.digest, ())
        if not len(near_copies("image", logos, image.to_bytes(8, "little")))
    ]
    profile = Profile(
        _packed(np.array(rows, RATED)),
        _packed(sketches.reshape(-1, SKETCH_BYTES).T),
        _packed(topics),
        wanted,
        unwanted,
        any(is_heading(one.digest) for one in rated),
        _packed(np.array(list(familiar)[:MAX_FAMILIAR_LINKS], HASH)),
        _packed(np.array(links, MARK)),
        _packed(np.array(pictures, MARK)),
    )
    return msgspec.msgpack.encode(profile)


def _packed(array: NDArray[Any]) -> memoryview:
    return memoryview(array.tobytes())


def overruled(rated: Sequence[Rated]) -> Iterator[bytes]:
    """The digests of reports that a later one contradicts, where one of the two is of the other's heading."""
    later: set[tuple[int, int, bool]] = set()
    for one in rated:
        heading, side, is_whole = one.features.heading, side_of(one.rating), not is_heading(one.digest)
        if any((heading, other, not is_whole) in later for other in {-1, 0, 1} - {side}):
            yield one.digest
        later.add((heading, side, is_whole))


def key_of(digest: bytes) -> int:
    return int.from_bytes(digest[:8])


def side_of(rating: int) -> int:
    return (rating > NEUTRAL) - (rating < NEUTRAL)


def faded(seconds: float, half_life_days: int) -> float:
    """By whole days, so that a message scored twice gets the same score."""
    return float(0.5 ** (max(seconds, 0) // DAY_SECONDS / half_life_days))


def topics_of(rated: Sequence[Rated], struck: Terms, half_life_days: int) -> NDArray[np.void]:
    """`rated` is newest first."""

    def worth(report: Rated, now: float) -> float:
        return (1.0 if report.rating in (SPAM, HAM) else MILD_WORTH) * faded(now - report.at, half_life_days)

    groups = _grouped(rated[:MAX_REPORTS])
    now = rated[0].at if rated else 0.0
    chosen = sorted(groups, key=lambda one: -sum(worth(report, now) for report in groups[one]))[:MAX_TOPICS]
    worths = [[worth(report, groups[one][0].at) for report in groups[one]] for one in chosen]
    counts = [_counted(groups[one], each) for one, each in zip(chosen, worths, strict=True)]
    topics_with = np.zeros(TERM_COUNT, np.uint16)
    for terms, _ in counts:
        topics_with[terms] += 1
    is_heeded = np.ones(TERM_COUNT, np.bool_)
    is_heeded[struck] = False

    topics = np.zeros(len(chosen), TOPIC)
    for place, (topic, each, (terms, frequencies)) in enumerate(zip(chosen, worths, counts, strict=True)):
        # Out of a fixed number, so that a new report moves no topic that shares no word with it.
        weights = frequencies * (1 + np.log(MAX_TOPICS / topics_with[terms])) * is_heeded[terms]
        vector = _unit_vector(terms, weights)
        at, has_replies = int(groups[topic][0].at), any(one.features.is_reply for one in groups[topic])
        topics[place] = (*vector, topic.source, at, sum(each), topic.side, topic.is_list, has_replies)
    return topics


def _grouped(rated: Sequence[Rated]) -> dict[_TopicKey, list[Rated]]:
    """Spam comes through lists too, but joins no conversation: only a reply can speak against its list."""
    groups: dict[_TopicKey, list[Rated]] = defaultdict(list)
    for report in rated:
        features, side = report.features, side_of(report.rating)
        groups[_TopicKey(features.sender, side, False)].append(report)
        if features.mailing_list and (features.is_reply or side >= 0):
            groups[_TopicKey(features.mailing_list, side, True)].append(report)
    return {
        topic: group
        for topic, group in groups.items()
        if not (topic.is_list and topic.side < 0)
        or len({report.features.sender for report in group}) >= MIN_AUTHORS
    }


def _counted(group: Sequence[Rated], worths: Sequence[float]) -> tuple[Terms, NDArray[np.float64]]:
    """Each term, and the summed worth of the reports that have it."""
    each = [report.features.terms for report in group]
    terms, places = np.unique(np.frombuffer(b"".join(each), TERM), return_inverse=True)
    repeated = np.repeat(worths, [len(one) // TERM.itemsize for one in each])
    return terms, np.bincount(places, repeated).astype(np.float64)


def _unit_vector(terms: Terms, weights: NDArray[np.float64]) -> tuple[Terms, NDArray[np.float64]]:
    """The heaviest terms, filled up with weightless ones."""
    best = np.argsort(-weights, kind="stable")[:TOPIC_TERMS]
    kept, scaled = np.zeros(TOPIC_TERMS, TERM), np.zeros(TOPIC_TERMS)
    kept[: len(best)], scaled[: len(best)] = terms[best], weights[best]
    return kept, (scaled * FULL_WEIGHT / (np.linalg.norm(scaled) or 1)).round()
