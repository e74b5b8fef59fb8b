"""`spamguard explain`: the findings and words behind a verdict."""

from collections import defaultdict
from collections.abc import Iterable

import click

from spamguard.checks.classifier import CLASSIFIER
from spamguard.classifier.examples import Examples
from spamguard.classifier.explanation import Contribution, contributions
from spamguard.classifier.model import Model
from spamguard.cli.options import online_option, user_option
from spamguard.cli.site import judged, open_pipeline, site
from spamguard.cli.terminal import printable
from spamguard.db.database import has_database
from spamguard.home import Home
from spamguard.message.record import Message
from spamguard.site import connect
from spamguard.verdict import Finding, Tier, Verdict

_LABEL_CHARACTERS = 70
_DECIDERS = {
    Tier.LISTS: "tier 1, the allow and block lists",
    Tier.RULES: "tier 2, the rules, keywords and attachments",
    Tier.CLASSIFIER: "tier 3, the classifier",
    Tier.PREFERENCES: "the second stage: reports and preferences",
}
_LEAST_SHOWN = 0.005  # Points.


@click.command()
@click.argument("path")
@click.option("--top", default=10, type=click.IntRange(1), show_default=True, help="Items to list each way.")
@online_option
@user_option
def explain(path: str, top: int, online: bool, user: str | None) -> None:
    """Show why a message gets its verdict. PATH is as for `score`."""
    home, settings = site()
    pipeline = open_pipeline(home, settings, online)
    for number, (mail, verdict) in enumerate(judged(pipeline, home, [path], user)):
        message = pipeline.read(mail.raw)
        click.echo(("\n" if number else "") + printable(mail.source))
        click.echo(f"Subject: {printable(message.subject)}")
        click.echo(
            f"Verdict: {verdict.action}, {verdict.score:.2f} points (tagged from {verdict.threshold:g})"
        )
        click.echo(f"Decided by: {_decider(verdict)}")
        if verdict.spam_for:
            click.echo(f"Marked as spam for: {', '.join(verdict.spam_for)}")
        if results := verdict.summary.authentication_results:
            click.echo(f"Authentication: {results}")
        _section("Findings", ((item.points, _finding_text(item)) for item in verdict.findings))
        if pipeline.model and any(item.name == CLASSIFIER for item in verdict.findings):
            _show_classifier(pipeline.model, message, top, home)


def _decider(verdict: Verdict) -> str:
    if verdict.decided_by is Tier.CLASSIFIER:
        if verdict.unscanned:
            return f"no tier: lists and rules left it open, and it is unscanned ({verdict.unscanned})"
    elif not any(finding.action is verdict.action for finding in verdict.findings):
        return f"{_DECIDERS[verdict.decided_by]}, whose points tipped it"
    return _DECIDERS[verdict.decided_by]


def _finding_text(finding: Finding) -> str:
    demand = f" ({finding.action})" if finding.action else ""
    return f"{finding.name}: {printable(finding.reason)}{demand}"


def _show_classifier(model: Model, message: Message, top: int, home: Home) -> None:
    items = contributions(model, message)
    by_view: dict[str, float] = defaultdict(float)
    for item in items:
        by_view[item.view] += item.points
    start = model.about.scale.points(model.about.bias)
    views = [(by_view[view.name], view.name) for view in model.about.views]
    rows = [(start, "with no evidence"), *views]
    names = " and ".join(f"{one.about.kind} {one.about.version}" for one, _ in model.opinions)
    _section(f"Classifier ({names})", rows)
    for_spam = [item for item in items[:top] if item.points >= _LEAST_SHOWN]
    for_ham = [item for item in reversed(items[-top:]) if item.points <= -_LEAST_SHOWN]
    counts = _word_counts(home, [item.label for item in for_spam + for_ham if item.view == "words"])
    for title, chosen in (("Most like spam", for_spam), ("Most like good mail", for_ham)):
        _section(title, ((item.points, _described(item, counts)) for item in chosen))


def _word_counts(home: Home, words: list[str]) -> dict[str, str]:
    if not has_database(home):
        return {}
    with connect(home) as connection:
        counts = Examples(connection).word_counts(words)
        return {word: f"  (in {spam:,} spam, {ham:,} good)" for word, ham, spam in counts}


def _described(item: Contribution, counts: dict[str, str]) -> str:
    seen = counts.get(item.label, "") if item.view == "words" else ""
    return f"{item.view:7} {printable(item.label[:_LABEL_CHARACTERS])}{seen}"


def _section(title: str, rows: Iterable[tuple[float, str]]) -> None:
    if lines := [f"  {points:+7.2f}  {text}" for points, text in rows]:
        click.echo("\n".join(["", title, *lines]))
