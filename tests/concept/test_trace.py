import pickle
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from skcourse.concept import CandidateElimination, FindS
from skcourse.datasets import load_enjoy_sport

X, y = load_enjoy_sport(return_X_y=True, as_frame=True)


def test_the_trace_follows_the_textbook():
    trace = CandidateElimination(trace=True).fit(X, y).trace_
    assert [str(step.specific[0]) for step in trace] == [
        "⟨Sunny, Warm, Normal, Strong, Warm, Same⟩",
        "⟨Sunny, Warm, ?, Strong, Warm, Same⟩",
        "⟨Sunny, Warm, ?, Strong, Warm, Same⟩",
        "⟨Sunny, Warm, ?, Strong, ?, ?⟩",
    ]
    assert [len(step.general) for step in trace] == [1, 1, 3, 2]
    assert trace[2][:3] == (2, X.iloc[2].to_dict(), "No")
    assert [s.specific for s in FindS(trace=True).fit(X, y).trace_] == [s.specific for s in trace]


@pytest.mark.parametrize("learner", [FindS, CandidateElimination])
def test_it_is_opt_in_grows_with_batches_and_is_saved(learner):
    assert learner().fit(X, y).trace_ is None
    model = learner(trace=True).fit(X[:3], y[:3]).partial_fit(X[3:], y[3:])
    saved = pickle.dumps(model)
    assert b"concept._" not in saved
    loaded = pickle.loads(saved)
    assert loaded.trace_ == model.fit(X, y).trace_
    assert repr(loaded.trace_) == repr(model.trace_)


def test_names_and_values_are_plain_text_in_html():
    table = pd.DataFrame({"<b>$a$": ["<script>&", "$1 \\(x\\) $2"]})
    markup = CandidateElimination(trace=True).fit(table, ["<i>", "$"]).trace_._repr_html_()
    root = ElementTree.fromstring(markup.replace("<br>", "<br/>"))
    cells = [["".join(cell.itertext()) for cell in row] for row in root.iter("tr")]
    assert cells == [
        ["row", "<b>$a$", "class", "S", "G"],
        ["0", "<script>&", "<i>", "⟨<script>&⟩", "⟨?⟩"],
        ["1", "$1 \\(x\\) $2", "$", "⟨<script>&⟩", "⟨<script>&⟩"],
    ]
    assert all(len(text) == 1 for text in root.itertext() if re.search(r"[$\\]", text))


def test_a_long_boundary_is_cut_short_only_for_display():
    trace = CandidateElimination(trace=True).fit([[0] * 25, [1] * 25], [1, 0]).trace_
    assert len(trace[1].general) == 25
    assert repr(trace).endswith("and 5 more")


def test_a_long_trace_is_refused():
    with pytest.raises(ValueError, match="at most 1,000 rows"):
        FindS(trace=True).fit(np.arange(1001)[:, None] % 2, np.arange(1001) % 2)
