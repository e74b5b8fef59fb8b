"""`spamguard evaluate`: how well a model does on mail that it has not learned."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec
from click.core import ParameterSource

from spamguard.cli.fitting import Fitting, fitting_options
from spamguard.cli.options import user_option
from spamguard.cli.site import chosen_by, site, trained_pipeline
from spamguard.cli.terminal import counted, printable
from spamguard.errors import UserError
from spamguard.evaluation import REFITS
from spamguard.evaluation.index import indexed_mail, read_index
from spamguard.pipeline.policy import Policies

if TYPE_CHECKING:
    from spamguard.evaluation.report import Evaluation

_ONLY_FOR_FITTING = ("train", "kind", "select", "features", "online")


@click.command()
@fitting_options
@click.option(
    "--index",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Lines of `ham PATH` or `spam PATH`, in order of arrival.",
)
@click.option(
    "--train",
    default=0.5,
    show_default=True,
    metavar="SIZE",
    help="How much of each class to learn from: a fraction, or a number of messages.",
)
@click.option("--live", is_flag=True, help="Fit nothing: judge all the mail with the model in use.")
@click.option(
    "--online",
    is_flag=True,
    help="Replay the later mail with --user, or the postmaster, correcting each mistake.",
)
@click.option(
    "--refit-every",
    type=click.IntRange(1),
    metavar="N",
    help=f"Messages between the refits of --online.  [default: 1/{REFITS} of them]",
)
@user_option
@click.option(
    "--list",
    "listed",
    type=click.IntRange(0),
    default=10,
    show_default=True,
    metavar="N",
    help="The most messages in each list.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option(
    "--html",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Also write a report with plots.",
)
def evaluate(
    fitting: Fitting,
    index: Path | None,
    train: float,
    live: bool,
    online: bool,
    refit_every: int | None,
    user: str | None,
    listed: int,
    as_json: bool,
    html: Path | None,
) -> None:
    """Measure the filter on your mail, changing nothing.

    It learns from the earlier part of each class, and is tested on the rest. Name mail as for `train`.
    With --live, a MAILBOX that has no Junk is taken as unlabelled.
    """
    accounts, ham, spam = fitting.accounts, fitting.ham, fitting.spam
    if bool(index) == bool(accounts or ham or spam):
        raise UserError("Name the mail either with --ham PATH --spam PATH or a MAILBOX, or with --index FILE")
    if refit_every and not online:
        raise UserError("--refit-every is for a replay: add --online")
    if live:
        _refuse_fitting_options()
    elif not (0 < train < 1 or (train > 0 and train.is_integer())):
        raise UserError(f"--train cannot be {train:g}: give a fraction such as 0.5, or a number such as 200")
    elif not (index or accounts or (ham and spam)):
        raise UserError(f"A split needs both kinds of mail: add {'--spam' if ham else '--ham'} PATH")
    # Only now, so that help and a refusal come at once.
    from spamguard.evaluation import page
    from spamguard.evaluation.online import Replay
    from spamguard.evaluation.report import Online, report_on
    from spamguard.evaluation.trial import Trial, learned_digests, scan

    if html:
        page.check_destination(html)
    entries = read_index(index) if index else None
    mail = indexed_mail(entries) if entries else fitting.mail()

    (home, settings), replayed = site(), None
    chosen = chosen_by(home, settings, user)
    if live:
        pipeline = trained_pipeline(home, settings)
        assert pipeline.model
        about = pipeline.model.about
        learned = learned_digests(home, about.version)
        outcomes = list(counted(scan(pipeline, mail, learned or (), user), "Messages scored"))
        if not (ham or index or any(one.is_spam for one in outcomes)):
            for one in outcomes:  # Nobody has sorted this mail, so its place does not show it to be good.
                one.is_spam = None
    else:
        recipe = fitting.recipe(settings)
        trial = Trial(settings, recipe, train, user, partial(click.echo, err=True), counted, chosen)
        if online:
            replay = Replay(trial, refit_every)
            replayed = replay.of_index(entries) if entries else replay.of_mailboxes(mail)
            about, outcomes = replayed.about, replayed.outcomes
        else:
            about, outcomes = trial.of_index(entries) if entries else trial.of_mailboxes(mail)

    policy = Policies(settings).with_chosen(chosen).of(user)
    report = report_on(
        outcomes, about, policy, listed, live=live, knows_learned=not live or learned is not None
    )
    if replayed:
        frozen = report_on(replayed.frozen, about, policy, 0, live=False, knows_learned=True)
        report.online = Online(replayed.learning, frozen.confusion)
    if html:  # First, so that `| head` does not lose it.
        page.write_page(html, report, outcomes)
    click.echo(msgspec.json.encode(report) if as_json else "\n".join(_lines(report)))


def _refuse_fitting_options() -> None:
    context = click.get_current_context()
    for option in context.command.params:
        name = option.name
        if name in _ONLY_FOR_FITTING and context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise UserError(f"--live fits no model: leave out either it or {option.opts[0]}")


def _lines(report: "Evaluation") -> Iterator[str]:
    from spamguard.evaluation import wording

    yield from wording.summary(report)
    yield from wording.cautions(report)
    for table in wording.tables(report):
        yield f"\n{table.title}"
        yield from _aligned([table.head, *table.rows])
    for listing in wording.listings(report):
        yield f"\n{listing.title}"
        for one in listing.outcomes:
            yield f"{one.score:7.1f}  {printable(one.source)}{' (learned)' if one.learned else ''}"
            yield f"{'':9}{printable(one.sender)}: {printable(one.subject)}"
        if listing.more:
            yield f"  and {listing.more:,} more: raise --list to see them"


def _aligned(rows: list[list[str]]) -> Iterable[str]:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        yield "   ".join([f"  {name:{first}}", *map(str.rjust, cells, widths)])
