import pickle

import numpy as np
import pandas as pd
import pytest

from skcourse.concept import (
    CandidateElimination,
    CollapseWarning,
    FindS,
    Hypothesis,
    ListThenEliminate,
)
from skcourse.datasets import load_enjoy_sport, load_play_tennis

X, y = load_enjoy_sport(return_X_y=True)
QUERIES = [
    ["Sunny", "Warm", "Normal", "Strong", "Cool", "Change"],
    ["Rainy", "Cold", "Normal", "Light", "Warm", "Same"],
    ["Sunny", "Warm", "Normal", "Light", "Warm", "Same"],
    ["Sunny", "Cold", "Normal", "Strong", "Warm", "Same"],
]
both = pytest.mark.parametrize("learner", [CandidateElimination, ListThenEliminate])


def texts(hypotheses):
    return [str(h).title() for h in hypotheses]


def assert_mitchells_results(learner, X, y, queries, prefix=""):
    model = learner().fit(X, y)
    general = [f"⟨{prefix}Sunny, ?, ?, ?, ?, ?⟩", f"⟨{prefix}?, Warm, ?, ?, ?, ?⟩"]
    assert texts(model.specific_boundary_) == [f"⟨{prefix}Sunny, Warm, ?, Strong, ?, ?⟩"]
    assert [FindS().fit(X, y).hypothesis_] == model.specific_boundary_
    assert texts(model.general_boundary_) == general
    assert model.version_space_size_ == 6
    assert model.count_votes(queries).tolist() == [6, 0, 3, 2]
    assert model.predict_proba(queries)[:, 1].tolist() == [1, 0, 1 / 2, 1 / 3]
    earlier = learner().fit(X[:3], y[:3])
    assert texts(earlier.general_boundary_) == [*general, f"⟨{prefix}?, ?, ?, ?, ?, Same⟩"]


@both
def test_mitchells_boundaries_and_votes(learner):
    assert_mitchells_results(learner, X, y, QUERIES)


@both
@pytest.mark.parametrize("name", ["bom", "titlecase", "truefalse", "unnamed_index"])
def test_mitchells_results_on_files_as_pandas_reads_them(learner, name, data_file):
    table = pd.read_csv(data_file(f"mitchell/enjoysport_{name}.csv"))
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    queries = pd.DataFrame(QUERIES, columns=X.columns[-6:])
    if X.iloc[0, -1].islower():
        queries = queries.map(str.lower)
    if is_numbered := X.shape[1] == 7:
        queries.insert(0, X.columns[0], [5, 6, 7, 8])
    assert_mitchells_results(learner, X, y, queries, "?, " * is_numbered)


@both
def test_answers_and_abstentions(learner):
    model = learner().fit(X, y)
    assert model.predict(QUERIES).tolist() == ["Yes", "No", "No", "No"]
    assert model.predict_unanimous(QUERIES).tolist() == ["Yes", "No", None, None]
    assert model.predict_unanimous(QUERIES, abstain="?").tolist() == ["Yes", "No", "?", "?"]
    assert model.next_query(QUERIES) == 2
    assert model.next_query(QUERIES[:2]) is None


@pytest.mark.parametrize("learner", [FindS, CandidateElimination, ListThenEliminate])
def test_the_positive_class_may_sort_first(learner):
    model = learner(pos_label="fun").fit(X, np.where(y == "Yes", "fun", "none"))
    assert model.predict([QUERIES[0], QUERIES[3]]).tolist() == ["fun", "none"]
    with pytest.raises(ValueError, match="pos_label='yes' is not among"):
        learner(pos_label="yes").fit(X, y)


def test_one_class_is_never_guessed_to_be_positive():
    with pytest.raises(ValueError, match=r"one class, 'No'.*pos_label"):
        FindS().fit(X[2:3], y[2:3])
    assert FindS(pos_label="Yes").fit(X[2:3], y[2:3]).hypothesis_.is_empty
    model = FindS(pos_label="Yes").fit(X[:2], y[:2])
    assert model.predict(X[:2]).tolist() == ["Yes", "Yes"]
    with pytest.raises(ValueError, match="Row 2 of X is not 'Yes'"):
        model.predict(X)
    assert model.partial_fit(X[2:], y[2:]).predict(X).tolist() == y.tolist()


def test_a_bad_batch_changes_nothing():
    model = CandidateElimination(trace=True, on_collapse="raise").fit(X, y)
    saved = pickle.dumps(model)
    with pytest.raises(ValueError, match="Only binary"):
        model.partial_fit(QUERIES[:1], ["Maybe"])
    with pytest.raises(ValueError, match=r"leaves out \['No'\]"):
        model.partial_fit(QUERIES[:1], ["Yes"], classes=["Yes", "Maybe"])
    with pytest.raises(ValueError, match="collapsed at row 5"):
        model.partial_fit(QUERIES[:2], ["Yes", "Yes"])
    assert pickle.dumps(model) == saved


def test_asking_the_best_query_halves_the_space():
    pool = np.indices([2] * 10).reshape(10, -1).T
    truth = (pool[:, 2] == 0) & (pool[:, 7] == 0)
    model, sizes = CandidateElimination().partial_fit(pool[:1], truth[:1], [False, True]), []
    while (row := model.next_query(pool)) is not None:
        sizes.append(model.partial_fit(pool[[row]], truth[[row]]).version_space_size_)
    assert sizes == [2**n for n in range(9, -1, -1)]
    assert model.general_boundary_[0].conditions == {"x2": 0, "x7": 0}


