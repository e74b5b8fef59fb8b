"""Reading the text in images with the real Tesseract."""

import subprocess

import pytest
from PIL import ImageFont

from spamguard.envelope import Envelope
from spamguard.verdict import Action
from tests.programs import PATIENCE, require, spamguard, wait_until
from tests.support.classifier.models import NO_STARTER, open_without_starter
from tests.support.images.pictures import mail, poster, saved

OFFER = mail(saved(poster(), "GIF"))


def configure(home, more="", seconds=PATIENCE):
    (home.folder / "spamguard.toml").write_text(
        f"{NO_STARTER}[images]\nread_text = true\nmax_seconds = {seconds}\n{more}"
    )


def keyword(home, phrase="cheap pills", *options):
    spamguard.run("keywords", "add", phrase, "--points=4", *options, home=home)


def scan(home, raw, *recipients):
    return open_without_starter(home).scan(Envelope(recipients=recipients), raw)


def points(verdict):
    return {finding.name: finding.points for finding in verdict.findings}


def test_keywords_count_for_their_owner_and_only_tag(home):
    require("tesseract")
    configure(home, "max_points = 50\n[policy]\nreject_at = 5.0001\ntag_at = 4")
    keyword(home, "cheap pills", "--user=ann@example.com")
    ann, bob = scan(home, OFFER, "ann@example.com", "bob@example.com")
    assert (ann.action, points(ann)) == (Action.TAG, {"IMAGE_TEXT": pytest.approx(4.9001)})
    assert (bob.action, points(bob)) == (Action.ACCEPT, {})


def test_keywords_count_in_mail_that_is_judged_together(home):
    require("tesseract")
    configure(home)
    keyword(home)
    engine = open_without_starter(home)
    (first,), (second,) = engine.scan_all(Envelope(), [OFFER, OFFER])
    assert first.findings == second.findings == engine.scan(Envelope(), OFFER)[0].findings
    assert first.action is Action.TAG


def test_the_model_judges_it(trained_home):
    require("tesseract")
    configure(trained_home, "max_points = 50")
    minutes = mail(saved(poster("Thanks for the notes.\nI attached the agenda\nfor our meeting on Friday")))
    assert points(*scan(trained_home, OFFER))["IMAGE_TEXT"] > 0
    assert "IMAGE_TEXT" not in points(*scan(trained_home, minutes))


def test_chinese(home):
    if b"chi_sim" not in subprocess.check_output([require("tesseract"), "--list-langs"]):
        pytest.skip("Tesseract has no Chinese data")
    try:
        font = ImageFont.truetype("wqy-microhei.ttc", 28)
    except OSError:
        pytest.skip("the font WenQuanYi Micro Hei is not installed")
    configure(home, 'languages = ["eng", "chi_sim"]')
    keyword(home, "代开发票")
    (verdict,) = scan(home, mail(saved(poster("本公司长期优惠代开发票\n欢迎来电咨询", font))))
    assert verdict.action is Action.TAG


@pytest.mark.parametrize(
    ("settings", "text"),
    [(None, ""), ("", "cheap pills"), ("[policy]\ntag_at = 9", "")],
    ids=["off by default", "tagged already", "too far from the line"],
)
def test_settled_mail_is_not_read(home, gate, settings, text):
    gate.open()
    keyword(home)
    if settings is not None:
        configure(home, settings)
    (verdict,) = scan(home, mail(saved(poster()), text=text))
    assert "IMAGE_TEXT" not in points(verdict)
    assert not gate.was_reached()


def test_a_slow_reading_is_given_up(home, gate):
    configure(home, seconds=0.3)
    keyword(home)
    (verdict,) = scan(home, OFFER)
    assert verdict.action is Action.ACCEPT
    assert [finding.reason for finding in verdict.findings] == ["images were not read: it took too long"]


def test_other_mail_flows_while_an_image_is_read(site, home, gate):
    configure(home)
    keyword(home)
    site.start()
    slow, other = site.connect(), site.connect()
    wait_until(lambda: other.send(text=mail(text="cheap pills")) and b"KEYWORDS" in site.hop.mail[-1].text)
    slow.envelope()
    slow.data(OFFER, expect=None)
    wait_until(gate.was_reached)

    assert "IMAGE" not in site.deliver(other)
    other.send(text=OFFER)
    assert b"IMAGES_SKIPPED" in site.hop.mail[-1].text

    gate.open()
    slow.hear(250)
    assert b"IMAGE_TEXT" in site.hop.mail[-1].text
    assert b"X-Spam-Flag: YES" in site.hop.mail[-1].text


def test_without_tesseract_check_and_serve_say_so(site, home, monkeypatch, tmp_path):
    configure(home)
    keyword(home)
    monkeypatch.setenv("PATH", str(tmp_path))
    result = spamguard.run("config", "check", home=home, check=False)
    assert result.returncode and "`tesseract` cannot be run" in result.stderr
    site.start()
    site.wait_for_log("`tesseract` cannot be run")
    client = site.connect()
    wait_until(lambda: client.send(text=OFFER) and b"IMAGES_SKIPPED" in site.hop.mail[-1].text)


def test_a_missing_language_is_named(home):
    require("tesseract")
    configure(home, 'languages = ["english"]')
    assert "no data for english" in spamguard.run("config", "check", home=home, check=False).stderr
