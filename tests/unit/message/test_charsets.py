import base64

import pytest

from spamguard.message.disguises import has_chinese
from spamguard.message.parse import parse
from tests.support.message.samples import entity

SIMPLIFIED = [
    "你好",
    "代开发票",
    "资料",
    "短信聊友",
    "环保型蟑螂捕捉器",
    "会议通知",
    "Re: 关于QQ号码",
    "本公司长期优惠代理各类业务，欢迎来电咨询。" * 30,
]
TRADITIONAL = [
    "你好",
    "免費試用",
    "會議通知",
    "Re: 關於QQ號碼",
    "本公司長期優惠代理各類業務，歡迎來電諮詢。" * 30,
]
CHINESE = [(text, codec) for text in SIMPLIFIED for codec in ("gbk", "utf-8")] + [
    (text, "big5") for text in TRADITIONAL
]
OTHERS = [
    ("Größe ändern, schöne Grüße", "cp1252"),
    ("¡Hola! ¿Como va?", "cp1252"),
    ("INFORMAÇÃO, ATENÇÃO, SOLUÇÕES", "cp1252"),
    ("Hyvää päivää, ÄÄNESTÄ", "cp1252"),
    ("L’été à Noël — «déjà» 5 €", "cp1252"),
    ("Привет, как дела?", "koi8-r"),
    ("привет", "koi8-r"),
    ("СРОЧНО! ВЫГОДНЫЕ ЦЕНЫ. Аренда помещения, офисы в Москве", "koi8-r"),
    ("Добрый день, отчет готов", "cp1251"),
    ("안녕하세요", "euc-kr"),
    ("내일 회의 자료를 보내 드립니다", "euc-kr"),
    ("明日の会議について", "euc-jp"),
    ("■□" * 40 + "┏━┓ 明日の会議について", "euc-jp"),
    ("明日の会議について", "shift_jis"),
    ("明日の会議について", "iso-2022-jp"),
]


def read_everywhere(data, label):
    body = entity(data, f"text/plain; charset={label}")
    word = b"=?%b?B?%b?=" % (label.encode(), base64.b64encode(data))
    raw, encoded = parse(b"Subject: " + data + b"\n" + body), parse(b"Subject: " + word + b"\n\n")
    return {raw.text, raw.subject, encoded.subject}


@pytest.mark.parametrize(("text", "codec"), CHINESE, ids=range(len(CHINESE)))
def test_chinese_is_read_whatever_its_label(text, codec):
    for label in ("", "us-ascii", "iso-8859-1", "utf-8", "gb2312", "big5", "unknown"):
        assert read_everywhere(text.encode(codec), label) == {text}, label


@pytest.mark.parametrize(("text", "codec"), OTHERS)
def test_other_languages_are_not_taken_for_chinese(text, codec):
    for label in ("", "iso-8859-1", "utf-8", codec):
        assert read_everywhere(text.encode(codec), label) == {text}, label


@pytest.mark.parametrize(
    ("text", "codec", "label"),
    [
        ("朱镕基𠀀", "gb18030", "GB2312"),
        ("你好", "gbk", "x-gbk"),
        ("你好", "gbk", "cp936"),
        ("你好", "hz", "hz-gb-2312"),
        ("你好", "utf-7", "utf-7"),
        ("Hello 你好", "utf-16", "utf-16"),
        ("Hello 你好", "utf-16", "us-ascii"),
        ("Hello", "utf-16-be", "UTF-16BE"),
        ("Hello", "utf-8-sig", "utf-8"),
        ("안녕", "iso2022_kr", "iso-2022-kr"),
        ("안녕", "cp949", "ks_c_5601-1987"),
        ("Καλημέρα", "iso8859_7", "iso-8859-7"),
        ("Zażółć", "cp1250", "windows-1250"),
        ("สวัสดี", "cp874", "windows-874"),
        *[("Hello", "ascii", label) for label in ("zlib", "rot13", "punycode", "cp037", "utf-16")],
    ],
)
def test_labels(text, codec, label):
    raw = entity(base64.b64encode(text.encode(codec)), f'text/plain; charset="{label}"', "base64")
    assert parse(raw).text == text


@pytest.mark.parametrize("label", ["gb2312", "big5"])
def test_korean_is_read_under_a_chinese_label(label):
    text = "내일 회의 자료를 보내 드립니다"
    assert read_everywhere(text.encode("euc-kr"), label) == {text}


def test_a_few_chinese_characters_do_not_pass_for_korean():
    assert read_everywhere("帮帮忙啊".encode("gbk"), "gb2312") == {"帮帮忙啊"}


def test_a_damaged_character_does_not_spoil_utf8():
    assert parse(entity("欢迎来电咨询".encode()[:-1])).text == "欢迎来电咨\ufffd"


def test_chinese_is_found_after_long_markup():
    assert has_chinese(parse(entity(b"\xa0 " + b"x " * 900 + "欢迎来电咨询".encode("gbk"))).text)


@pytest.mark.parametrize(
    ("field", "subject"),
    [
        ("=?utf-8?Q?caf=C3=A9_au?=\n =?UTF-8?q?_lait?=", "café au lait"),
        ("=?utf-8?B?5L2g5Q==?= =?utf-8?B?pb0?=", "你好"),
        ("Re: =?iso-8859-1*fr?Q?=E9t=E9?= now", "Re: été now"),
        ("=?broken? word", "=?broken? word"),
    ],
)
def test_encoded_words(field, subject):
    assert parse(f"Subject: {field}\n\n".encode()).subject == subject
