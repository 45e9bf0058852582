"""Which label is the positive one, and columns of bytes."""

import numpy as np
import pandas as pd
import pytest

from skcourse.concept import (
    CandidateElimination,
    FindS,
    ID3Classifier,
    ListThenEliminate,
    RoteLearner,
)

CONJUNCTIONS = [FindS, CandidateElimination, ListThenEliminate]
X = [["sun", "warm"], ["sun", "cool"], ["rain", "cool"]]
PLAIN = [
    ("+", "-"),
    ("+", "\N{MINUS SIGN}"),
    (" + ", "\N{EN DASH}"),
    (b"+", b"-"),
    (b"+", "\N{MINUS SIGN}".encode()),
    ("+1", "-1"),
    ("1", "\N{MINUS SIGN}1"),
    ("Yes", "no"),
    ("yes", "No"),
    (" YES", "NO "),
    (b"Yes", b"no"),
    ("Y", "n"),
    ("TRUE", "false"),
    ("Positive", "negative"),
    ("Yes", "maybe"),
    ("ja", "no"),
    ("cat", "not cat"),
    ("edible", "non-edible"),
]
IN_ORDER = [("b", "a"), ("2", "1"), ("N", "A"), ("x", "Y"), ("yes", "True"), (1, -1), (True, False)]


@pytest.mark.parametrize("learner", CONJUNCTIONS)
@pytest.mark.parametrize(("yes", "no"), PLAIN + IN_ORDER)
def test_the_positive_label(learner, yes, no):
    model = learner().fit(X, [yes, yes, no])
    found = model.hypothesis_ if learner is FindS else model.specific_boundary_[0]
    assert repr(found) == "⟨sun, ?⟩"
    assert model.pos_label_ == yes
    assert model.classes_.tolist() == sorted([yes, no])
    assert model.predict(X).tolist() == [yes, yes, no]
    if learner is not FindS:
        assert model.classes_[model.predict_proba(X).argmax(axis=1)].tolist() == [yes, yes, no]


@pytest.mark.parametrize("learner", CONJUNCTIONS)
def test_pos_label_overrules_the_meaning(learner):
    assert learner(pos_label="-").fit(X, ["+", "+", "-"]).pos_label_ == "-"


def test_the_classes_of_partial_fit_tell_the_positive_one():
    model = FindS().partial_fit(X[2:], ["-"], classes=["-", "+"]).partial_fit(X[:2], ["+", "+"])
    assert repr(model.hypothesis_) == "⟨sun, ?⟩"


@pytest.mark.parametrize("learner", [*CONJUNCTIONS, ID3Classifier, RoteLearner])
@pytest.mark.parametrize("container", [np.array, pd.DataFrame])
def test_bytes_against_text_are_told_to_be_decoded(learner, container):
    text, raw = container(X), container([[cell.encode() for cell in row] for row in X])
    for training, queries in [(raw, text), (text, raw)]:
        with pytest.warns(UserWarning, match="Decode them") as caught:
            learner().fit(training, [1, 1, 0]).predict(queries)
        assert not any("dtype=object" in str(warning.message) for warning in caught)


def test_bytes_against_declared_categories_are_told_to_be_decoded():
    with pytest.raises(ValueError, match="Decode them"):
        CandidateElimination(categories=[["sun", "rain"]]).fit([[b"sun"], [b"rain"]], [1, 0])
