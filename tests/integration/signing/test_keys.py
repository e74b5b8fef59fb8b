"""`spamguard dkim`, against a real DNS server."""

import re

import pytest

from tests.programs import spamguard, unbound
from tests.support.authentication.keys import as_zone, created, records_in
from tests.support.authentication.signing import key_pair
from tests.support.cli.commands import refusal, run
from tests.support.identity.site import ONLINE


@pytest.fixture
def with_dns(home):
    """Runs a command while DNS has these records."""
    store = home.settings.read_text() if home.settings.exists() else ""

    def with_dns(records, *arguments):
        with unbound.serve(as_zone(records)) as dns:
            home.settings.write_text(store + dns.settings)
            return spamguard.run("dkim", *arguments, command=ONLINE, check=False)

    return with_dns


def states():
    return {line.split()[1]: line.split()[3] for line in run("dkim", "list").splitlines()[1:]}


@pytest.mark.both_engines
def test_a_new_key_signs_only_once_dns_has_it(with_dns):
    old, new = created("Example.COM", "--selector", "old"), created("example.com", "--selector", "new")
    assert "there is no record" in with_dns(old, "rotate", "example.com").stderr
    assert states() == {"old": "signing", "new": "waiting"}
    assert with_dns(old | new, "rotate", "example.com").returncode == 0
    assert states() == {"old": "retired", "new": "signing"}
    assert "would sign again" in refusal("dkim", "remove", "example.com", "new")
    run("dkim", "remove", "example.com", "old")
    assert records_in(run("dkim", "list", "--records")) == new


def test_check_says_what_is_wrong_with_each_record(with_dns):
    good, absent, cut, other, testing, twice = (created(f"{name}.example").popitem() for name in "abcdef")
    published = {
        good[0]: good[1],
        cut[0]: cut[1][:255],
        other[0]: good[1],
        testing[0]: f"{testing[1]}; t=y",
        twice[0]: [twice[1], good[1]],
    }
    assert absent[0] not in published
    checked = with_dns(published, "check")
    found = re.findall("published|no record|cut short|another key|t=y|several", checked.stdout)
    assert (checked.returncode, found) == (
        1,
        ["published", "no record", "cut short", "another key", "t=y", "several"],
    )
    assert with_dns(published, "check", "a.example").returncode == 0


@pytest.mark.both_engines
def test_a_restore_brings_keys_back_and_undoes_no_rotation(tmp_path):
    old = created("example.com", "--selector", "old")
    run("backup", tmp_path / "backup")
    new = created("example.com", "--selector", "new")
    run("dkim", "rotate", "example.com", "--force")
    run("dkim", "remove", "example.com", "old")
    run("restore", tmp_path / "backup")
    assert states() == {"old": "retired", "new": "signing"}
    assert records_in(run("dkim", "list", "--records")) == old | new


@pytest.mark.parametrize("kind", ["rsa", "ed25519"])
def test_another_signers_key_is_taken_over(tmp_path, kind):
    private, record = key_pair(kind, 2048)
    (tmp_path / "key").write_bytes(private)
    (printed,) = created("example.com", "--selector", "mail", "--key", tmp_path / "key").values()
    assert printed.partition("p=")[2] == record.partition("p=")[2]


def test_bad_input_changes_nothing(tmp_path):
    (tmp_path / "junk").write_text("no key")
    (tmp_path / "short").write_bytes(key_pair("rsa", 512)[0])
    before = created("example.com", "--selector", "mail")
    for arguments, words in [
        (["create", "ann@example.com"], "not a domain"),
        (["create", "example.com", "--selector", "a; d=b"], "cannot be a selector"),
        (["create", "example.com", "--selector", "MAIL"], "already has"),
        (["create", "example.com", "--selector", "a", "--key", tmp_path / "junk"], "no private key"),
        (["create", "example.com", "--selector", "a", "--key", tmp_path / "short"], "1024 to 4096"),
        (["rotate", "example.com"], "No new key"),
        (["remove", "example.com", "mail", "other"], "has no key"),
        (["list", "other.example"], "no key yet"),
        (["check"], "SPAMGUARD_OFFLINE"),
    ]:
        assert words in refusal("dkim", *arguments)
    assert records_in(run("dkim", "list", "--records")) == before
