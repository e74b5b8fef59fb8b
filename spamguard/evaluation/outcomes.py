"""What a model made of each message, in a few hundred bytes, so that a mailbox need not stay in memory."""

from collections.abc import Container, Iterable, Iterator

import numpy as np
from msgspec import Struct

from spamguard.batches import in_batches
from spamguard.envelope import Envelope
from spamguard.evaluation.measures import Scores
from spamguard.mailboxes import StoredMail
from spamguard.message.parse import read_example
from spamguard.message.record import Message, digest
from spamguard.pipeline import Pipeline

MAX_SHOWN_CHARACTERS = 100  # Of a sender or a subject.


class Scored(Struct, gc=False):
    source: str
    sender: str
    subject: str
    score: float
    is_spam: bool | None  # None where the mail has no labels.
    learned: bool  # The model was trained on this message, or on a copy.

    @classmethod
    def of(cls, message: Message, source: str, score: float, is_spam: bool, learned: bool) -> "Scored":
        sender, subject = message.headers.get("from", ""), message.subject
        name = source.encode(errors="backslashreplace").decode()
        return cls(
            name, sender[:MAX_SHOWN_CHARACTERS], subject[:MAX_SHOWN_CHARACTERS], score, is_spam, learned
        )


def scan(
    pipeline: Pipeline,
    labelled: Iterable[tuple[StoredMail, bool]],
    learned: Container[bytes],
    user: str | None,
) -> Iterator[Scored]:
    """Judge mail just as the doors would. `learned` holds the digests of the model's examples."""
    envelope = Envelope(recipients=(user,) if user else ())
    for batch in in_batches(labelled, lambda pair: len(pair[0].raw)):
        verdicts = pipeline.scan_all(envelope, [mail.raw for mail, _ in batch])
        for (mail, is_spam), (verdict,) in zip(batch, verdicts, strict=True):
            as_learned = read_example(mail.raw, pipeline.settings)
            yield Scored.of(as_learned, mail.source, verdict.score, is_spam, digest(as_learned) in learned)


def scores_of(outcomes: Iterable[Scored], is_spam: bool | None) -> Scores:
    return np.sort(np.array([one.score for one in outcomes if one.is_spam is is_spam], np.float64))
