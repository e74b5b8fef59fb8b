"""However an entry is typed or a message is written, the two meet in one spelling."""

import contextlib
import ipaddress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.checks.lists.entries import covering_client, covering_sender, parse_entry
from spamguard.errors import UserError
from spamguard.message.addresses import senders_of
from spamguard.message.links import hosts_of, locate

PIECES = [
    *r"http:// HTTPS: link: / \ // @ . .. : :80 :81 ? # & % %2e %2F %25 %20 %ff * [ ] ::1 1.2.3.4".split(),
    *"""a Example.com www. ü İ ß 。 例 xn-- < > " ( ) , + = mailto: ＠""".split(),
    *" \t\n\0",
]
TEXT = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


@pytest.mark.parametrize(
    ("spelling", "forms"),
    {
        "ann@example.com": "Ann@Example.COM. <ann@example.com> mailto:ann@example.com",
        "example.com": "@example.com *.example.com *@example.com *@*.example.com .example.com EXAMPLE.com.",
        "xn--strae-oqa.example": "Straße.example straße。example",
        "news-*@xn--fsqu00a.example": "<News-**@例子。example.>",
        "*@shop?.example": "shop?.example @shop?.example",
        "*@*.shop.*": "*.shop.* .shop.*",
        "*casino*": "*CASINO*",
        "*.zip": '.zip @zip "*@zip',
        "192.0.2.1/32": "192.0.2.1 [192.0.2.1] ::ffff:192.0.2.1",
        "192.0.2.0/24": "192.0.2.0/255.255.255.0",
        "2001:db8::/32": "2001:0DB8:0::/32",
        "link:example.com": "http://example.com https://u:p@EXAMPLE.com.:443/ link:*.example.com",
        "link:example.com/a%20b": "example.com/%41%20b/ https://example.com/x/../a%20B#top",
        "link:example.com:8080/a?b=c": "http://example.com:8080/a?b=c",
        "link:example.com/%2f..": "http://example.com/%2F%2E.",
        "link:192.0.2.1": "http://3221225985/ link:192.0.2.1",
    }.items(),
)
def test_forms_that_people_type(spelling, forms):
    assert {parse_entry(form).text for form in [spelling, *forms.split()]} == {spelling}


@pytest.mark.parametrize(
    "typed",
    [
        *"* @ *@* email ann@ a@b@c.example a..example a.example,b.example".split(),
        *"*@*.* ?*@?* *.* a*@b@c.example a*@ a*@b..example a? *@例*.cn".split(),
        *"a*@192.0.2.1 @9- 192.0.2.? link:a*.cn".split(),
        *"192.0.2 192.0.2.* 192.0.2.1/24 192.0.2.0/33 300.1.1.1 http:// file:///etc link:a.example/*".split(),
        *(
            "",
            "a b.example",
            "a" * 3000,
            "a\x1b.example",
            "example.com:25",
            "a/b@example.com",
            "ann@example.com/24",
        ),
    ],
)
def test_what_could_never_match_or_is_ambiguous_is_refused(typed):
    with pytest.raises(UserError):
        parse_entry(typed)


@given(st.sampled_from(["", "a.example/", "link:", "a@", "a*@"]), TEXT)
def test_a_spelling_reads_back_as_itself(start, text):
    entry = None
    with contextlib.suppress(UserError):
        entry = parse_entry(start + text)
    assert entry is None or parse_entry(entry.text) == entry


@given(st.sampled_from(["", "http://", "https://a.example"]), TEXT)
def test_the_quick_way_to_a_host_finds_every_real_one(start, text):
    host, _ = locate(start + text)
    assert hosts_of([start + text]) == {host} or not host


@given(st.ip_addresses(), st.integers(0, 128))
def test_a_network_covers_its_addresses(address, length):
    address = getattr(address, "ipv4_mapped", None) or address
    network = ipaddress.ip_network((address, min(length, address.max_prefixlen)), strict=False)
    entry = parse_entry(str(network))
    assert entry.text in covering_client(str(address), (entry.prefix_length,))


@pytest.mark.parametrize(
    "field",
    [
        "Pat@Else.example",
        '"boss@example.com" <pat@else.example>',
        "boss@example.com <pat@else.example>",
        "pat@else.example (boss@example.com)",
        "pat@else.example (a (b) <boss@example.com>)",
        '"<boss@example.com>" <pat@else.example> (<boss@example.com>)',
        '"pat"@else.example.',
        "Team: pat@else.example;",
    ],
)
def test_the_display_name_is_never_the_sender(field):
    assert senders_of("", field) == {"pat@else.example"}


@pytest.mark.parametrize(
    "field", ["<{}> <{}>", '" <{}> <{}>', "{} {}", "A <{}> B <{}>", "<{} {}>", "<{}><{}>"]
)
def test_two_addresses_without_a_comma_are_both_senders(field):
    both = ("x@bad.example", "a@a.example")
    assert senders_of("", field.format(*both)) == set(both)


@given(TEXT, TEXT)
def test_any_sender_can_be_looked_up(envelope_sender, field):
    assert all(covering_sender(sender)[0] == sender for sender in senders_of(envelope_sender, field))
