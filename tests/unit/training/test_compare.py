"""training/compare.py runs from end to end."""

import runpy

import pytest
from click.testing import CliRunner

from spamguard.training.fitting import KINDS
from tests.programs import CHECKOUT, spamguard


@pytest.fixture
def compare():
    main = runpy.run_path(str(CHECKOUT / "training/compare.py"))["main"]
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_every_model_gets_a_row_and_beats_chance(compare, tmp_path):
    paths = [*sorted(spamguard.HAM.iterdir()), *sorted(spamguard.SPAM.iterdir())]
    (tmp_path / "index").write_text("".join(f"{path.parent.name} {path}\n" for path in paths))
    result = compare(tmp_path / "index", "--train", 0.6, "--features", 500)
    assert "Tested on 20 good messages and 20 spam" in result.stdout
    rows = [line[2:].split(" | ") for line in result.stdout.splitlines() if line.count("% |") == 2]
    rivals = {"k-nearest neighbours", "entropy decision tree", "neural network"}
    assert {name for name, *_ in rows} == {*KINDS, *rivals} - {"auto"}
    assert {"words, 500 by chi2", "all views, 500 by ig"} <= {features for _, features, *_ in rows}
    assert all(float(misranked.rstrip("%")) < 40 for _, _, misranked, *_ in rows)


def test_a_missing_index_gets_one_line(compare, tmp_path):
    result = compare(tmp_path / "index")
    assert (result.exit_code, len(result.output.splitlines())) == (1, 1)
