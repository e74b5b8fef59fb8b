"""Mail to train on, and models that are trained once and shared."""

import random
from email.utils import formatdate
from functools import cache

from spamguard import mailboxes
from spamguard.mailboxes import StoredMail
from spamguard.message.parse import parse
from spamguard.settings import Settings
from spamguard.training import fitting
from spamguard.training.fitting import Recipe
from spamguard.training.training_set import gather
from tests.programs.spamguard import HAM, SPAM
from tests.support.mailboxes.samples import NEW_YEAR

DAY = 86400

_COMMON = "please today your our new about time send know here more next week thanks only".split()
_OWN = {
    False: "agenda minutes draft review patch server lunch budget thesis seminar kernel backup".split(),
    True: "viagra casino jackpot lottery winner replica pills bitcoin lender bonus cheapest prize".split(),
}


def letter(number, is_spam, day=None, header="", footer="", to="ann@example.com"):
    """A message drawn from its class's words. Only the words and the sender tell the classes apart."""
    chance = random.Random(2 * number + is_spam)
    words = chance.choices(_OWN[is_spam], k=12) + chance.choices(_COMMON, k=12)
    chance.shuffle(words)
    site = f"{chance.choice(_OWN[is_spam])}.example"
    return (
        f"{header}From: {chance.choice(_COMMON)}@{site}\nTo: {to}\n"
        f"Date: {formatdate(NEW_YEAR + DAY * (number if day is None else day))}\n"
        f"Message-ID: <{chance.getrandbits(48):x}@{site}>\nSubject: {' '.join(words[:4])}\n\n"
        f"{' '.join(words[4:14])}\n{' '.join(words[14:])}\n{footer}"
    ).encode()


def letters(count, is_spam, first=0, **options):
    return [letter(number, is_spam, **options) for number in range(first, first + count)]


def examples_of(ham, spam):
    """Each example's source is its label and position, such as "ham 3"."""
    labelled = [
        (StoredMail(f"{name} {position}", raw), name == "spam")
        for name, mail in (("ham", ham), ("spam", spam))
        for position, raw in enumerate(mail)
    ]
    return list(gather(labelled, Settings()).examples.values())


def trained_on(ham, spam, kind="svm", **recipe):
    return fitting.train(examples_of(ham, spam), Recipe(kind, **recipe))


@cache
def corpus():
    """The good mail and the spam of corpus/."""
    return tuple([mail.raw for mail in mailboxes.read(str(folder))] for folder in (HAM, SPAM))


@cache
def corpus_model(kind="svm"):
    return trained_on(*corpus(), kind).model


def points(model, mail):
    return [model.points(parse(raw)) for raw in mail]


def flagged(model, mail):
    """The share that reaches the line."""
    return sum(score >= 5 for score in points(model, mail)) / len(mail)
