import cvxopt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from skcourse.kernel_methods import _mercer
from skcourse.svm import RankSVM
from skcourse.svm._solvers import ranking
from tests.kernel_methods.memory import peak_bytes
from tests.kernel_methods.objects import objects, on_objects


def data(n_rows=24, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, X[:, 0] + np.sin(2 * X[:, 1]) + 0.3 * rng.normal(size=n_rows)


def all_pairs(y, groups=None, weight=None):
    groups = np.zeros(len(y)) if groups is None else groups
    weight = np.ones(len(y)) if weight is None else weight
    better, worse = np.nonzero((y[:, None] > y) & (groups[:, None] == groups))
    return better, worse, weight[better] * weight[worse]


def by_qp(gram, pairs, C):
    """Each row's coefficient and the objective, from the dual with a variable for each pair."""
    better, worse, weight = pairs
    differences, n = np.eye(len(gram))[better] - np.eye(len(gram))[worse], len(better)
    box = cvxopt.spmatrix([-1.0] * n + [1.0] * n, range(2 * n), [*range(n)] * 2)
    found = cvxopt.solvers.qp(
        cvxopt.matrix(differences @ gram @ differences.T),
        cvxopt.matrix(-np.ones(n)),
        box,
        cvxopt.matrix(np.append(np.zeros(n), C * weight)),
        options={"show_progress": False, "abstol": 1e-10, "reltol": 1e-10},
    )
    return np.ravel(found["x"]) @ differences, -found["primal objective"]


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("C", [0.01, 1.0, 100.0])
@pytest.mark.parametrize("is_grouped", [False, True])
def test_it_solves_the_qp_over_all_pairs(kernel, C, is_grouped):
    (X, y), queries = data(), data(10, seed=1)[0]
    groups, weight = None, None
    if is_grouped:
        y, groups, weight = y.round(), np.resize(["b", "a", "b"], 24), 0.5 + np.arange(24) % 4
    model = RankSVM(C=C, kernel=kernel, coef0=1, tol=1e-6).fit(X, y, weight, groups)
    coef, objective = by_qp(model.kernel_(X), all_pairs(y, groups, weight), C)
    assert model.objective_ == pytest.approx(objective, 2e-6)
    assert model.objective_ - model.duality_gap_ <= objective * (1 + 1e-7)
    offset = np.average(model.kernel_(X) @ coef, weights=weight)
    assert_allclose(model.predict(queries), model.kernel_(queries, X) @ coef - offset, atol=5e-3)
    expansion = model.kernel_(queries, model.support_vectors_) @ model.dual_coef_
    assert_allclose(expansion + model.intercept_, model.predict(queries), atol=1e-6)
    if kernel == "linear":
        assert_allclose(model.coef_, coef @ X, atol=5e-3)
    else:
        assert not hasattr(model, "coef_")


@on_objects
def test_objects_and_their_gram_matrix(kind):
    kernel, X, y, queries = objects(kind, 21)
    coef = by_qp(kernel(X), all_pairs(y), 1.0)[0]
    expected = kernel(queries, X) @ coef - np.mean(kernel(X) @ coef)
    for given, rows, ahead in [
        (kernel, X, queries),
        ("precomputed", kernel(X), kernel(queries, X)),
    ]:
        model = RankSVM(C=1, kernel=given, tol=1e-6).fit(rows, y)
        assert_allclose(model.predict(ahead), expected, atol=1e-3)


def test_rows_that_stay_sparse():
    rng = np.random.default_rng(0)
    X, y = sparse.csr_array(1.0 * (rng.random((20, 20_000)) < 0.002)), np.arange(20) % 4
    coef = by_qp((X @ X.T).toarray(), all_pairs(y), 1.0)[0]
    assert_allclose(RankSVM(C=1, kernel="linear", tol=1e-6).fit(X, y).coef_, coef @ X, atol=1e-4)


def test_landmarks_span_the_score_and_all_pairs_fit_it():
    X, y = data()
    model = RankSVM(C=1, n_landmarks=8, tol=1e-6, random_state=0).fit(X, y)
    centring = np.eye(8) - 1 / 8
    cross = model.kernel_(X, model.support_vectors_) @ centring
    own = centring @ model.kernel_(model.support_vectors_) @ centring
    gram = cross @ np.linalg.pinv(own, 1e-10) @ cross.T
    assert model.objective_ == pytest.approx(by_qp(gram, all_pairs(y), 1.0)[1], 2e-6)


def test_only_the_order_within_a_group_matters():
    (X, y), groups = data(60), np.arange(60) % 3
    expected = RankSVM().fit(X, y, groups=groups).predict(X)
    moved = np.exp(y) + 100 * groups
    assert_allclose(RankSVM().fit(X, moved, groups=groups).predict(X), expected, atol=1e-9)
    assert not np.allclose(RankSVM().fit(X, moved).predict(X), expected, atol=0.1)


def test_the_default_c_is_rows_over_pairs():
    X, y = data()
    assert pytest.approx(24 / (24 * 23 / 2)) == RankSVM().fit(X, y).C_


def test_the_score_is_the_share_of_pairs_in_order():
    model, (X, y) = RankSVM().fit(*data()), data(90, seed=1)
    X, groups, weight = X.round(), np.arange(90) % 2, np.arange(90) % 5
    better, worse, counts = all_pairs(y.round(1), groups, weight)
    signs = np.sign(model.predict(X)[better] - model.predict(X)[worse])
    assert (signs == 0).any()
    expected = np.average((1 + signs) / 2, weights=counts)
    assert model.score(X, y.round(1), weight, groups) == pytest.approx(expected)


@pytest.mark.slow
def test_ten_thousand_rows_are_ranked_without_a_list_of_their_pairs():
    X, y = data(10_000)
    model = RankSVM(n_landmarks=30, tol=1e-2, random_state=0)
    assert peak_bytes(model.fit, X, y) < 10_000**2 / 4  # half a byte for each pair
    assert model.score(*data(1000, seed=1)) > 0.88
    f = model.predict(X)[y.argsort()]
    hinge = sum(np.maximum(1 - f[row] + f[:row], 0).sum() for row in range(10_000))
    norm = model.dual_coef_ @ model.kernel_(model.support_vectors_) @ model.dual_coef_
    assert model.objective_ == pytest.approx(norm / 2 + model.C_ * hinge)


def test_few_grades_and_a_hard_margin_take_few_steps():
    """All the rows of a grade then share one score, and thousands of pairs lie on the margin."""
    X = np.random.default_rng(0).normal(size=(200, 20))
    assert RankSVM(C=1000).fit(X, np.digitize(X[:, :5].sum(axis=1), [-1, 1])).n_iter_ < 60


def test_stopping_short_is_reported(monkeypatch):
    monkeypatch.setattr(ranking, "_NARROWEST", 0.5)
    with pytest.warns(ConvergenceWarning, match="duality gap") as caught:
        RankSVM().fit(*data())
    assert caught[0].filename == __file__


def test_what_it_cannot_do_is_explained(monkeypatch):
    X, y = data()
    with pytest.raises(ValueError, match="no pair"):
        RankSVM().fit(X, y, groups=np.arange(24))
    with pytest.raises(ValueError, match="groups needs a label for each row"):
        RankSVM().fit(X, y, groups=[0, 1])
    monkeypatch.setattr(_mercer, "MAX_HELD_FEATURES", 100)
    with pytest.raises(ValueError, match="Use a smaller n_landmarks"):
        RankSVM().fit(X, y)


def test_too_many_rows_are_refused_before_any_pair_is_counted(monkeypatch):
    monkeypatch.setattr("skcourse.svm._rank.Pairs", None)
    X = np.random.default_rng(0).normal(size=(600_000, 8))
    with pytest.raises(ValueError, match="smaller n_landmarks"):
        RankSVM().fit(X, X[:, 0])
