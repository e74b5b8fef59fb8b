"""What Rspamd's local.d becomes. The files are model-written."""

from base64 import b64encode

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from hypothesis import given
from hypothesis import strategies as st

from spamguard.errors import UserError
from spamguard.importing.plan import Line
from spamguard.importing.rspamd import ucl
from spamguard.pipeline import local_copies
from spamguard.site import load_settings
from tests.support.cli.commands import query, run
from tests.support.importing import entries, findings, hits, imported, left_out, mail, write


@pytest.fixture
def take(tmp_path):
    return lambda files: imported("rspamd", write(tmp_path, files))


def one_map(settings, content):
    return {
        "local.d/multimap.conf": f'M {{\n{settings};\nmap = "$LOCAL_CONFDIR/local.d/m.map";\n}}',
        "local.d/m.map": content,
    }


def plain(node):
    if isinstance(node.value, dict):
        return {key: plain(child) for key, child in node.value.items()}
    return list(map(plain, node.value)) if isinstance(node.value, list) else node.value


def parsed(text):
    return plain(ucl.parse(text, Line(None, 0, None), lambda line, *_: ucl.Node(line, {})))


@pytest.mark.parametrize(
    ("text", "tree"),
    [
        ("a = 1; b: \"x;#\", c 'y\\'' # d = 2\n", {"a": "1", "b": "x;#", "c": "y'"}),
        ("/* a /* nested */ one */ a\n{\n b = ${DBDIR}/x\n}", {"a": {"b": "${DBDIR}/x"}}),
        ('symbol "A" { w = 1 }\nsymbol B { w = 2; };', {"symbol": {"A": {"w": "1"}, "B": {"w": "2"}}}),
        ('a = [10.0.0.0/8, fd00::/8, {b = "c"},\n]', {"a": ["10.0.0.0/8", "fd00::/8", {"b": "c"}]}),
        ('{"a": {"b": true}}', {"a": {"b": "true"}}),
        ("a = x\na = y\nb = <<EOD\n} {\nEOD;", {"a": ["x", "y"], "b": "} {"}),
    ],
)
def test_ucl(text, tree):
    assert parsed(text) == tree


@given(st.lists(st.sampled_from([*"{}[]=;,\"'#\\\n a", "/*", "*/", ".include", "<<E\n", "\nE"])).map("".join))
def test_any_text_is_read_or_refused(text):
    try:
        assert isinstance(parsed(text), dict)
    except UserError as error:
        assert "line" in str(error)


def test_a_local_d_as_people_keep_it(take, home):
    report = take(
        {
            "rspamd.conf": "not read {",
            "local.d/multimap.conf": b"# Gr\xfc\xdfe\r\n"
            b'IP_OK {\r\n\ttype = "ip";\r\n\tprefilter = true;\r\n\taction = "accept";\r\n'
            b'\tmap = "/${LOCAL_CONFDIR}/local.d/ip.map";\r\n}\r\n'
            b'bad { type = from; filter = "email:domain"; symbol = BAD;\r\n'
            b'  map = ["file:///etc/rspamd/local.d/bad.inc", "https://maps.example/bad"] }\r\n'
            b'OLD { type = "from"; map = ["old@spam.example"]; score = 20 }\r\n'
            b'.include(try=true; priority=1) "$LOCAL_CONFDIR/local.d/more/*.conf"\r\n',
            "local.d/more/a.conf": 'URL { type = url; filter = tld; map = ["bad.example"]; action = reject }',
            "local.d/ip.map": "192.0.2.0/24 # The office\n[2001:db8::1]\nnonsense\n".encode("utf-8-sig"),
            "local.d/bad.inc": "Spam.Example\r\n\r\n@other.example\r\nmild.example 0.1",
            "local.d/groups.conf": 'symbols { "BAD" { weight = 15.0; }\nR_SPF_FAIL { weight = 3 } }',
            "local.d/options.inc": 'local_addrs = "10.1.0.0/16, 10.2.0.1";\ndns { timeout = 1s }',
            "local.d/actions.conf": 'reject = 20;\nrewrite_subject = 7;\nsubject = "[SPAM] %s"',
            "local.d/worker-controller.inc": 'password = "hunter2";',
            "local.d/broken.conf": "a {",
            "override.d/multimap.conf": 'OLD { type = "from"; map = ["new@spam.example"]; score = 20 }',
        }
    )
    assert entries("allow") == {"192.0.2.0/24", "2001:db8::1/128"}
    assert entries("block") == {"?*@spam.example", "new@spam.example", "link:bad.example"}
    settings = load_settings(home, None)
    assert settings.relay.trusted_networks[2:] == ("10.1.0.0/16", "10.2.0.1/32")
    assert (settings.marks.subject_tag, settings.policy.reject_at) == ("[SPAM]", "never")
    assert "actions.conf:1: reject 20" in report
    assert "hunter2" not in report
    assert set(left_out(report)) == {
        *("multimap.conf:9", "multimap.conf:10", "ip.map:3", "bad.inc:3", "bad.inc:4", "groups.conf:2"),
        *("options.inc:2", "worker-controller.inc:1", "broken.conf"),
    }


