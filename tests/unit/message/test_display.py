"""Text that no mail program displays does not count. The samples are model-written."""

import pytest

from spamguard.message.parse import parse
from tests.support.message.samples import entity, multipart, seen, words

OFFER = "Cheap watches, only this week"
PROSE = "The minutes of the meeting are attached. " * 30
PLAIN, HTML = entity(OFFER), entity(OFFER, "text/html")
PLAIN_PROSE, HTML_PROSE = entity(PROSE), entity(PROSE, "text/html")

STYLES = """height:2px;overflow:hidden max-height:1pt;overflow-y:auto width:.1em;overflow:clip font-size:3px
    font-size:10% font-size:.1em opacity:5% opacity:.1 filter:opacity(0) transform:scale(0) zoom:0.01
    -webkit-transform:translateX(-9999px) clip-path:inset(100%) position:absolute;clip:rect(1px,1px,1px,1px)
    position:fixed;right:9999px position:absolute;top:-99em margin-left:-9999px content-visibility:hidden
    color:ivory color:hsl(0,0%,100%) color:rgb(100%,100%,100%) color:#0000 color:rgba(0,0,0,.01)
    color:navy;background:#000080 d\\isplay:n\\6fne""".split()


@pytest.mark.parametrize(
    "markup",
    [
        *[f'<div style="{style}">{{}}</div>' for style in STYLES],
        *[f"<{tag}>{{}}</{tag}>" for tag in "details dialog template datalist video audio meter rp".split()],
        "<details><summary></summary><p>{}</p><summary>{}</summary></details>",
        "<select><option><option>{}</select>",
        "<svg><desc>{}</desc></svg>",
        "<div popover>{}</div>",
        '<span style="display:inline-block;height:2px;overflow:hidden">{}</span>',
        "<style>.a{height:2px;overflow:hidden}</style><div class=a>{}</div>",
        "<style>@media screen{.a{display:none}}</style><p class=a>{}</p>",
        "<style>aside{display:none}</style><aside>{}</aside>",
        "<style>.a > p, [data-a]{display:none}</style><div class=a><p>{}</div><p data-a>{}</p>",
    ],
)
def test_hidden_prose(markup):
    assert seen(markup.replace("{}", PROSE) + OFFER) == OFFER


@pytest.mark.parametrize(
    "markup",
    [
        "<details open>{}</details>",
        "<details><summary>{}</summary></details>",
        '<div style="height:2px">{}</div>',
        '<div style="max-height:400px;overflow:hidden">{}</div>',
        '<span style="height:2px;overflow:hidden">{}</span>',
        '<table><tr><td style="height:2px;overflow:hidden">{}</table>',
        '<div style="position:static;left:-9999px;zoom:0;transform:scale(1.05);font:1 1em a">{}</div>',
        '<div style="clip:rect(0,0,0,0);opacity:.15;color:rgb(0,0,0)">{}</div>',
        '<div style="color:#fffff;position:absolute;top:2400px">{}</div>',
        "<style>body, p >, p\vb, p +{display:none}</style><p>{}</p>",
        "<style>.a p{display:none}</style><p>{}</p>",
        "<style>p{display:none} .a{display:block}</style><p class=a>{}</p>",
        "<style>@media screen and (max-width:9em){p{display:none}}</style><p>{}</p>",
        "<style>@media screen{@media (max-width:9em){.b{top:0} .a{display:none}}}</style><p class=a>{}</p>",
    ],
)
def test_visible_prose(markup):
    assert seen(markup.replace("{}", PROSE) + OFFER) == PROSE + OFFER


def test_a_low_box_shows_its_first_lines():
    text = seen(f'<div style="height:18px;overflow:hidden">{OFFER} {PROSE * 5}</div>')
    assert text.startswith(OFFER) and len(text) < len(PROSE) / 2


def test_what_is_folded_counts_where_there_is_nothing_else():
    assert OFFER in seen(f"<details><summary>Open this to read your message</summary>{OFFER * 5}</details>")


@pytest.mark.parametrize(
    ("subtype", "parts"),
    [
        ("alternative", [HTML_PROSE, HTML]),
        ("alternative", [PLAIN_PROSE, PLAIN]),
        ("alternative", [multipart(HTML_PROSE, subtype="related", boundary="c"), HTML]),
        ("alternative", [entity(PROSE, "text/x-amp-html"), HTML]),
        ("alternative", [PLAIN, entity(PROSE, "text/watch-html")]),
        ("related", [HTML, PLAIN_PROSE, HTML_PROSE]),
        ("mixed", [entity(PROSE, "text/css"), PLAIN]),
        ("mixed", [HTML, entity(PROSE, "text/css; name=a.css"), entity(PROSE, "message/x-odd")]),
    ],
)
def test_parts_that_are_not_displayed(subtype, parts):
    assert words(multipart(*parts, subtype=subtype)) == OFFER


@pytest.mark.parametrize(
    ("subtype", "parts"),
    [
        ("alternative", [HTML, PLAIN_PROSE]),
        ("alternative", [HTML, multipart(PLAIN_PROSE, boundary="c")]),
        ("related", [PLAIN_PROSE, HTML]),
        ('related; start="<a@b>"', [HTML_PROSE, b"Content-ID: <a@b>\n" + HTML]),
        ("mixed", [PLAIN_PROSE, entity(OFFER, "text/x-odd; name=offer.txt")]),
        ("mixed", [entity(" "), entity(OFFER, "text/x-odd")]),
    ],
)
def test_what_some_program_displays_cannot_be_displaced(subtype, parts):
    assert OFFER in words(multipart(*parts, subtype=subtype))


def test_a_page_of_pictures_displaces_its_plain_twin():
    picture = entity('<img src="http://a.example/offer.png">', "text/html")
    assert words(multipart(PLAIN_PROSE, picture, subtype="alternative")) == ""


def test_the_links_of_a_stray_part_are_for_the_lists_alone():
    message = parse(multipart(PLAIN, entity("http://a.example/", "text/css")))
    assert (message.links, message.surplus_links) == ([], ["http://a.example/"])
