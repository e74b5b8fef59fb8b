"""The history and the reports in real Chromium, with mail that the real daemon has relayed."""

import csv
from datetime import date, timedelta

from playwright.sync_api import expect

from spamguard.verdict import Action
from tests.integration.daemon.conftest import site  # noqa: F401
from tests.programs import spamguard, wait_until
from tests.support.cli.commands import run
from tests.support.console.mail import ANN, BOB, add_settings, scoring
from tests.support.console.site import POSTMASTER
from tests.support.history.samples import finished, found, record
from tests.support.profiles.mail import OFFER, message

STATES = "tbody .badge"


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def test_each_recipient_has_one_entry_which_follows_their_copy(browse, home, site):  # noqa: F811
    add_settings(home, f'[user."{ANN}"]\nquarantine_at = 9.0\n[user."{BOB}"]\ntag_at = 20.0\n')
    add_settings(home, scoring(Regatta=9.7))
    site.start()
    smtp = site.connect()
    site.hop.on(".", "554 5.7.1 No thanks")
    smtp.send("bob", text=message(OFFER, subject="Lunch"), expect=554)
    smtp.send("ann", "bob", text=message(OFFER, subject="Regatta"))
    held = wait_until(lambda: found("--state", "held"))[0]["recipients"][0]["copy_id"]

    page = browse(POSTMASTER)
    page.goto("/history")
    expect(page.locator(STATES)).to_have_text(["Held", "Delivered", "Refused by the next hop"])
    page.get_by_label("Recipient").fill("bob")
    press(page, "Search")
    expect(page.locator(STATES)).to_have_text(["Delivered", "Refused by the next hop"])
    press(page, "Regatta", "link")
    expect(page.locator(".sentence")).to_have_text(
        [
            "Delivered because it does not look like spam (9.7; mail is tagged from 20).",
            "Held because it looks like spam (9.7; mail is held from 9).",
        ]
    )
    page.goto("/overview")
    expect(page.locator(".stat.undelivered strong")).to_have_text("1")

    spamguard.run("quarantine", "release", held)
    page = browse(ANN, locale="zh-CN")
    page.goto("/history")
    expect(page.locator(STATES)).to_have_text(["已放行"])
    press(page, "Regatta", "link")
    expect(page.locator(".sentence")).to_have_text(
        "已放行并投递；此前被隔离，因为它像垃圾邮件（9.7 分；9 分起隔离）。"
    )
    expect(page.locator(".events li")).to_contain_text(["已隔离", "已放行"])


def test_in_shadow_mode_mail_reads_and_counts_as_delivered(browse, home, site):  # noqa: F811
    add_settings(home, f"[marks]\nshadow = true\n[policy]\nreject_at = 9.0\n{scoring(Regatta=9.7)}")
    site.start()
    site.connect().send("ann", text=message(OFFER, subject="Regatta"))
    wait_until(found)
    page = browse(POSTMASTER)
    page.goto("/history")
    expect(page.locator(STATES)).to_have_text(["Delivered", "Shadow mode"])
    press(page, "Regatta", "link")
    expect(page.locator(".sentence")).to_contain_text("otherwise it would have been rejected because")
    page.goto("/reports")
    expect(page.locator("td.number")).to_have_text(["1", "1", "0", "0", "0", "0", "100.0%"])


def test_a_search_takes_names_parts_and_what_the_list_shows(browse, home):
    record(
        home, finished("x@shop.example", author="刘洋 <liuyang@example.com>"), finished(to={ANN: Action.TAG})
    )
    page = browse(POSTMASTER)
    page.goto("/history")
    copied = page.locator(".letter-heading .muted").last.inner_text()
    for label in ("Anywhere", "Sender"):
        for typed, state in {
            "刘洋": "Delivered",
            "liuyang": "Delivered",
            copied: "Delivered",
            "ann": "Delivered tagged",
        }.items():
            page.get_by_label(label, exact=True).fill(typed)
            with page.expect_navigation():
                press(page, "Search")
            expect(page.locator(STATES)).to_have_text([state])
        page.goto("/history")


def test_a_report_reaches_past_the_history_and_its_file_follows_what_was_typed(browse, home):
    to = {ANN: Action.TAG, "li@example.com.cn": Action.ACCEPT}
    record(home, finished(to=to, days_ago=45), finished(to=to, days_ago=45), finished(to=to))
    run("maintain")
    page = browse(POSTMASTER)
    page.goto("/reports?by=domain")
    press(page, "example.com", "link")
    expect(page.locator("td.main")).to_have_text([ANN])

    page.get_by_label("First day").fill(str(date.today() - timedelta(60)))
    with page.expect_download() as download:
        press(page, "Download CSV")
    head, row = csv.reader(download.value.path().read_text("utf-8-sig").splitlines())
    assert row == [ANN, "3", "0", "3", "0", "0", "0", "100.0%"]
    press(page, "Search")
    expect(page.locator("th:not(:empty)")).to_have_text(head)
    expect(page.locator("td:not(.mix)")).to_have_text(row)
    expect(page.locator("#known-from")).to_contain_text(str(date.today() - timedelta(45)))
