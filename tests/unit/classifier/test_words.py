"""Cutting English and Chinese into words."""

import pytest

from spamguard.classifier.words import Segmenter


def words(text):
    return {word.decode() for word in Segmenter().words(text)}


def test_english_loses_case_punctuation_repeats_and_stop_words():
    assert words("The PRIZE, the prize: it is $500 and you've won!") == {"prize", "$500", "you've", "won"}


def test_chinese_is_cut_into_words_without_stop_words():
    assert words("我们的公司在北京和上海") == {"我们", "公司", "北京", "上海"}


def test_latin_words_among_chinese_stay_whole():
    assert {"免费", "iphone", "发票"} <= words("免费iPhone发票")


@pytest.mark.parametrize("text", ["you've won $500, 100% free", "café naïve", "Привет мир"])
def test_a_chinese_word_does_not_change_how_the_rest_is_cut(text):
    assert words(f"{text} 发票") == words(text) | {"发票"}


@pytest.mark.parametrize("text", ["", " \n", "the of and", "的", "...!"])
def test_some_texts_have_no_words(text):
    assert words(text) == set()
