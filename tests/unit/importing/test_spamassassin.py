"""What SpamAssassin's lines become. The files are model-written."""

import os

import pytest

from spamguard.site import load_settings
from tests.support.cli.commands import refusal, run
from tests.support.importing import entries, findings, hits, imported, left_out, mail, write


@pytest.fixture
def take(tmp_path):
    return lambda text: imported("spamassassin", write(tmp_path, {"local.cf": text}) / "local.cf")


KEPT = """\
# Gr\xfc\xdfe vom Postmaster
required_score 6.5
rewrite_header Subject [SPAM _SCORE_]
WhiteList_From\tAnn@Partner.example  *@friends.example   # two of them
welcomelist_auth billing@bank.example
blacklist-from *@spam.example *.bulk.example news-*@shop.example *@*.zip
\tbody   LOCAL_ORDER\t/order \\#\\d+/i
SCORE LOCAL_ORDER 0.5 1 1.5 2.5
describe LOCAL_ORDER Bestellung f\xfcr uns
bayes_sql_password hunter2
"""


@pytest.mark.parametrize(
    "content",
    [
        KEPT.encode("latin_1"),
        KEPT.replace("\n", "\r\n").encode("utf-8-sig"),
        KEPT.replace("\n", "\r").encode().rstrip(),
    ],
    ids=["Latin-1", "Windows", "bare CR"],
)
def test_a_file_as_people_keep_it(take, home, content):
    report = take(content)
    assert entries("allow") == {"ann@partner.example", "?*@friends.example", "billing@bank.example"}
    assert entries("block") == {"?*@spam.example", "?*@*.bulk.example", "news-*@shop.example", "*.zip"}
    assert hits(mail("Your ORDER\n#12")) == {"LOCAL_ORDER": 2.5}
    settings = load_settings(home, None)
    assert (settings.marks.subject_tag, settings.policy.tag_at) == ("[SPAM]", 5)
    assert "local.cf:2: required_score 6.5" in report
    assert list(left_out(report)) == ["local.cf:10"]
    assert "hunter2" not in report


@pytest.mark.parametrize(
    ("pattern", "covered", "spared"),
    [
        ("*@spam.example", "a@spam.example", "a@sub.spam.example"),
        ("*@*.spam.example", "a@sub.spam.example", "a@spam.example"),
        ("*.doe@spam.example", "john.doe@spam.example", "doe@spam.example"),
        ("news.*", "news.de@spam.example", "a@news.example"),
        ("*casino*", "a@bigcasino.example", "a@case.example"),
    ],
)
def test_a_block_covers_no_more_than_it_did(take, pattern, covered, spared):
    take(f"blocklist_from {pattern}")
    assert "BLOCKED_SENDER" in findings(mail(From=covered))
    assert "BLOCKED_SENDER" not in findings(mail(From=spared))


def test_list_lines_that_cannot_be_said_are_left_out(take):
    report = take(
        "blacklist_from *@*\n"
        "blacklist_from spam.example\n"
        "whitelist_from_rcvd *@mail.example [192.0.2.1]\n"
        "whitelist_from_dkim *@shop.example mailer.example\n"
        "def_whitelist_auth *@large.example\n"
        "blacklist_from gone@spam.example\n"
        "unblocklist_from GONE@spam.example\n"
        "blacklist_from both@partner.example\n"
        "whitelist_from both@partner.example\n"
        "whitelist_from_rcvd *@partner.example mx.partner.example\n"
        "whitelist_from_dkim *@bank.example\n"
        "blacklist_uri_host bad.example\n"
    )
    assert list(left_out(report)) == [f"local.cf:{number}" for number in (1, 2, 3, 4, 5, 6, 8)]
    assert entries("block") == {"link:bad.example"}
    assert entries("allow") == {"both@partner.example", "?*@partner.example", "?*@bank.example"}


def test_a_block_list_that_gave_few_points_is_not_made_final(take):
    assert "2 points" in take("blacklist_from a@spam.example\nscore USER_IN_BLACKLIST 2")
    assert entries("block") == set()


