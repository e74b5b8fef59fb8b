"""Features are kept packed, and what comes back is what the scorer finds."""

import numpy as np
import pytest

from spamguard.classifier.features import VIEWS, Features
from spamguard.classifier.words import Segmenter
from spamguard.message.parse import parse
from spamguard.training import dataset, linear
from spamguard.training.dataset import PAGE, Columns, Dataset, ExampleGroup, read_examples
from tests.support.training.samples import corpus, examples_of, letters

FEATURES = Features(linear.VIEW_NAMES, Segmenter())
MESSAGES = [parse(raw) for raw in (b"", *corpus()[0][:10], *corpus()[1][:10], b"\nx")]
DATA = Dataset.of(
    FEATURES, [(one, ExampleGroup.HAM if at < 11 else ExampleGroup.SPAM) for at, one in enumerate(MESSAGES)]
)
ROWS = np.array([21, 3, 0, 15, 4])


def test_every_view_has_whole_pages():
    assert all(2**view.bits % PAGE == 0 for view in VIEWS.values())


def test_any_rows_come_back_as_the_scorer_finds_them():
    found, expected = DATA.found(ROWS), FEATURES.of([MESSAGES[row] for row in ROWS])
    assert found.buckets.tolist() == expected.buckets.tolist()
    assert found.edges.tolist() == expected.edges.tolist()


@pytest.mark.parametrize("step", [1, 3])
@pytest.mark.parametrize("view", range(len(linear.VIEW_NAMES)))
def test_a_matrix_says_which_of_the_chosen_buckets_each_example_has(view, step):
    alone = Features([linear.VIEW_NAMES[view]], Segmenter())
    chosen = np.unique(alone.of(MESSAGES).buckets)[::step]
    expected = [np.isin(chosen, alone.of([MESSAGES[row]]).buckets).tolist() for row in ROWS]
    assert Columns(DATA, view, chosen).matrix(ROWS).toarray().tolist() == expected


def test_an_example_is_read_once_for_each_way_of_reading():
    examples = examples_of(letters(2, False), letters(2, True))
    first = read_examples(FEATURES, examples[1:], None)
    assert read_examples(Features(linear.VIEW_NAMES, Segmenter()), examples, None)[1] is first[0]
    assert (
        read_examples(Features(linear.VIEW_NAMES, Segmenter("characters")), examples, None)[1] is not first[0]
    )
    assert len(read_examples(Features(["words"], Segmenter()), examples, None)[1].places) < len(
        first[0].places
    )


@pytest.mark.parametrize("room", [10**6, 3000])
def test_a_model_is_the_same_beside_other_kinds_and_however_its_rows_are_taken(monkeypatch, room):
    monkeypatch.setattr(linear, "_ROOM", room)
    rows = np.arange(len(MESSAGES))
    together = linear.fit(list(linear.LEARNERS), DATA, rows, None)
    monkeypatch.setattr(dataset, "_RUN", 4)
    for kind, model in together.items():
        assert np.array_equal(linear.fit([kind], DATA, rows, None)[kind].table, model.table)
