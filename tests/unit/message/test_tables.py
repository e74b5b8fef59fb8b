from hypothesis import given
from hypothesis import strategies as st

from spamguard.message.tables import Forms, Shapes

UPPER_CASE = Forms(str.upper)  # Some letters become several, as ß does.
SHAPES = Shapes({b"a": "a-z", b".": "-_", b"H": "\u4e00-\u9fff"}, otherwise=b"?")


@given(st.text())
def test_each_character_gets_its_form_when_new_and_when_known(text):
    assert UPPER_CASE.of(text) == UPPER_CASE.of(text) == "".join(map(str.upper, text))


def test_many_characters_can_vanish():
    many = "".join(map(chr, range(0x100, 0x300)))
    assert Forms(lambda character: character * character.isascii()).of(f"a{many}b") == "ab"


def test_a_shape_has_a_byte_for_each_character():
    assert SHAPES.of("") == b""
    assert SHAPES.of("az-_A") == b"aa..?"
    assert SHAPES.of("a\u9fff\ua000-\U0010ffff") == b"aH?.?"
