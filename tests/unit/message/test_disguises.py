import pytest

from spamguard.message.disguises import undisguise


@pytest.mark.parametrize(
    "spelling",
    [
        *("vi\u200bag\u00adr\ufeffa", "vi\x01ag\0ra", "ｖｉａｇｒａ", "𝐯𝐢𝐚𝐠𝐫𝐚", "ⓥⓘⓐⓖⓡⓐ", "ᴠɪᴀɢʀᴀ", "🆅🅸🅰🅶🆁🅰"),
        *("vïágrà", "v\u0336i\u0336agra", "vіаgrа", "νiαgrα", "v.i.a.g.r.a", "v i a g r a", "v-i_a*g.r~a"),
        *("v - i - a - g - r - a", "ｖ．ｉ．а．ｇ．ｒ．ａ", "v•i•a•g•r•a"),
    ],
)
def test_a_disguised_word(spelling):
    assert undisguise(f"buy {spelling} now").lower() == "buy viagra now"


@pytest.mark.parametrize("filler", ["*", " ", "\u3000", "★", "\u200b", " - ", "／", "·", "🔥"])
def test_symbols_between_chinese_characters(filler):
    assert undisguise(filler.join("代开发票")) == "代开发票"


@pytest.mark.parametrize(
    "text",
    ["I am a U.S. citizen, e.g. a b", "Он сказал, а у нас сор", "你好,世界", "がんばって", "안녕 하세요"],
)
def test_ordinary_text_is_left_alone(text):
    assert undisguise(text) == text
