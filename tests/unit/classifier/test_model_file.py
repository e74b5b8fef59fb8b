"""A model file is read exactly as it was written, or refused."""

import struct
import weakref
from dataclasses import replace

import numpy as np
import pytest

from spamguard.classifier import model as model_file
from spamguard.classifier.features import VIEWS
from spamguard.classifier.model import About, Model, ViewTerms
from spamguard.classifier.words import Segmenter
from spamguard.errors import UserError
from spamguard.settings.classifier import ClassifierSettings
from tests.support.training.samples import corpus, corpus_model, points


@pytest.fixture(autouse=True)
def small_view(monkeypatch):
    monkeypatch.setitem(VIEWS, "small", replace(VIEWS["words"], name="small", bits=2))


def write_small(path, version="", view="small"):
    views = (ViewTerms(view, 1.0),)
    about = About(kind="svm", views=views, segmenter=Segmenter(), bias=0.5, version=version)
    model_file.write(path, about, np.arange(8, dtype=np.float32).reshape(-1, 2))
    return path.read_bytes()


def is_refused(path, content):
    path.unlink()  # Overwriting makes some file systems flush.
    path.write_bytes(content)
    try:
        model_file.read(path)
    except UserError as error:
        return "spamguard train" in str(error) and "\n" not in str(error)
    return False


def flipped(content, position, mask):
    return content[:position] + bytes([content[position] ^ mask]) + content[position + 1 :]


def test_a_loaded_model_scores_like_the_one_that_was_saved(home):
    model, mail = corpus_model(), corpus()[1]
    model.save(home.model)
    loaded = model_file.in_service(Model.load(home.model), ClassifierSettings())
    assert loaded.about == model.about
    assert points(loaded, mail) == points(model, mail)
    assert home.model.stat().st_mode & 0o077 == 0
    assert b"ann@example.com" not in home.model.read_bytes()


def test_no_file_is_no_model(home):
    assert Model.load(home.model) is None


def test_any_truncation_or_addition_is_refused(home):
    content = write_small(home.model)
    assert [end for end in range(len(content)) if not is_refused(home.model, content[:end])] == []
    assert is_refused(home.model, content + bytes(8))


def test_any_flipped_byte_is_refused(home):
    content = write_small(home.model)
    assert [at for at in range(len(content)) if not is_refused(home.model, flipped(content, at, 0xFF))] == []


def test_a_wrong_length_is_refused_even_if_it_only_leaves_out_padding(home):
    """The padding would be read as a row, and every weight would move to the next bucket."""
    length_at, accepted = 24, []
    for size in range(16):
        content = bytearray(write_small(home.model, version="v" * size))
        (length,) = struct.unpack_from("<I", content, length_at)
        struct.pack_into("<I", content, length_at, length - 8)
        if not is_refused(home.model, content):
            accepted.append(size)
    assert accepted == []


def test_a_replaced_model_is_freed_without_waiting_for_the_collector(home):
    corpus_model().save(home.model)
    model = model_file.in_service(Model.load(home.model), ClassifierSettings())
    points(model, corpus()[1][:1])
    reference = weakref.ref(model)
    del model
    assert reference() is None


@pytest.mark.parametrize(
    ("version", "step"), [("FORMAT_VERSION", 1), ("FEATURES_VERSION", -1), ("FEATURES_VERSION", 1)]
)
def test_a_model_of_another_release_is_refused(home, monkeypatch, version, step):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, version, getattr(model_file, version) + step)
        write_small(home.model)
    with pytest.raises(UserError, match=r"another release.*spamguard train"):
        Model.load(home.model)


def test_a_table_that_does_not_fit_the_views_is_refused(home):
    """As when a release resizes a view and forgets to say so: the scorer would wrap around in silence."""
    write_small(home.model, view="words")
    with pytest.raises(UserError, match="spamguard train"):
        Model.load(home.model)


def test_every_finite_half_precision_number_is_widened_exactly():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves)]
    assert np.array_equal(model_file._widened(halves), halves.astype(np.float32))


def test_a_model_in_service_holds_its_numbers_once_and_scores_as_before(home):
    corpus_model().save(home.model)
    model = model_file.in_service(Model.load(home.model), ClassifierSettings())
    before = points(model, corpus()[1][:5])
    model.warm_up()
    assert np.may_share_memory(model.table, model.starter.table)
    assert points(Model(model.about, model.table, model.starter), corpus()[1][:5]) == pytest.approx(before)
