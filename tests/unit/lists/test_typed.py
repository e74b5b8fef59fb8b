"""Entries as people type and paste them."""

import pytest

from spamguard.checks.lists.entries import parse_entry
from spamguard.checks.lists.typed import as_typed, read_entries, readable
from spamguard.errors import EntryError

DEALS = "deals@wave4.example"


def read(text):
    return [entry.text for entry in read_entries(text)]


@pytest.mark.parametrize(
    "form",
    [
        *("Amazon.com <{}>", "Amazon.com<{}>,", '"Amazon.com, Inc." <{}>', "From: Amazon.com Deals <{}>"),
        *(
            "Lee, Ann <{}>",
            "Lee, Ann, Dr. <{}>",
            "Ann Lee\r\n<{}>",
            "刘洋＜{}＞；",
            "“刘，洋” <{}>",
            "Amazon.com（{}）",
        ),
        *("Amazon.com ( {} )", "Bank (boss@example.com) Team <{}>", "Bank <{}> (boss@example.com)"),
        *("Amazon.com [mailto:{}]", "{} (Amazon.com)", "{} (boss@example.com)", "boss@example.com <{}>"),
        *('"a \\" <b@c.example>" <{}>', '"Ann <{}>"', "'{}'", "{}。", "O'Brien (Sales; UK) <{}>"),
        *(
            "Ann <{0}<mailto:{0}>>",
            "发件人：{}",
            "From: {}",
            "• {}",
            "\u202a{}\u202c",
            "‘{}’",
            "Amazon.com【{}】",
        ),
        *("amazon.com deals <{}>", "Your shop.example order <{}>"),
    ],
)
def test_a_name_is_never_an_entry(form):
    assert read(form.format(DEALS)) == [DEALS]


@pytest.mark.parametrize("between", [",", ", ", ";", "，", "；", "、", "\n", ",\r\n"])
def test_any_separator_after_any_entry(between):
    typed = [
        "Bob <b@b.example>",
        "a.example",
        "https://c.example/x",
        "d.example",
        "192.0.2.0/24",
        "http://e.example",
    ]
    typed += ["f.example/1,2;v=a,b.html", "https://g.example/", "h@h.example", "a.example", ""]
    assert read(between.join(typed)) == [
        *("b@b.example", "a.example", "link:c.example/x", "d.example", "192.0.2.0/24", "link:e.example"),
        *(parse_entry(typed[6]).text, "link:g.example", "h@h.example"),
    ]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("a.example, nonsense; b.example", "nonsense"),
        (f"Amazon.com, Deals <{DEALS}>", "Amazon.com"),
        (f"amazon.com, Deals <{DEALS}>", "amazon.com"),
        (f"spam.example Bob <{DEALS}>", f"spam.example Bob <{DEALS}>"),
        (f"Amazon.com\t{DEALS}", "Amazon.com"),
        (f'"Gmail.com","{DEALS}"', "Gmail.com"),
        (f"刘洋 {DEALS}", "刘洋"),
        (f"@{DEALS}", f"@{DEALS}"),
        (f"amazon.com, Inc. <{DEALS}>", "amazon.com"),
        (f"Amazon.com\n<{DEALS}>", "Amazon.com"),
        (f"Amazon.com <{DEALS}", f"<{DEALS}"),
        (f'"Amazon.com" {DEALS}', "Amazon.com"),
        ("Amazon.com <>", "<>"),
        (f"a@a.example Bob <{DEALS}>", f"a@a.example Bob <{DEALS}>"),
        ("shop.example, Deals <deals@shop.example>", "shop.example"),
        (f"bank.example, Lee, Ann <{DEALS}>", "bank.example"),
        (f"ann@, Bob <{DEALS}>", "ann@"),
    ],
)
def test_what_is_wrong_or_unclear_is_named(text, named):
    with pytest.raises(EntryError) as refusal:
        read(text)
    assert refusal.value.typed == named and named in str(refusal.value)


@pytest.mark.parametrize(
    "text", ["(https://a.example/x)", "https://a.example/x).", "https://a.example/x。" * 2]
)
def test_a_link_out_of_a_sentence(text):
    assert read(text) == ["link:a.example/x"]


@pytest.mark.parametrize("first", ["a.example;", "a@a.example,", "192.0.2.10,", "*.zip,", "link:a.example,"])
def test_what_cannot_be_part_of_a_name_may_stand_before_one(first):
    assert read(f"{first} Deals <{DEALS}>") == [*read(first), DEALS]


@pytest.mark.parametrize("form", ["Ann <{}", "Lee, Ann <{}", '"Ann" <{}', "Ann {}>", "Ann <{}, b.example"])
def test_a_missing_bracket_is_named_as_the_cause(form):
    with pytest.raises(EntryError, match="lacks a bracket"):
        read(form.format(DEALS))


def test_a_star_and_a_dot_before_a_name_are_a_wildcard():
    assert read("*.doe@example.com, *.example.org") == ["*.doe@example.com", "example.org"]


@pytest.mark.parametrize("text", ["link:a.example/x,", "link:a.example/x,b.example", "o'brien@a.example"])
def test_any_entry_can_be_written_so_that_it_is_read_back(text):
    assert read_entries(as_typed(parse_entry(text))) == [parse_entry(text)]


@pytest.mark.parametrize("text", ["刘洋@例子.中国", "link:例子.example/发票", "xn--9.example"])
def test_an_entry_is_shown_as_it_was_typed(text):
    assert readable(parse_entry(text).text) == text
