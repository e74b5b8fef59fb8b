"""`spamguard train`: learn from mailboxes, and replace the model."""

from functools import partial

import click

from spamguard.checks.reputation.learning import learn_from_examples
from spamguard.classifier import live_models as models
from spamguard.classifier.examples import Example, Examples
from spamguard.cli.fitting import Fitting, fitting_options
from spamguard.cli.site import site
from spamguard.cli.terminal import counted, printable
from spamguard.db.database import writing
from spamguard.site import connect
from spamguard.training.fitting import Training, describe
from spamguard.training.training_set import Gathered, count_words, gather
from spamguard.training.upkeep import NewModel
from spamguard.training.vetting import HeardReports

_SUSPECTS_SHOWN = 10


@click.command()
@fitting_options
@click.option("--afresh", is_flag=True, help="Forget the examples of earlier runs.")
def train(fitting: Fitting, afresh: bool) -> None:
    """Learn from your mail, and make a new model of all that has been learned.

    A MAILBOX is a whole account: its Junk is spam, Trash, Drafts and Sent are skipped, and the rest is good.
    It and each PATH may be a file, folder, mbox, Maildir or imaps:// URL.
    """
    home, settings = site()
    recipe = fitting.recipe(settings)
    mail = counted(fitting.mail(), "Messages read")
    gathered = gather(mail, settings)
    with connect(home) as connection, models.turn(home, connection):
        store = Examples(connection)
        examples = {} if afresh else store.all()
        changes = gathered.merge_into(examples)
        heard = HeardReports.of(connection, settings)
        candidate = NewModel.of(examples, heard, recipe, partial(click.echo, err=True))
        trained = candidate.trained
        word_counts = list(count_words(examples.values(), trained.model.about.segmenter))
        # Nothing is kept unless all went well, so a mistaken run leaves no trace.
        with writing(connection):
            if afresh:
                store.clear()
            store.put(changes)
            store.set_word_counts(word_counts)
            learn_from_examples(connection, (new.message() for new in changes.values() if not new.is_spam))
            candidate.install(home, connection, "train", outcome="")
    _summarise(gathered, len(changes), trained)
    if reported := candidate.training_set.reported:
        click.echo(f"{len(reported):,} of those are reports, which the figures below leave out.")
    for line in describe(trained, settings.classifier.ham_budget):
        click.echo(line)
    _list_suspects(trained.suspects)


def _summarise(gathered: Gathered, changed: int, trained: Training) -> None:
    known = gathered.duplicates + len(gathered.examples) - changed
    click.echo(f"Learned {changed:,} new or relabelled messages, and dropped {known:,} duplicates.")
    if gathered.disputed:
        click.echo(f"{gathered.disputed:,} were given both as spam and as good mail, and count as good.")
    about = trained.model.about
    click.echo(
        f"Model {about.version}: {about.kind}, from {about.ham:,} good messages and {about.spam:,} spam."
    )
    if len(trained.trials) > 1:
        trials = ", ".join(f"{kind} {misranked:.3%}" for kind, misranked in trained.trials.items())
        click.echo(f"Candidates, by 1-AUC on the latest mail: {trials}.")


def _list_suspects(suspects: list[Example]) -> None:
    if suspects:
        click.echo("These look mislabelled. Move any that are, and train again:")
    for example in suspects[:_SUSPECTS_SHOWN]:
        filed_as = "spam" if example.is_spam else "good"
        click.echo(
            f"  filed as {filed_as}  {printable(example.source)}  {printable(example.message().subject[:60])}"
        )
    if len(suspects) > _SUSPECTS_SHOWN:
        click.echo(f"  and {len(suspects) - _SUSPECTS_SHOWN:,} more")
