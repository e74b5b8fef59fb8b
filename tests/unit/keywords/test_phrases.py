"""What counts as a match."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.message.disguises import undisguise
from spamguard.message.phrases import Phrases, pattern_of, searchable


def found(text, *phrases):
    return {phrases[at] for at in Phrases(map(pattern_of, phrases)).found_in(searchable(undisguise(text)))}


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("Free Money", "(FREE \n\n  money)"),
        ("risk free", "risk-free"),
        ("viagra", "ＶＩＡＧＲＡ"),
        ("viagra", "v.i.a.g.r.a"),
        ("viagra", "vi\u200bаgrа"),
        ("viagra", "🔥viagra🔥"),
        ("viagra", "'viagra's'"),
        ("viagra", "购买viagra优惠"),
        ("ｖíagra", "viagra"),
        ("100% free", "100 % free!"),
        ("€500", "win €500"),
        ("€€", "€€€"),
        ("$$$", "make$$$$fast"),
        ("don't wait", "DON’T WAIT"),
        ("发票", "代开发票优惠"),
        ("发票", "代开发\n票"),
        ("发票", "发*票"),
        ("发票", "abc发票123"),
        ("加QQ", "请加 qq 联系"),
        ("無料", "今なら無料です"),
        ("сорок", "Уже СОРОК дней"),
        ("straße", "STRASSE"),
    ],
)
def test_matches(phrase, text):
    assert found(text, phrase)


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("cialis", "specialist"),
        ("cialis", "专家specialist专家"),
        ("кот", "который"),
        ("कम", "कमाई"),
        ("you won", "you won't"),
        ("click here", "one click. Here it is"),
        ("c++", "plan c"),
        ("$500", "500"),
        ("发票", "出发，票已买好"),
        ("加QQ", "加QQQ"),
    ],
)
def test_does_not_match(phrase, text):
    assert not found(text, phrase)


@pytest.mark.parametrize("phrase", ["", " ", "---", "\u200b", "x" * 101])
def test_a_phrase_that_cannot_be_looked_for_is_refused(phrase):
    with pytest.raises(ValueError, match=r"^it "):
        pattern_of(phrase)


WORDS = st.sampled_from(["ab", "abc", "bc", "cab", "да", "дада"])


@given(
    st.lists(st.tuples(WORDS, st.sampled_from([" ", "\n", " - ", ",\t"]))),
    st.lists(st.lists(WORDS, min_size=1, max_size=3).map(" ".join), min_size=1),
)
def test_finds_every_run_of_whole_words_even_where_they_overlap(text, phrases):
    words = f" {' '.join(word for word, _ in text)} "
    expected = {phrase for phrase in phrases if f" {phrase} " in words}
    assert found("".join(map("".join, text)), *phrases) == expected


@given(st.text())
def test_any_text_has_a_form_with_single_spaces_around_its_words(text):
    form = searchable(undisguise(text)).decode()
    assert form[0] == form[-1] == " "
    assert "  " not in form
