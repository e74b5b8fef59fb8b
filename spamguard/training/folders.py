"""The folders that `train` was given, and the starter model's opinion of their labels."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from statistics import median

from spamguard.classifier.examples import Example
from spamguard.classifier.model import Model
from spamguard.mailboxes.stored import canonical, folder_of
from spamguard.training.scoring import scored

# On sites that it has not seen, the starter's median is about -5 or less for good mail, newsletters too,
# and 3 or more for spam. A folder between these two lines keeps its label.
_SPAM_POINTS, _HAM_POINTS = 1.5, -3.0
_SAMPLE = 60  # Messages of a folder. A median hardly moves with more.
_MIN_VOTES = 8


@dataclass
class Folder:
    name: str
    is_spam: bool
    is_named: bool = False  # By --ham or --spam. Its label is then the postmaster's word, not our guess.
    looks_mislabelled: bool = False
    has_few_senders: bool = False  # Then it may be one odd newsletter, or one hard campaign.
    examples: dict[bytes, Example] = field(default_factory=dict)

    @property
    def is_left_out(self) -> bool:
        return self.looks_mislabelled and not (self.is_named or self.has_few_senders)

    def check_label(self, starter: Model) -> None:
        examples = list(self.examples.values())
        sample = [example.message() for example in examples[:: 1 + len(examples) // _SAMPLE]]
        one_for_each_sender = {message.headers.get("from"): message for message in sample}.values()
        self.has_few_senders = len(one_for_each_sender) < _MIN_VOTES
        if len(sample) >= _MIN_VOTES:
            voters = sample if self.has_few_senders else one_for_each_sender
            typical = median(score for _, score in scored(starter, voters))
            self.looks_mislabelled = typical <= _HAM_POINTS if self.is_spam else typical >= _SPAM_POINTS


class Folders:
    def __init__(
        self, examples: Iterable[tuple[bytes, Example]], ham: Iterable[str], spam: Iterable[str]
    ) -> None:
        """`ham` and `spam` are the paths that the postmaster has labelled."""
        named = {False: set(map(canonical, ham)), True: set(map(canonical, spam))}
        place_of = cache(canonical)
        folders: dict[tuple[str, bool], Folder] = {}
        found = []
        for digest, example in examples:
            name, is_spam = folder_of(example.source), example.is_spam
            place = place_of(name)
            if not (folder := folders.get((place, is_spam))):
                is_named = not named[is_spam].isdisjoint([place, canonical(example.source)])
                folder = folders[place, is_spam] = Folder(name, is_spam, is_named)
            folder.examples.setdefault(digest, example)
            found.append((folder, digest, example))
        # A folder that is named may be met again, with the other label, inside an account.
        for (place, is_spam), folder in folders.items():
            if not folder.is_named and (same := folders.get((place, not is_spam))) and same.is_named:
                folder.examples = {
                    key: one for key, one in folder.examples.items() if key not in same.examples
                }
        self._found = found
        self.all = [folder for folder in folders.values() if folder.examples]

    def kept(self) -> Iterator[tuple[bytes, Example]]:
        """In the order in which they were read."""
        for folder, digest, example in self._found:
            if digest in folder.examples and not folder.is_left_out:
                yield digest, example
