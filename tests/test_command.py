"""``python -m skcourse``."""

import re
import subprocess
import sys

import pytest

from skcourse import __main__ as command
from skcourse._demo import DEMOS


def test_help_lists_the_families():
    printed = subprocess.check_output([sys.executable, "-m", "skcourse", "--help"], text=True)
    assert all(family in printed for family in DEMOS)


# These are the quick ones. `.ci/run` runs the whole command.
def test_a_row_for_each_family_shows_scores_as_good_as_the_counterparts(capsys):
    families = ["density", "linear_model", "concept"]
    command.main(families)
    printed = capsys.readouterr()
    rows = re.findall(r"^(\w+) .* (-?\d+\.\d+) +(-?\d+\.\d+) +(\d+\.\d)$", printed.out, re.M)
    assert [row[0] for row in rows] == families
    for _, theirs, ours, ratio in rows:
        assert float(ours) > float(theirs) - 0.05
        assert float(ratio) > 0
    assert "ID3Classifier beside DecisionTreeClassifier" in printed.out
    assert max(map(len, printed.out.splitlines())) < 80
    assert not printed.err


def test_an_unknown_family_is_named(capsys):
    with pytest.raises(SystemExit, match="2"):
        command.main(["forest"])
    assert "'forest'" in capsys.readouterr().err