def test_lists_of_recipients_and_subjects_become_rules(take):
    take("all_spam_to abuse@example.com\nwhitelist_to sales*@example.com\nblacklist_subject cheap * now")
    assert "RULE_ACCEPT" in findings(mail(), to="abuse@example.com")
    assert "RULE_ACCEPT" not in findings(mail(To="abuse@example.com"))
    assert "RULE_ACCEPT" in findings(mail(To="abuse@example.com"), to="vmail")
    assert list(hits(mail(), to="sales2@example.com").values()) == [-6]
    assert list(hits(mail(Subject="Get CHEAP pills now")).values()) == [10]


@pytest.mark.parametrize(
    ("rule", "matching", "other"),
    [
        (r"header R Subject =~ /^Win\b/", mail(Subject="Win now"), mail(Subject="win now")),
        (r"header R X-Mailer=~m{bulk/\d}i", mail(X_Mailer="Bulk/2"), mail("bulk/2")),
        (r"header R X-Mailer !~ /Mutt/", mail(), mail(X_Mailer="Mutt")),
        (r"header R X-Mailer !~ /^$/", mail(X_Mailer="Mutt"), mail()),
        (r"header R X-Mailer !~ /Mutt/ [if-unset: Mutt]", mail(X_Mailer="Elm"), mail()),
        (r"header R exists:X-Bulk", mail(X_Bulk=""), mail()),
        (r"header R From:addr =~ /\.top$/i", mail(From="A <a@b.top>"), mail(From="b.top <a@b.example>")),
        (r"header R From:name =~ /^Bank$/", mail(From='"Bank" <a@b.example>'), mail(From="Bank@b.example")),
        (r"header R ToCc =~ /sales\@/", mail(Cc="sales@example.com"), mail(From="sales@example.com")),
        (r"header R exists:MessageID", mail(MessageID="<a@b>"), mail(Message_ID="<a@b>")),
        (r"header R MESSAGEID =~ /^<a@/", mail(Message_ID="<a@b>"), mail(MessageID="<a@b>")),
        (r"header R ALL =~ /^X-Bulk: y/m", mail(X_Bulk="y"), mail("X-Bulk: y")),
        (r"body R /free\s+money/", mail("free\nmoney"), mail("free\n\nmoney")),
        (r"body R /^money/", mail(Subject="money"), mail("free\nmoney")),
        ("body R /money/\ntflags R nosubject", mail("money"), mail(Subject="money")),
        (r"body R /free \s money \# why/x", mail("free money"), mail("freemoney")),
        ("body R /代开发票/", mail("可代开发票"), mail("发票")),
        (r"body R /\xe5\x8f\x91\xe7\xa5\xa8/", mail("发票"), mail("发")),
        (r"uri R m,/wp-admin/,", mail("http://a.example/wp-admin/x"), mail("/wp-admin/")),
        ("meta R !__U\nuri __U /unsubscribe/", mail(), mail("Write to unsubscribe@list.example")),
        (r"rawbody R /<blink>/", mail("<blink>"), mail("blink")),
    ],
)
def test_a_rule_matches_what_it_did(take, rule, matching, other):
    assert not left_out(take(rule))
    assert (hits(matching), hits(other)) == ({"R": 1}, {})


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        (r"body R /free(?! trial)/", "look-ahead"),
        (r"body R /(.)\1{9}/", "back-references"),
        (r"body R /[\x80-\xff]{5}/", "bytes"),
        (b"body R /f\xfcr/", "UTF-8"),
        (r"body R /unclosed", "written"),
        (r"body R /a/b/", "backslash"),
        (r"body R /item #1/", "written"),
        (r"body R eval:check_stock_info(3)", "function"),
        (r"full R /a/", "no full rules"),
        (r"header R X-Spam-Relays-External !~ /ip=/", "only SpamAssassin"),
        (r"header R Received =~ /^from unknown/", "first or the last"),
        (r"header R From:addr !~ /[A-Z]/", "letter case"),
        (r"header R From:host =~ /a/", "nothing like"),
        ("body R /<A>/\nreplace_rules R", "tags"),
        ("body R /a/\nscore R 0", "score is 0"),
        ("meta R __A && !__B\nbody __A /a/\nbody __B /b(?=c)/", "needs __B"),
        ("meta R __A && !BAYES_00\nbody __A /a/", "needs BAYES_00"),
        ("meta R __A > 2\nbody __A /a/\ntflags __A multiple", "counts"),
        ("meta R __A + __S > 1\nbody __A /a/\nmeta __S __A + __A", "counts"),
        ("meta R 2 * __A > 1\nbody __A /a/", "understood"),
        ("meta R S\nmeta S R", "needs S"),
        ("meta R " + "(" * 290 + "A" + ")" * 290, "understood"),
    ],
)
def test_a_rule_that_cannot_be_said_is_left_out_whole(take, home, rule, reason):
    reasons = left_out(take(rule))
    assert reason in reasons["local.cf:1"]
    assert len(reasons) == len(rule.splitlines())
    assert not home.settings.exists()


