"""Rules and windows in the settings file: what is refused, and what `config show` makes of the rest."""

import re
import tomllib

import pytest

from spamguard.checks.rules.settings import doubts
from spamguard.errors import UserError
from spamguard.site import load_settings, settings_of
from tests.programs import CHECKOUT, spamguard

RULE = "[rule.a]\npoints = 1\n"
WORDS = RULE + 'any = ["x"]\n'
REGEX = RULE + "regex = true\n"
WINDOW = '[window.w]\nzone = "UTC"\n'
OPEN = WINDOW + 'days = ["mon"]\n'


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (RULE, '[rule."a"]: would match nearly all mail'),
        (RULE + 'none = ["x"]', "would match nearly all mail"),
        (RULE + 'all = ["x"]\nany = []', "`any` has an empty list"),
        (RULE + "all.from = []", "`all` has an empty list"),
        (RULE + 'any = ["x", " "]', "has no letter or digit"),
        (RULE + 'any = ["invest*"]', "looks like a pattern"),
        (RULE + f'any = ["{"x" * 101}"]', "longer than 100"),
        pytest.param(RULE + f"any = {['x'] * 1001}", "more than 1000", id="many"),
        (RULE + 'any = "x"', "any: Expected a list or a table"),
        (RULE + 'all = ["Free  money"]\nnone = ["free"]', "can never match"),
        (RULE + 'any = ["代开发票"]\nnone = ["发票"]', "can never match"),
        (RULE + 'any.form = ["x"]', "'form' is not a field; choose from subject"),
        (RULE + 'anny.from = ["x"]', "did you mean `any`?"),
        (WORDS + "fields = []", "fields is empty"),
        (WORDS + 'feilds = ["to"]', "did you mean `fields`?"),
        (WORDS + 'action = "tag"', "either points or an action"),
        ('[rule.a]\nany = ["x"]', "either points or an action"),
        ('[rule.a]\nany = ["x"]\naction = "drop"', 'Expected "accept" or'),
        ('[rule.a]\nany = ["x"]\npoints = 11', "points: Expected a number <= 10"),
        (WORDS + 'group = "g"', 'unknown group; add [group."g"]'),
        (WORDS + 'user = "a"\ndomain = "x.example"', "more than one owner"),
        (WORDS + 'user = ""', "is not a plain address"),
        (WORDS + 'user = "a+b@x.example"', "is not a plain address"),
        (WORDS + 'domain = "*.example"', "is not a domain"),
        (WORDS + 'during = ""', "unknown window"),
        (WORDS + "during = []", "during is empty"),
        (WORDS + 'days = ["mon"]', 'it belongs under [window."NAME"]'),
        (RULE + "any = ['\\bviagra\\b']", "add regex = true to the rule and write '\\bviagra\\b'"),
        (RULE + "any = ['.*']", "regex = true"),
        (REGEX + "any = ['a(?!b)']", "RE2 has no look-ahead or look-behind"),
        (REGEX + "any = ['(?<=a)b']", "RE2 has no look-ahead or look-behind"),
        (REGEX + "any = ['(a)\\1']", "RE2 has no back-references"),
        (REGEX + "any = ['a++']", "possessive"),
        (REGEX + "any = ['[a']", "RE2 says: missing ]"),
        (REGEX + 'any = ["\\bx"]', "use single quotes"),
        (REGEX + "any = ['\\pL{500}']", "too large"),
        (RULE + 'any.header."X-Mailer:" = ["x"]', "without a colon"),
        (RULE + 'any.X-Mailer = ["x"]', "like header.X-Mailer"),
        (RULE + 'any.spf = ["hardfail"]', "not a result of spf"),
        (RULE + 'any.direction = ["in"]', "not a direction"),
        (RULE + 'any.findings = ["SPF_FAILS"]', 'did you mean "SPF_FAIL"?'),
        (RULE + 'any.findings = ["DNSLIST_X"]', "no finding that a rule can see"),
        (RULE + 'any.rules = ["b"]', 'unknown rule "b"'),
        (RULE + 'any.rules = ["b"]\n[rule.b]\nnone.rules = ["a"]', "in a circle, a -> b -> a"),
        (
            RULE + 'any.rules = ["b"]\n[rule.b]\nany = ["x"]\nuser = "ann"',
            "neither its owner's nor the site's",
        ),
        (RULE + 'all.spf = ["pass"]\nnone.spf = ["pass"]', "can never match"),
        (WORDS + "at_least = 2", "can never match"),
        (WINDOW, "would always be open"),
        ('[window.w]\ndays = ["mon"]', "needs a time zone"),
        ('[window.w]\ndays = ["mon"]\nzone = "Europe"', "is not a time zone"),
        ('[window.w]\ndays = ["mon"]\nzone = "../x"', "is not a time zone"),
        (WINDOW + 'days = ["mon-fri"]', "is not a day"),
        (WINDOW + "days = []", "would never open"),
        (WINDOW + 'hours = "9-17"', "is not a span of the day"),
        (WINDOW + 'hours = "09:00-25:00"', "is not a span of the day"),
        (WINDOW + 'hours = "09:00-09:00"', "starts when it ends"),
        (WINDOW + "from = 2027-02-01\nuntil = 2027-01-01", "is after until"),
        (WINDOW + 'from = "01/02/2027"', "from: Expected a date like"),
        (WINDOW + "until = 2027-01-02T10:00:00", "until: Expected a date like"),
        (WINDOW + "form = 2027-01-02", "did you mean `from`?"),
        (OPEN + "from = 2027-01-05\nuntil = 2027-01-10", "would never open"),
        ("[policy]\nduring.w.tag_at = 4", "[policy] names an unknown window"),
        (OPEN + '[user.a]\nduring = "w"', "like during.night.tag_at = 4"),
        (OPEN + "[user.a.during.w]\ntag_ta = 4", '[user."a".during."w"] unknown setting `tag_ta`; did you'),
        (OPEN + "[user.a.durng.w]\ntag_at = 4", "did you mean `during`?"),
        (OPEN + "[policy.during.w]\nreject_at = 4", '[policy.during."w"] reject_at (4) is below tag_at (5)'),
    ],
)
def test_a_mistake_gets_one_line(home, capfd, text, complaint):
    home.settings.write_text(text, encoding="utf-8")
    with pytest.raises(UserError) as refusal:
        load_settings(home, None)
    [line] = str(refusal.value).splitlines()
    assert complaint in line
    assert not capfd.readouterr().err