@both
def test_a_collapse_warns_with_its_row_and_falls_back_on_find_s(learner):
    X, y = load_play_tennis(return_X_y=True)
    with pytest.warns(CollapseWarning, match=r"row 3 \(Rain, Mild, High, Weak\).*row 0") as caught:
        model = learner().fit(X[:4], y[:4])
    assert caught[0].filename == __file__
    assert (model.specific_boundary_, model.general_boundary_) == ([], [])
    assert (model.version_space_size_, model.list_version_space()) == (0, [])
    assert model.predict(X).tolist() == FindS().fit(X[:4], y[:4]).predict(X).tolist()
    assert set(model.predict(X)) == {"No", "Yes"}
    assert set(model.predict_unanimous(X)) == {None}
    with pytest.raises(ValueError, match=r"row 1 \(a\).*it is negative"):
        learner(on_collapse="raise").fit([["a"], ["a"]], [1, 0])


@pytest.mark.filterwarnings("error")
def test_a_collapse_is_reported_once():
    with pytest.warns(CollapseWarning):
        model = CandidateElimination().fit([["a"], ["a"]], [1, 0])
    assert model.partial_fit([["b"]], [1]).collapse_row_ == 1
    assert model.fit(X, y).collapse_row_ is None


@both
def test_categories_shape_the_boundary_before_any_positive(learner):
    days = load_enjoy_sport(as_frame=True)
    negative = days.data[2:3], days.target[2:3]
    model = learner(categories=days.categories, pos_label="Yes").fit(*negative)
    assert (len(model.general_boundary_), model.hypothesis_space_size_) == (7, 973)
    model = learner(categories={"Sky": ["Sunny", "Rainy"]}, pos_label="Yes").fit(*negative)
    assert [h.as_rule() for h in model.general_boundary_] == ["Sky = Sunny"]
    with pytest.raises(ValueError, match="column 'Sky' holds 'Suny' at row 0"):
        model.predict(days.data.replace("Sunny", "Suny"))


@pytest.mark.parametrize(
    ("categories", "message"),
    [
        ([["Sunny"]], "1 lists, and X has 6"),
        ({"Sky": ["Sunny"]}, r"names \['Sky'\]"),
        ({"x0": "Sunny"}, "must list the values of column 0"),
        ({"x0": ["Sunny"]}, "column 0 holds 'Rainy' at row 2"),
    ],
)
def test_bad_categories_are_explained(categories, message):
    with pytest.raises(ValueError, match=message):
        CandidateElimination(categories=categories).fit(X, y)


def near_misses(n_pairs, n_columns):
    """Each negative differs from the one positive in its own two columns."""
    rows = np.zeros((1 + n_pairs, n_columns), int)
    rows[1:, : 2 * n_pairs] = np.eye(n_pairs).repeat(2, axis=1)
    return rows, np.arange(1 + n_pairs) == 0


def test_a_vast_space_is_counted_exactly():
    rows, labels = near_misses(5, 1200)
    model = CandidateElimination().fit(rows, labels)
    assert model.version_space_size_ == 3**5 * 2**1190
    queries = np.eye(1200, dtype=int)[[0, 1199]]
    assert model.count_votes(queries).tolist() == [3**4 * 2**1190, 3**5 * 2**1189]
    assert model.predict_proba(queries)[:, 1].tolist() == [1 / 3, 1 / 2]
    assert model.next_query(queries) == 1
    with pytest.raises(ValueError, match="limit of 10,000"):
        model.list_version_space()


def test_a_vote_that_rounds_to_one_is_not_unanimous():
    rows = np.vstack([np.zeros(70, int), np.ones(70, int)])
    model = CandidateElimination().fit(rows, [1, 0])
    almost_none = [[0] + [1] * 69]
    assert model.count_votes(almost_none).tolist() == [1]
    assert model.predict_proba(almost_none)[0, 0] == 1.0
    assert model.predict_unanimous(almost_none).tolist() == [None]


def test_the_limits_are_exact():
    rows, labels = near_misses(4, 8)
    assert len(CandidateElimination(max_hypotheses=16).fit(rows, labels).general_boundary_) == 16
    with pytest.raises(ValueError, match="limit of max_hypotheses=15"):
        CandidateElimination(max_hypotheses=15).fit(rows, labels)
    assert ListThenEliminate(max_hypotheses=3**8 + 1).fit(rows, labels).version_space_size_ == 81
    with pytest.raises(ValueError, match="Use CandidateElimination"):
        ListThenEliminate(max_hypotheses=3**8).fit(rows, labels)


def test_a_boundary_that_swells_only_on_the_way_is_no_obstacle():
    rows, labels = near_misses(30, 60)
    rows = np.vstack([rows, np.arange(60) % 2])
    model = CandidateElimination().fit(rows, np.append(labels, True))
    assert model.general_boundary_ == [Hypothesis([0, Hypothesis.ANY] * 30)]


def test_a_row_number_among_negatives_alone_is_refused():
    with pytest.raises(ValueError, match="beyond the limit"):
        CandidateElimination(pos_label=1).fit(np.arange(30_000)[:, None], np.zeros(30_000))