@pytest.mark.parametrize(
    ("settings", "content", "matching", "other"),
    [
        ("type = from", "a.example", mail(From="x@A.example"), mail(From="x@b.a.example")),
        ("type = from; filter = email:domain:tld", "a.example", mail(From="x@b.a.example"), mail()),
        ("type = from; regexp = true", r"/^news\d@/", mail(From="news1@a.example"), mail()),
        (
            "type = from; filter = email:domain; regexp = true",
            r"/^(.+\.)?spam\.example$/i",
            mail(From="x@a.spam.example"),
            mail(From="x@nospam.example"),
        ),
        (
            "type = from; filter = email:domain; regexp = true",
            "/casino/",
            mail(From="x@bigcasino.example"),
            mail(From="casino@a.example"),
        ),
        ("type = from; glob = true", "*.top", mail(From="x@a.top"), mail(From="x@a.top.example")),
        ("type = header; header = Subject; regexp = true", "/a b/i # Why", mail(Subject="A B"), mail("a b")),
        ("type = header; header = Subject; regexp = true", "v[i1]a", mail(Subject="v1a"), mail("v1a")),
        ("type = header; header = X-Mailer", '"Bulk 2"', mail(X_Mailer="bulk 2"), mail(X_Mailer="Bulk 20")),
        ("type = content; filter = oneline; regexp = true", "/发票/u", mail("开发票"), mail()),
        ("type = url", "a.example", mail("http://a.example/x"), mail("http://b.a.example/a.example")),
    ],
)
def test_a_map_with_a_few_points_becomes_a_rule(take, settings, content, matching, other):
    assert not left_out(take(one_map(f"{settings}; score = 3", content)))
    assert (hits(matching), hits(other)) == ({"M": 3}, {})


def test_the_envelope_counts_where_it_is_known(take):
    take(one_map("type = from; score = -4", "a.example"))
    assert hits(mail(), sender="x@a.example") == {"M": -4}
    assert hits(mail(From="x@a.example"), sender="x@b.example") == {}


@pytest.mark.parametrize("side", ["type = header; header = From", "type = from; extract_from = smtp"])
def test_a_block_of_one_of_the_two_senders_spares_the_other(take, side):
    take(one_map(f"{side}; filter = email:domain; action = reject", "a.example"))
    by_author = findings(mail(From="x@a.example"), sender="x@b.example")
    by_envelope = findings(mail(From="x@b.example"), sender="x@a.example")
    meant, other = (by_author, by_envelope) if "header" in side else (by_envelope, by_author)
    assert "RULE_REJECT" in meant and not any(one.action for one in other.values())


def test_a_long_map_fits_one_rule(take):
    take(one_map("type = rcpt; action = accept", "\n".join(f"u{n}@example.com" for n in range(1500))))
    assert "RULE_ACCEPT" in findings(mail(), to="u1499@example.com")
    assert "RULE_ACCEPT" not in findings(mail(), to="u1500@example.com")


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ('type = from; score = 20; require_symbols = "!R_DKIM_ALLOW"', "require_symbols"),
        ("type = from; score = 20; enabled = false", "turned off"),
        ("type = from", "no score"),
        ('type = from; action = "soft reject"', "no action like"),
        ("type = country; score = 20", "type country"),
        ("type = url; filter = is_phished; score = 20", "filter is_phished"),
    ],
)
def test_a_map_that_cannot_be_said_is_left_out(take, home, settings, reason):
    assert reason in left_out(take(one_map(settings, "a.example")))["multimap.conf:1"]
    assert (entries("block"), home.settings.exists()) == (set(), False)


def pem():
    return rsa.generate_private_key(65537, 1024).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )


def test_dkim_keys(tmp_path, home):
    run("dkim", "create", "taken.example", "--selector", "dkim")
    run("dkim", "create", "signed.example", "--selector", "ours")
    before = query(home, "SELECT * FROM dkim_keys")
    found = ("found.example.dkim", "mapped.example.2024", "taken.example.dkim", "signed.example.dkim")
    files = {
        "etc/rspamd/local.d/dkim_signing.conf": 'selector_map = "/etc/rspamd/selectors.map";\n'
        'domain { own.example { selectors [ {path: "$DBDIR/r.key", selector: "R"},\n'
        '{path: "$DBDIR/e.key", selector: "e"} ] }\nlost.example { selector = "x"; } }',
        "etc/rspamd/selectors.map": "mapped.example 2024\n",
        "var/lib/rspamd/r.key": pem(),
        "var/lib/rspamd/e.key": b64encode(bytes(range(32))),
        **{f"var/lib/rspamd/dkim/{name}.key": pem() for name in (*found, "mapped.example.dkim")},
    }
    report = imported("rspamd", folder := write(tmp_path, files) / "etc/rspamd/local.d")
    assert {tuple(line.split()[:4]) for line in run("dkim", "list").splitlines()[1:]} == {
        ("found.example", "dkim", "rsa", "signing"),
        ("mapped.example", "2024", "rsa", "signing"),
        ("own.example", "r", "rsa", "signing"),
        ("own.example", "e", "ed25519", "signing"),
        ("signed.example", "ours", "rsa", "signing"),
        ("signed.example", "dkim", "rsa", "waiting"),
        ("taken.example", "dkim", "rsa", "signing"),
    }
    assert set(before) <= set(query(home, "SELECT * FROM dkim_keys"))
    assert len(local_copies.load(home)[2].of("own.example")) == 2
    assert "cannot read" in left_out(report)["dkim_signing.conf:4"]
    assert "another key by that name" in report
    assert "0 new, 0 changed, 5 unchanged" in imported("rspamd", folder)
