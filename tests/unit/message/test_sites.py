import pytest
from hypothesis import given
from hypothesis import strategies as st
from publicsuffixlist import PublicSuffixList

from spamguard.message.sites import is_widely_used, site_of, suffix_rules


@pytest.mark.parametrize(
    ("host", "site"),
    [
        ("www.example.com", "example.com"),
        ("www.example.co.uk", "example.co.uk"),
        ("mail.example.com.cn", "example.com.cn"),
        ("a.evil.my.id", "evil.my.id"),
        ("x.me.uk", "x.me.uk"),
        ("www.x.pages.dev", "x.pages.dev"),
        ("tenant.firebaseapp.com", "tenant.firebaseapp.com"),
        ("www.例子.公司.cn", "例子.公司.cn"),
        ("www.xn--fsqu00a.xn--55qx5d.cn", "xn--fsqu00a.xn--55qx5d.cn"),
        ("www.shop.example", "shop.example"),
        ("a..www.example.com", "example.com"),
        (".example.com", "example.com"),
    ],
)
def test_a_host_belongs_to_the_domain_below_its_public_suffix(host, site):
    assert site_of(host) == site


@pytest.mark.parametrize("host", ["192.0.2.1", "[2001:db8::1]", "co.uk", "pages.dev", "localhost", "", ".."])
def test_what_nobody_registered_is_its_own_site(host):
    assert site_of(host) == host


@given(st.lists(st.sampled_from(["", "a", "co", "uk", "pages", "dev", "1", "中"]), max_size=8).map(".".join))
def test_a_site_is_part_of_its_host_and_is_its_own_site(host):
    assert site_of(host) in host
    assert site_of(site_of(host)) == site_of(host)


@pytest.mark.parametrize(
    "host", ["fonts.googleapis.com", "s3.amazonaws.com", "www.amazon.co.jp", "www.gov.uk"]
)
def test_shared_and_famous_hosts_are_widely_used(host):
    assert is_widely_used(site_of(host))


def test_a_name_that_only_ends_like_a_shared_site_is_not_widely_used():
    assert not is_widely_used("spambox.com")


def test_every_rule_of_the_list_is_read_as_its_library_reads_it():
    library = PublicSuffixList()
    for rule in suffix_rules():
        name = rule.lstrip("!*.")
        for suffix in {name, name.encode("idna").decode()}:
            for host in (suffix, f"a.{suffix}", f"B.a.{suffix}.", f"c.b.a.{suffix}"):
                assert site_of(host) == (library.privatesuffix(host) or host)
