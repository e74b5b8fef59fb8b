"""Fit the starter model on labelled corpora and the model-written reference mail.

Each INDEX lists one corpus, as lines of `ham|spam PATH`. docs/measurements.md names those that the shipped
model was fitted on. The same mail gives the same model.

A linear model is fitted to each view. The views, the facts about the sender and the signs are then weighed
against each other, and the line is placed, by the margins of mail that those models had not seen.
"""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from zlib import crc32

import numpy as np
from msgspec.structs import replace
from scipy.optimize import minimize
from scipy.special import expit

from spamguard.checks.phishing.mail import ShownMail
from spamguard.checks.phishing.search import FAMILIES, signs_in
from spamguard.checks.phishing.sender import AGAINST_SENDER, FOR_SENDER, facts_about
from spamguard.classifier.features import Features
from spamguard.classifier.model import STARTER, Model, Scale
from spamguard.classifier.words import Segmenter
from spamguard.containers.reading import read_example
from spamguard.evaluation.index import read_index
from spamguard.message.record import Message
from spamguard.site import settings_of
from spamguard.training import linear
from spamguard.training.dataset import Dataset, ExampleGroup, Floats, Labels, Rows, in_runs
from spamguard.training.reference import reference_mail

# The views of the sender and of habits mostly tell one collection from another, and are left out.
OF_TEXT = {"words": 0.45, "text": 0.45, "layout": 0.1}
ONLY_AGAINST = "header"  # Anybody can copy the header of good mail, so that earns nothing.
VIEWS = ("text", ONLY_AGAINST)
FACTS = (*FOR_SENDER, *AGAINST_SENDER)
SIGNS = {sign.name: sign.strength for family in FAMILIES for sign in family}

FOLDS = 4  # Of senders' domains.
# Of a site's mail, the share taken to be unlike any corpus. The rest has new senders only.
OF_NEW_KINDS = 0.7
EXAMPLES_WORTH = 4000  # How many independent messages the corpora count as, against these penalties:
VIEW_PENALTY, FACT_PENALTY, SIGN_PENALTY = 0.3, 3.0, 5.0
# Of good mail of unseen kinds, with each corpus counting alike. The hardest kinds are far rarer at a real
# site than they are there, and some of the highest margins belong to wrong labels.
SHARE_OVER_LINE = 0.009
KEPT_BITS = np.uint16(0xFFE0)  # Of a half-precision number. The rest change no verdict, and do not compress.


@dataclass(frozen=True)
class Labelled:
    message: Message
    is_spam: bool
    corpus: int = -1  # The reference mail is of none, and is in every fit.
    site: str = ""
    facts: frozenset[str] = frozenset()


def labelled_in(index: Path, corpus: int) -> Iterator[Labelled]:
    settings = settings_of()
    for line in read_index(index):
        raw = Path(line.path).read_bytes()
        mail = ShownMail(read_example(raw, settings), raw)
        facts = frozenset([*facts_about(mail), *signs_in(mail)])
        yield Labelled(mail.message, line.is_spam, corpus, mail.author.site, facts)


def fit(data: Dataset, rows: Rows) -> Model:
    return linear.fit(["svm"], data, rows, None)["svm"]


def unseen_margins(data: Dataset, parts: Rows) -> Floats:
    """For each message's text and header, by a model of all parts but its own. Part -1 is not judged."""
    margins = np.zeros((len(parts), len(linear.VIEW_NAMES)))
    for part in np.unique(parts[parts >= 0]):
        model = fit(data, np.flatnonzero(parts != part))
        for rows in in_runs(np.flatnonzero(parts == part)):
            margins[rows] = model.by_view(data.found(rows)) / list(linear.BLEND.values())
    by_view = dict(zip(linear.VIEW_NAMES, margins[parts >= 0].T, strict=True))
    text = sum(share * by_view[view] for view, share in OF_TEXT.items())
    return np.column_stack([text, by_view[ONLY_AGAINST].clip(0)])


def importance(mail: Sequence[Labelled]) -> Floats:
    """Each class counts alike, and each corpus in it. A sender counts by the root of its messages."""
    sent = Counter((one.corpus, one.is_spam, one.site) for one in mail)
    weights = np.array([sent[one.corpus, one.is_spam, one.site] ** -0.5 for one in mail])
    for key in ([2 * one.corpus + one.is_spam for one in mail], [int(one.is_spam) for one in mail]):
        weights /= np.bincount(key, weights)[key]
    return np.asarray(weights / 2)


