"""Every text has its Chinese, and a browser gets the language it asks for."""

import ast
import tomllib
from pathlib import Path
from string import Formatter

import pytest
from jinja2 import nodes

import spamguard.console
import spamguard.status
from spamguard.console.language import CATALOGUES, preferred
from spamguard.console.request import templates
from tests.support.console.site import html, text

KEY_PLACE = {"_": 0, "say": 0, "phrase": 0, "_n": 1, "say_count": 1}  # Which argument is the key.
KEY_PLACE_IN_STATUS = dict.fromkeys(["fact", "doubt", "problem", "topic", "_probe"], 0)
ENTRIES = [
    entry for path in CATALOGUES.glob("*.toml") for entry in tomllib.loads(path.read_text("utf-8")).items()
]


def texts_in_templates():
    for name in templates.list_templates(["html", "svg"]):
        for call in templates.parse(templates.loader.get_source(templates, name)[0]).find_all(nodes.Call):
            place = KEY_PLACE.get(getattr(call.node, "name", None) or getattr(call.node, "attr", None))
            if place is not None and isinstance(key := call.args[place], nodes.Const):
                yield key.value


def texts_in_code(package, key_place):
    for path in Path(package.__file__).parent.rglob("*.py"):
        for call in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(call, ast.Call) and call.args:
                place = key_place.get(getattr(call.func, "id", None) or getattr(call.func, "attr", None))
                if place is not None and isinstance(key := call.args[place], ast.Constant):
                    yield key.value


def places(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


def test_every_text_has_its_chinese_and_no_entry_is_left_over():
    in_code = (
        *texts_in_code(spamguard.console, KEY_PLACE),
        *texts_in_code(spamguard.status, KEY_PLACE_IN_STATUS),
    )
    used, translated = {*texts_in_templates(), *in_code}, dict(ENTRIES).keys()
    assert (sorted(used - translated), sorted(translated - used)) == ([], [])


def test_the_catalogues_agree_and_keep_the_places():
    merged = dict(ENTRIES)
    assert [
        (english, chinese, merged[english]) for english, chinese in ENTRIES if merged[english] != chinese
    ] == []
    assert [english for english, chinese in ENTRIES if places(english) != places(chinese)] == []


@pytest.mark.parametrize(
    ("header", "code"),
    [
        ("", "en"),
        ("zh-CN,zh;q=0.9,en;q=0.8", "zh"),
        ("en-GB, zh", "en"),
        ("fr, en;q=0.5, ZH-Hant-TW; q=0.7", "zh"),
        ("zh;q=0", "en"),
        ("zha, ;;q=x", "en"),
    ],
)
def test_the_browser_chooses_at_first(header, code):
    assert preferred(header) == code


def test_the_button_overrules_the_browser(console):
    client = console.client(headers={"Accept-Language": "zh-CN"})
    assert html(client.get("/")).root.attrs["lang"] == "zh-Hans"
    assert text(client.submit("/language", language="en", back="/login"), "h1") == "Log in"
