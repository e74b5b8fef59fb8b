"""Old filters' files on disk, and what spamguard makes of mail once it has imported them."""

import re

from spamguard.envelope import Envelope
from spamguard.pipeline import Pipeline
from spamguard.site import load_settings
from tests.support.cli.commands import current_home, run


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def imported(kind, *arguments):
    """The report. The settings must be good afterwards."""
    report = run("import", kind, *arguments)
    run("config", "check")
    return report


def left_out(report):
    """The reasons, by the file's name and the line's number."""
    section = report.partition("Left out:\n")[2].partition("\n\n")[0]
    reasons = {}
    for place, reason in re.findall(r"(?m)^  \S*/([^/:]+(?::\d+)?): (.*)", section):
        reasons[place] = f"{reasons.get(place, '')} {reason}".strip()
    return reasons


def entries(which):
    """Each with its owner, if that is not the site."""
    return {" ".join(line.partition(" # ")[0].split()) for line in run(which, "list").splitlines()}


def mail(body="Hello", **headers):
    fields = {"From": "bob@sender.example", "To": "ann@example.com", "Subject": "A note"} | headers
    lines = [f"{name.replace('_', '-')}: {value}" for name, value in fields.items() if value is not None]
    return "\n".join([*lines, "Content-Type: text/plain; charset=utf-8", "", body, ""]).encode()


def findings(raw, to="ann@example.com", **envelope):
    home = current_home()
    pipeline = Pipeline.open(home, load_settings(home, None))
    (verdict,) = pipeline.scan(Envelope(recipients=(to,), **envelope), raw)
    return {finding.name: finding for finding in verdict.findings}


def hits(raw, **envelope):
    """The points of each rule that gave any."""
    finding = findings(raw, **envelope).get("RULE_POINTS")
    scored = re.findall(r'rule "([^"]+)" ([-+][\d.]+)', finding.reason if finding else "")
    return {name: float(points) for name, points in scored}