@pytest.mark.parametrize(
    ("expression", "holds"),
    [
        ("__A && !(__B || __C)", lambda a, b, c: a and not (b or c)),
        ("(__A || __B) && (__B || __C)", lambda a, b, c: (a or b) and (b or c)),
        ("__A || __B && !__C", lambda a, b, c: a or (b and not c)),
        ("!(!__A || !(__B && __C))", lambda a, b, c: a and b and c),
        ("(__A + __B + __C) >= 2", lambda a, b, c: a + b + c >= 2),
        ("__A + !__B + __C == 1", lambda a, b, c: a + (not b) + c == 1),
        ("__A && (__A + __B + __C < 3)", lambda a, b, c: a and a + b + c < 3),
    ],
)
def test_a_meta_has_the_same_truth_table(take, expression, holds):
    take(f"meta R {expression}\nbody __A /aaa/\nbody __B /bbb/\nbody __C /ccc/")
    for number in range(8):
        a, b, c = (number >> bit & 1 for bit in range(3))
        assert bool(hits(mail(f"x {'aaa' * a} {'bbb' * b} {'ccc' * c}"))) == bool(holds(a, b, c))


@pytest.mark.parametrize("expression", ["!__B", "!__M", "__B + __C < 1"])
def test_a_word_that_must_be_absent_is_sought_in_the_other_alternative_too(take, expression):
    take(f"meta R {expression}\nmeta __M __B || __C\nbody __B /opt out/\nbody __C /ccc/")
    raw = (
        "From: bob@sender.example\nContent-Type: multipart/alternative; boundary=b\n\n"
        "--b\n\nHello, {}\n--b\nContent-Type: text/html\n\n<p>Hello, here is our news.</p>\n--b--\n"
    )
    assert hits(raw.format("friend").encode()) == {"R": 1}
    assert hits(raw.format("opt\nout").encode()) == {}


def test_scores(take):
    report = take(
        "score LATER 9\nbody LATER /never/\nbody LATER /Hello/\nscore LATER 2\nscore LATER (0.5)\n"
        "body NICE /Hello/\ntflags NICE nice\nbody T_NEW /Hello/\n"
        "body HUGE /Bye/\nscore HUGE 100\nbody TYPO /Hello/\nscore TYPO 2,5\nscore BAYES_99 4"
    )
    assert hits(mail()) == {"LATER": 2.5, "NICE": -1, "T_NEW": 0.01, "TYPO": 1}
    assert hits(mail("Bye")) == {"HUGE": 10}
    assert "100 points became 10" in report
    assert list(left_out(report)) == ["local.cf:2", "local.cf:12", "local.cf:13"]


