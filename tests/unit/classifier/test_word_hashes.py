"""The hashes that NumPy makes stand for the words that splitting gives."""

import re

from hypothesis import given
from hypothesis import strategies as st

from spamguard.classifier.words import STOP_WORDS, Segmenter, hashes_of, is_telling


@given(st.text(st.sampled_from("ab é\n.$") | st.characters(codec="utf-8"), max_size=60))
def test_a_word_has_one_hash_wherever_it_stands(text):
    spaced = Segmenter().spaced(text)
    hashes, starts = hashes_of(spaced)
    assert hashes.tolist() == [hashes_of(word)[0][0] for word in spaced.split()]
    assert starts.tolist() == [word.start() for word in re.finditer(b"[^ ]+", spaced)]


@given(st.integers(1, 16))
def test_words_that_differ_anywhere_in_sixteen_bytes_have_different_hashes(length):
    words = {(b"a" * before + b"b").ljust(length, b"a") for before in range(length)}
    assert len(set(hashes_of(b" ".join(words))[0].tolist())) == len(words)


def test_stop_words_are_dropped():
    assert not is_telling(hashes_of(b" ".join(STOP_WORDS))[0]).any()
    assert is_telling(hashes_of("invoice 发票".encode())[0]).all()
