"""`spamguard score`: a verdict for each stored message."""

import sys

import click
import msgspec

from spamguard.batches import in_batches
from spamguard.cli.options import online_option, user_option
from spamguard.cli.site import judged, open_pipeline, site
from spamguard.cli.terminal import printable
from spamguard.verdict import Action, Verdict


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each message.")
@online_option
@user_option
def score(paths: tuple[str, ...], as_json: bool, online: bool, user: str | None) -> None:
    """Judge messages, changing nothing.

    PATH is a file, folder, mbox, Maildir or imaps:// URL, or "-" for standard input.
    The exit status is 0 only if all were scored. Until `train` has run, the starter model judges.
    """
    home, settings = site()
    line_for = _json_line if as_json else _text_line
    try:
        verdicts = judged(open_pipeline(home, settings, online), home, paths, user)
        for lines in in_batches(line_for(mail.source, verdict) for mail, verdict in verdicts):
            sys.stdout.buffer.write(b"".join(lines))
    finally:
        sys.stdout.flush()


def _json_line(source: str, verdict: Verdict) -> bytes:
    name = source.encode(errors="backslashreplace").decode()
    fields = {"source": name, **msgspec.structs.asdict(verdict)}
    del fields["summary"]
    return msgspec.json.encode(fields) + b"\n"


def _text_line(source: str, verdict: Verdict) -> bytes:
    outcome = "unscanned" if verdict.unscanned and verdict.action is Action.ACCEPT else verdict.action
    return f"{verdict.score:6.1f}  {outcome:10}  {printable(source)}\n".encode()