@pytest.mark.parametrize(
    "word",
    "v[i1]agra [vV]iagra viagr[a@] /viagra/i /viagra/ ^Re: viagra$ (?i)viagra colou?r x{3} via.+gra [0-9]+ "
    "no.[0-9] 发[票漂] https?:// pill(s)? v.?agra [a-z0-9] (?:a) \bviagra\b".split(),
)
def test_a_pattern_as_a_word_loads_but_is_doubted(word):
    [doubt] = doubts(settings_of(rule={"a": {"any": [word], "points": 1}}))
    assert "regex = true" in doubt


def test_a_pattern_that_matches_all_mail_is_doubted():
    rule = {"any": ["pills|", "^$", "^.{0,5}$", "pills"], "regex": True, "points": 1}
    [doubt] = doubts(settings_of(rule={"a": rule}))
    assert "'pills|' matches all mail" in doubt


def test_honest_words_with_signs_are_not_doubted():
    words = (
        "[SPAM] $$$ C++ Re[2] why? US$ 100$ [SPAM]Hello [dev-list] ann[at]example example[.]com [广告]优惠 "
        "a.php?id=1 really...? Re:[SPAM] A+ ann+tag@x.example [Ticket#1] {name} and/or (free) [AD]sale (+86)"
    )
    rule = {"any": words.split(), "all": {"links": ["/wp-admin/"]}, "points": 1}
    assert not list(doubts(settings_of(rule={"a": rule})))


@pytest.mark.parametrize("rule", [RULE, REGEX])
def test_config_check_says_what_to_write(home, rule):
    home.settings.write_text(rule + "any = ['/viagra/i']")
    result = spamguard.run("config", "check", check=False)
    assert result.returncode == 1
    assert "write '(?i)viagra'" in result.stderr


@pytest.fixture
def documented(home):
    page = (CHECKOUT / "docs/rules.md").read_text(encoding="utf-8")
    home.settings.write_text("\n".join(re.findall(r"(?s)```toml\n(.*?)```", page)), encoding="utf-8")
    return load_settings(home, None)


def test_what_is_shown_loads_again(home, documented):
    home.settings.write_text(spamguard.run("config", "show").stdout, encoding="utf-8")
    assert load_settings(home, None) == documented


def test_show_one_users_owners_and_rules(home, documented):
    shown = spamguard.run("config", "show", "--user", "Ann@example.com").stdout
    assert "user:ann@example.com, group:sales, domain:example.com, site" in shown
    assert list(tomllib.loads(shown)["rule"])[:3] == ["quotes", "gift-cards", "false-bank"]
    home.settings.write_text(shown, encoding="utf-8")
    assert load_settings(home, None).rule["quotes"] == documented.rule["quotes"]
