"""`spamguard train`: learn from mailboxes, and replace the model."""

import shlex
from functools import partial

import click

from spamguard.checks.reputation.learning import learn_from_examples
from spamguard.classifier import live_models as models
from spamguard.classifier.examples import Example, Examples
from spamguard.classifier.model import starter_of
from spamguard.cli.fitting import Fitting, fitting_options
from spamguard.cli.site import site
from spamguard.cli.terminal import counted, printable
from spamguard.db.database import writing
from spamguard.site import connect
from spamguard.training.fitting import Training, describe
from spamguard.training.folders import Folder, Folders
from spamguard.training.training_set import Gathered, as_examples, count_words, each_once
from spamguard.training.upkeep import NewModel
from spamguard.training.vetting import HeardReports

_SUSPECTS_SHOWN = 10


@click.command()
@fitting_options
@click.option("--afresh", is_flag=True, help="Forget the examples of earlier runs.")
@click.option("--suspects", is_flag=True, help=f"List all that look mislabelled, not just {_SUSPECTS_SHOWN}.")
def train(fitting: Fitting, afresh: bool, suspects: bool) -> None:
    """Learn from your mail, and make a new model of all that has been learned.

    A MAILBOX is a whole account: its Junk is spam, Trash, Drafts and Sent are skipped, and the rest is good.
    It and each PATH may be a file, folder, mbox, Maildir or imaps:// URL.
    A folder whose mail is mostly the other class is left out, unless --ham or --spam names it.
    """
    home, settings = site()
    recipe = fitting.recipe(settings)
    mail = counted(fitting.mail(), "Messages read")
    folders = Folders(as_examples(mail, settings), fitting.ham, fitting.spam)
    if starter := starter_of(settings.classifier):
        for folder in folders.all:
            folder.check_label(starter)
    _warn_of_labels(folders.all)  # Now, since what is left out may be why training fails.
    gathered = each_once(folders.kept())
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
    _list_folders(folders.all)
    _summarise(gathered, len(changes), trained)
    if reported := candidate.training_set.reported:
        click.echo(f"{len(reported):,} of those are reports, which the figures below leave out.")
    for line in describe(trained, settings.classifier.ham_budget):
        click.echo(line)
    _list_suspects(trained.suspects, len(trained.suspects) if suspects else _SUSPECTS_SHOWN)


def _list_folders(folders: list[Folder]) -> None:
    for folder in folders:
        label = "left out" if folder.is_left_out else "spam" if folder.is_spam else "good"
        click.echo(f"{label:8} {len(folder.examples):9,}  {printable(folder.name)}")


def _warn_of_labels(folders: list[Folder]) -> None:
    for folder in folders:
        if not folder.looks_mislabelled:
            continue
        if folder.is_named:
            outcome = "It is learned as you said."
        elif folder.has_few_senders:
            outcome = "It is kept, since it has few senders: --ham or --spam can relabel it."
        else:
            outcome = "It is left out: to learn it, name it with --ham or --spam."
        name = printable(shlex.quote(folder.name))
        filed_as, looks_like = ("spam", "good mail") if folder.is_spam else ("good mail", "spam")
        click.echo(
            f"{name} is filed as {filed_as}, but most of it looks like {looks_like}. {outcome}", err=True
        )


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


def _list_suspects(suspects: list[Example], shown: int) -> None:
    if suspects:
        click.echo("These look mislabelled. Move any that are, and train again:")
    for example in suspects[:shown]:
        filed_as = "spam" if example.is_spam else "good"
        click.echo(
            f"  filed as {filed_as}  {printable(example.source)}  {printable(example.message().subject[:60])}"
        )
    if len(suspects) > shown:
        click.echo(f"  and {len(suspects) - shown:,} more: `spamguard train --suspects` lists them all")
