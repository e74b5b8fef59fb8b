import pytest

from spamguard.message.html import MAX_TAGS_AT_ONCE
from spamguard.message.parse import parse
from tests.support.message.samples import entity, seen, words

HIDING_STYLES = [
    *("display:none", "DISPLAY : None !important; display:block", "display:/**/none", "visibility:hidden"),
    *("opacity:0", "font-size:0", "font-size:1px", "font:0/0 a", "color:#FFF", "color:#fefefd"),
    *("color:rgb(255, 255, 255)", "color:transparent", "color:#123;background:#112233"),
    *("overflow:hidden;max-height:0px", "position:absolute;left:-9999px"),
]


@pytest.mark.parametrize(
    "filler",
    ["<!-- x -->", "<b></b>", "<unknown>", "</td>", "&#8203;", "<script>x</script>", "<style>x{}</style>"],
)
def test_markup_inside_a_word(filler):
    assert seen(f"via{filler}gr&#97;") == "viagra"


@pytest.mark.parametrize(
    "hidden",
    [
        *[f'<span style="{style}">x<i>y</i></span>' for style in HIDING_STYLES],
        "<div hidden>x<p hidden>y</p></div>",
        "<font color=white>x</font>",
        "<style>p{top:0} .a, #b {display:none}</style><i class='z a'>x</i><i id=b>y</i>",
        "<style>.a{color:#fff}</style><i class=a>x</i>",
    ],
)
def test_hidden_text(hidden):
    assert seen(f"via{hidden}gra") == "viagra"
    assert "hidden text" in parse(entity(hidden, "text/html")).traits


@pytest.mark.parametrize(
    "html",
    [
        '<div style="font-size:0"><div style="font-size:14px">Sale</div></div>',
        '<style>.a{font-size:14px}</style><div style="font-size:0"><p class=a>Sale</p></div>',
        '<table bgcolor="#003366"><tr><td><a style="color:#fff">Sale</a></table>',
        '<div style="background:url(a.png)"><font color=white>Sale</font></div>',
        "<style>.a{background:navy}</style><div class=a><font color=white>Sale</font></div>",
        "<style>body{background:#000}</style><font color=white>Sale</font>",
        "<font color=white><a href=x>Sale</a></font>",
        "<style>@media (max-width:600px){.b{top:0} .a{display:none}}</style><p class=a>Sale",
        '<style>@media screen{.a{display:block!important}}</style><p class=a style="display:none">Sale',
        "<style media=print>.a{display:none}</style><p class=a>Sale",
        '<p style="display:none;display:block">Sale',
        '<p style="visibility:hidden"><b style="visibility:visible">Sale',
        '<p style="line-height:0;overflow:hidden;margin-left:-1000px;opacity:0.9;font-size:0.9em">Sale',
        "<!--[if !mso]><!--><p>Sale</p><!--<![endif]-->",
    ],
)
def test_the_real_text_of_a_newsletter_stays(html):
    assert seen(html) == "Sale"
    assert "hidden text" not in parse(entity(html, "text/html")).traits


def test_blocks_separate_words():
    assert seen("<title>t</title>a<p>b</p>c<BR>d<table><tr><td>e<td>f</table>g<li>h") == "a b c d e f g h"


def test_links():
    html = '<a href=" http://a.example/?x&amp;y ">http://b.example</a> <img src=c.png><form action=d>'
    links = ["http://a.example/?x&y", "c.png", "d", "http://b.example"]
    assert parse(entity(html, "text/html")).links == links


def test_html_labelled_as_plain_text():
    assert words(entity("<html>via<b></b>gra")) == "viagra"
    assert "viagra" in words(entity("<html><!-- viagra"))


@pytest.mark.parametrize("tag", ["<div>", "<b><p>", "<i hidden>x</i>", "<font color=white>x</font>"])
def test_text_after_a_flood_of_tags(tag):
    assert seen(tag * (MAX_TAGS_AT_ONCE * 3) + "Sale").endswith("Sale")


def test_a_long_document_of_nothing_but_unfinished_tags():
    assert seen("<p a b c " * 9000 + "Sale").endswith("Sale")


def test_text_after_a_flood_of_attributes():
    assert seen("<p " + " ".join(f"a{number}" for number in range(9000)) + ">Sale").endswith("Sale")