def test_networks(take, home):
    report = take(
        "trusted_networks 203.0.113.9\nclear_trusted_networks\n"
        "trusted_networks 192.168. !10.0.1.128/25 10.0.1/24 [2001:db8::]/32\n"
        "internal_networks 192.0.2.7 198.51.100.0-198.51.100.3\ntrusted_networks 0/0 mx.example.com 10.1"
    )
    assert load_settings(home, None).relay.trusted_networks[2:] == (
        *("192.168.0.0/16", "10.0.1.0/25", "2001:db8::/32", "192.0.2.7/32", "198.51.100.0/30"),
    )
    assert list(left_out(report)) == ["local.cf:1", "local.cf:5"]


def test_conditions_and_includes(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    files = {
        "local.cf": "ifplugin Mail::SpamAssassin::Plugin::Shortcircuit\nblacklist_from no1@a.example\n"
        "else\nif (version >= 3.004000) && plugin(Mail::SpamAssassin::Plugin::SPF)\ninclude more/list\n"
        "endif\nendif\nif version % 2\nblacklist_from no2@a.example\nelse\nblacklist_from no3@a.example\n"
        "endif\ninclude missing.cf\ninclude pipe\ninclude more/user_prefs\n"
        f"include loop\ninclude {'x' * 300}",
        "more/list": "blacklist_from yes@a.example\ninclude ../local.cf",
        "more/user_prefs": "blacklist_from no4@a.example",
    }
    report = imported("spamassassin", write(tmp_path, files) / "local.cf")
    assert entries("block") == {"yes@a.example"}
    assert set(left_out(report)) == {
        "list:2",
        *(f"local.cf:{number}" for number in (2, 9, 11, *range(13, 18))),
    }


@pytest.mark.parametrize(
    ("path", "options", "user"),
    [
        ("home/ann/.spamassassin/user_prefs", [], "ann"),
        ("home/ann/.spamassassin/user_prefs", ["--domain", "example.com"], "ann@example.com"),
        ("home/ann/.spamassassin/mine.cf", [], "ann"),
        ("vmail/example.com/ann/.spamassassin/user_prefs", [], "ann@example.com"),
        ("prefs/Ann@example.com/user_prefs", [], "ann@example.com"),
        ("copies/saved.cf", ["--user", "ann@example.com"], "ann@example.com"),
        ("copies/ann@example.com.cf", [], None),
        ("copies/user_prefs", [], None),
        ("copies/user_prefs.old", [], None),
    ],
)
def test_a_users_file_is_never_the_sites(tmp_path, home, path, options, user):
    text = "blacklist_from a@spam.example\ntrusted_networks 10.\nrewrite_header Subject X\nrequired_hits 3"
    report = imported("spamassassin", write(tmp_path, {path: text}) / path, *options)
    assert entries("block") == ({f"a@spam.example user={user}"} if user else set())
    assert user or "--user" in report
    assert not home.settings.exists()


def test_users_score_and_name_the_sites_rules(tmp_path):
    files = {
        "local.cf": "body SITE /Hello/\nscore SITE 3\nbody __PART /Hello/",
        "example.com/ann/user_prefs": "score SITE 0\nmeta OWN __PART\nscore OWN 2",
        "example.com/bob/user_prefs": "body SITE /x/",
    }
    assert list(left_out(imported("spamassassin", write(tmp_path, files)))) == ["user_prefs:1"]
    assert hits(mail()) == {"SITE": 3, "ann@example.com/SITE": -3, "ann@example.com/OWN": 2}
    assert hits(mail(), to="bob@example.com") == {"SITE": 3}
    assert "several users" in refusal("import", "spamassassin", tmp_path, "--user", "ann")


def test_with_user_the_sites_file_beside_hers_stays_the_sites(tmp_path):
    write(tmp_path, {"local.cf": "blacklist_from a@a.example", "user_prefs": "blacklist_from b@a.example"})
    run("import", "spamassassin", tmp_path, "--user", "ann@example.com")
    assert entries("block") == {"a@a.example", "b@a.example user=ann@example.com"}


def test_a_folder_without_such_files_is_refused(tmp_path):
    assert "no .cf file" in refusal("import", "spamassassin", tmp_path)
