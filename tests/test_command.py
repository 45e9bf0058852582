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
@pytest.mark.parametrize("family", ["density", "linear_model", "concept"])
def test_a_family_scores_as_well_as_its_counterpart(family, capsys):
    command.main([family])
    printed = capsys.readouterr()
    rows = re.findall(r"^(s\w+(?:-learn|, PathSearchCV)?) +(-?\d+\.\d+)", printed.out, re.MULTILINE)
    scores = {name: float(score) for name, score in rows}
    assert scores["skcourse"] > scores["scikit-learn"] - 0.05
    assert scores["skcourse, PathSearchCV"] == pytest.approx(scores["skcourse"], abs=0.005)
    assert "100%|" in printed.err


def test_an_unknown_family_is_named(capsys):
    with pytest.raises(SystemExit, match="2"):
        command.main(["forest"])
    assert "'forest'" in capsys.readouterr().err