def logistic(columns: Floats, is_spam: Labels, weights: Floats) -> Floats:
    """Coefficients for the views, the facts, the signs together, each sign apart, and a bias.

    No fact may count against its plain meaning, whatever the quirks of a corpus.
    """
    terms: list[tuple[float, tuple[float | None, float | None]]] = [
        *[(VIEW_PENALTY, (0, None))] * len(VIEWS),
        *[(FACT_PENALTY, (None, 0) if name in FOR_SENDER else (0, None)) for name in FACTS],
        (FACT_PENALTY, (0, None)),
        *[(SIGN_PENALTY, (None, None))] * len(SIGNS),
        (0, (None, None)),
    ]
    penalties = np.array([penalty for penalty, _ in terms]) / EXAMPLES_WORTH

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        odds = columns @ coefficients
        value = weights @ (np.logaddexp(0, odds) - is_spam * odds) + penalties @ coefficients**2 / 2
        return value, columns.T @ (weights * (expit(odds) - is_spam)) + penalties * coefficients

    bounds = [bound for _, bound in terms]
    return np.asarray(minimize(loss, np.zeros(len(terms)), jac=True, method="L-BFGS-B", bounds=bounds).x)


def make_starter(real: Sequence[Labelled]) -> Model:
    written = [one for is_spam in (False, True) for one in reference_mail(is_spam)]
    mail = [*real, *(Labelled(one.message(), one.is_spam) for one in written)]
    grouped = [(one.message, ExampleGroup.SPAM if one.is_spam else ExampleGroup.HAM) for one in mail]
    data = Dataset.of(Features(linear.VIEW_NAMES, Segmenter("characters")), grouped)
    corpora = np.array([one.corpus for one in mail])
    folds = np.where(corpora < 0, -1, [crc32(one.site.encode()) % FOLDS for one in mail])

    facts = np.array([[name in one.facts for name in FACTS] for one in real], float)
    signs = np.array([[name in one.facts for name in SIGNS] for one in real], float)
    strengths = np.array(list(SIGNS.values())) / np.mean(list(SIGNS.values()))
    others = np.column_stack([facts, signs @ strengths, signs, np.ones(len(real))])
    new_kinds, new_senders = (np.hstack([unseen_margins(data, parts), others]) for parts in (corpora, folds))
    is_spam, weights = data.is_spam[: len(real)], importance(real)
    coefficients = logistic(
        np.vstack([new_kinds, new_senders]),
        np.tile(is_spam, 2),
        np.append(OF_NEW_KINDS * weights, (1 - OF_NEW_KINDS) * weights),
    )
    # In the units of a site's model: the views' shares add up to one, and zero is no evidence.
    coefficients[-1] = 0
    coefficients /= coefficients[: len(VIEWS)].sum()
    of_views, of_facts, (of_any_sign, *of_signs, _) = np.split(
        coefficients, [len(VIEWS), len(VIEWS) + len(FACTS)]
    )
    worth = np.append(of_facts, np.maximum(0, of_any_sign * strengths + of_signs)).round(3)
    shares = [1 - 10 * SHARE_OVER_LINE, 1 - SHARE_OVER_LINE]
    ham = (new_kinds @ coefficients)[~is_spam]
    common, line = np.quantile(ham, shares, weights=weights[~is_spam], method="inverted_cdf").tolist()

    model = fit(data, np.arange(len(mail)))
    share_of = {view: of_views[0] * share for view, share in OF_TEXT.items()} | {ONLY_AGAINST: of_views[1]}
    for number, (view, blended) in enumerate(linear.BLEND.items()):
        model.table[data.span(number)] *= [share_of[view] / blended, 1] if view in share_of else 0
    table = (model.table.astype(np.float16).view(np.uint16) & KEPT_BITS).view(np.float16)
    about = replace(
        model.about,
        kind=STARTER,
        views=tuple(replace(view, only_against=view.name == ONLY_AGAINST) for view in model.about.views),
        precision="<f2",
        facts=dict(zip([*FACTS, *SIGNS], worth.tolist(), strict=True)),
        scale=Scale(round(line, 3), round(line - common, 3)),
        ham=int((~data.is_spam).sum()),
        spam=int(data.is_spam.sum()),
    )
    version = blake2b(table.tobytes() + repr(about).encode(), digest_size=6).hexdigest()
    print("Views:", ", ".join(f"{view} {share:.0%}" for view, share in share_of.items()))
    return Model(replace(about, version=version), table.astype(np.float32))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("indexes", metavar="INDEX", type=Path, nargs="+")
    parser.add_argument("--output", type=Path, default=Path("spamguard/classifier/starter.model"))
    arguments = parser.parse_args()
    if len(arguments.indexes) < 2:
        parser.error("it takes several corpora to see how a model does on another")
    corpora = enumerate(arguments.indexes)
    model = make_starter([one for corpus, index in corpora for one in labelled_in(index, corpus)])
    model.save(arguments.output)
    about = model.about
    print(f"Starter {about.version}, from {about.ham:,} good messages and {about.spam:,} spam: {about.scale}")
    for name, points in model.fact_points.items():
        print(f"{points:+6.1f}  {name}")


if __name__ == "__main__":
    main()
