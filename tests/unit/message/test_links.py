"""The links that a message is found to have. The samples are model-written."""

from base64 import urlsafe_b64encode
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.message import mime
from spamguard.message.found_links import MAX_LINKS, TOO_MANY_LINKS
from spamguard.message.links import hosts_of
from spamguard.message.markup import markup_of
from spamguard.message.parse import parse
from spamguard.message.record import Message, digest, packed, unpacked
from spamguard.message.redirects import destination, unwrapped
from tests.support.message.samples import entity, words

TARGET = "http://win.bad-shop.example/claim"
ESCAPED = quote(TARGET, safe="")
ENCODED = urlsafe_b64encode(TARGET.encode()).decode().rstrip("=")
SAFE_LINKS = "https://eur01.safelinks.protection.outlook.com/?url={}&data=05&reserved=0"
FLOWED = "text/plain; format=Flowed; DelSp=Yes"


def page(link):
    return entity(f'<a href="{link.replace("&", "&amp;")}">Open</a>', "text/html")


@pytest.mark.parametrize(
    "wrapper",
    [
        SAFE_LINKS.format(ESCAPED),
        SAFE_LINKS.format(quote(SAFE_LINKS.format(ESCAPED), safe="")),
        SAFE_LINKS.format(ESCAPED).replace("?", f"?pad={'x' * 900}&"),
        "https://urldefense.proofpoint.com/v2/url?u=http-3A__win.bad-2Dshop.example_claim&d=Dw&c=x",
        f"https://urldefense.proofpoint.com/v1/url?u={TARGET}&k=x",
        f"https://urldefense.com/v3/__{TARGET}__;!!AbC!dEf$",
        "https://urldefense.com/v3/__http://win.bad*shop.example/**Aaim__;LWNs!!AbC$",
        f"https://linkprotect.cudasvc.com/url?a={ESCAPED}&c=E",
        f"https://secure-web.cisco.com/1abc/{ESCAPED}",
        f"https://eu-west-1.protection.sophos.com?d=bad-shop.example&u={ENCODED}&i=x",
    ],
)
def test_a_gateways_wrapper_gives_way_to_its_target(wrapper):
    assert parse(page(wrapper)).links == [TARGET]
    assert markup_of(mime.split(page(wrapper))[0]).anchors[0].target == TARGET


@pytest.mark.parametrize(
    "wrapper",
    [
        f"https://www.google.com/url?q={ESCAPED}&sa=D",
        f"https://google.co.uk/url?sa=t&url={TARGET}",
        "https://www.google.com/url?q=win.bad-shop.example/claim",
        "https://www.google.com/amp/s/win.bad-shop.example/claim",
        "https://x.cdn.ampproject.org/c/s/win.bad-shop.example/claim",
        "https://win-bad--shop-example.translate.goog/claim",
        f"https://www.bing.com/ck/a?p=1&u=a1{ENCODED}&ntb=1",
        f"https://click.example/L0/{ESCAPED}/1/0100",
        f"https://click.example/RV=2/RU={ESCAPED}/RK=2",
        f"https://click.example/go/{TARGET}",
        f"https://click.example/go?{TARGET}",
        f"https://click.example/#{TARGET}",
        f"https://click.example/go?to={quote(ESCAPED)}",
        "https://click.example/go?to=//win.bad-shop.example/claim",
        "https://click.example/go?to=" + "".join(f"%{byte:02X}" for byte in TARGET.encode()),
    ],
)
def test_any_other_link_counts_beside_its_target(wrapper):
    assert parse(page(wrapper)).links == parse(entity(f"See {wrapper}.")).links == [wrapper, TARGET]


@pytest.mark.parametrize(
    "link",
    [
        "https://spam.example/?url=https://bank.example/",
        "https://safelinks.protection.outlook.com.spam.example/?url=https://bank.example/",
        "https://safelinks.protection.outlook.com@spam.example/?url=https://bank.example/",
        "https://spam.example\\@urldefense.com/v3/__https://bank.example/__;!!",
        "https://urldefense.spam.example/v2/url?u=https-3A__bank.example",
        "https://www.google.com.spam.example/url?q=https://bank.example/",
        SAFE_LINKS.format("https://bank.example/&url=https://spam.example/"),
        SAFE_LINKS.format(quote("https://spam.example/?url=https://bank.example/", safe="")),
    ],
)
def test_looking_like_a_wrapper_hides_no_host(link):
    assert any(host.endswith("spam.example") for host in hosts_of(parse(page(link)).links))
    assert hosts_of([destination(link)]) != {"bank.example"}


@given(
    st.lists(
        st.sampled_from([*"/?&=#%*_;-", "http://", "a.example", "%2F", "aHR0c", "/v3/__", "url", "/amp/"])
    )
)
def test_unwrapping_keeps_any_link_to_an_unknown_host(pieces):
    link = "http://own.example/" + "".join(pieces)
    assert unwrapped([link])[0][0] == link


def test_endless_wrapping_is_a_trait():
    assert TOO_MANY_LINKS in parse(page("http://a.example/" * 900 + TARGET)).traits
    assert TARGET in parse(page("http://a.example/" * 20 + TARGET)).links


@pytest.mark.parametrize(
    "html",
    [
        f'<meta http-equiv="Refresh" content="0; URL={TARGET}">',
        f"""<meta content="3,url = '{TARGET}'" http-equiv=refresh>""",
        f'<meta http-equiv=refresh content="0;{TARGET}">',
        f'<form href="http://good.example" action="{TARGET}">',
        f'<form><button formaction="{TARGET}">',
        "<p>Go to win.bad-shop.example/claim.",
    ],
)
def test_other_ways_to_lead_somewhere(html):
    assert TARGET in parse(entity(html, "text/html")).links


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("win.bad-shop.example/claim", [TARGET]),
        ("请看win.bad-shop.example/claim，或(Bit.ly/a1)", [TARGET, "http://Bit.ly/a1"]),
        ("WWW.SHOP.COM or www.shop.com/a", ["http://www.shop.com/a", "http://WWW.SHOP.COM"]),
        ("and/or, 3.5/5, node.js/npm, index.html/x, ann@shop.com/bob, src/main.rs/x", []),
    ],
)
def test_a_host_without_a_scheme(text, links):
    assert parse(entity(text)).links == links


@pytest.mark.parametrize(
    "text",
    [
        "http://win.bad-sh \nop.example/claim",
        "ht \ntp://win.bad-sh \n  \n op.example/claim\nnext",
        "> http://win.bad-sh \n> op.example/claim \nnext",
    ],
)
def test_flowed_lines_are_joined(text):
    assert parse(entity(text, FLOWED)).links == [TARGET]


def test_only_delsp_joins_words():
    assert words(entity("via \ngra  \nnow\n-- \nAnn", FLOWED)) == "viagra now -- Ann"
    assert words(entity("via \ngra", "text/plain; format=flowed")) == "via gra"


def test_the_digest_goes_by_the_links_as_written():
    wrapper = SAFE_LINKS.format(ESCAPED)
    text = f"Read this  \nat {wrapper} or shop.example/a"
    message = parse(entity(text, FLOWED))
    assert message.links == [TARGET, "http://shop.example/a"]
    as_stored_before = Message(message.headers, "", text, [wrapper], [], [])
    assert digest(message) == digest(unpacked(packed(message))) == digest(as_stored_before)


def test_surplus_links_are_kept_for_the_scan_and_not_stored():
    message = parse(entity(" ".join(f"http://{number}.example" for number in range(MAX_LINKS + 5))))
    assert (len(message.surplus_links), unpacked(packed(message)).surplus_links) == (5, [])
