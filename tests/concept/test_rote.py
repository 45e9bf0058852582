import numpy as np
import pytest

from skcourse.concept import RoteLearner

X = [["a", 1], ["a", 1], ["a", 1], ["b", 2], ["b", 1]]
y = ["q", "q", "p", "r", "q"]
QUERIES = [["a", 1], ["b", 2], ["a", 2], ["c", 1]]


def test_it_answers_only_what_it_has_seen():
    model = RoteLearner().fit(X, y)
    assert model.n_instances_ == 3
    assert model.predict_unanimous(QUERIES).tolist() == [None, "r", None, None]
    assert model.predict_unanimous(QUERIES, abstain="?")[0] == "?"


@pytest.mark.parametrize(
    ("unseen", "shares", "guess"), [("uniform", [1 / 3] * 3, "p"), ("prior", [0.2, 0.6, 0.2], "q")]
)
def test_an_unseen_row_gets_the_chosen_shares(unseen, shares, guess):
    model = RoteLearner(unseen=unseen).fit(X, y)
    expected = [[1 / 3, 2 / 3, 0], [0, 0, 1], shares, shares]
    np.testing.assert_allclose(model.predict_proba(QUERIES), expected)
    assert model.predict(QUERIES).tolist() == ["q", "r", guess, guess]


def test_a_row_without_weight_is_unseen():
    model = RoteLearner().fit(X, y, sample_weight=[1, 1, 5, 0, 1])
    assert (model.classes_.tolist(), model.categories_) == (["p", "q"], [["a", "b"], [1]])
    assert model.predict_proba(QUERIES[:2]).tolist() == [[5 / 7, 2 / 7], [0.5, 0.5]]
