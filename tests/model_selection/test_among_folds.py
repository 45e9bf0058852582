"""Work that many folds have in common, and work that no scorer reads."""

import tracemalloc

import numpy as np
import pytest
from sklearn import model_selection as built_in, svm
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import skcourse as sk
from skcourse import kernels, model_selection as ours
from skcourse._spatial.index import Index
from skcourse.svm import _platt

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 3)).round(1)
X[:10] = X[10:20]
Y = (X[:, 0] + RNG.normal(size=90) > 0).astype(int) + (X[:, 1] > 1)


def count_calls(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(1) or function(*a, **k))
    return calls


EXPERIMENTS = {
    "permutations": lambda module, model: module.permutation_test_score(
        model, X, Y, n_permutations=5
    )[1],
    "sizes": lambda module, model: module.learning_curve(
        model, X, Y, train_sizes=np.linspace(0.6, 1, 4)
    )[1:],
    "shuffled sizes": lambda module, model: module.learning_curve(
        model, X, Y, train_sizes=[12, 30, 50, 72], shuffle=True, random_state=0
    )[1:],
}


@pytest.mark.parametrize("experiment", EXPERIMENTS)
@pytest.mark.parametrize(
    "model",
    [
        sk.SVC(gamma=0.5, class_weight="balanced", tol=1e-8),
        sk.SVC(tol=1e-8),
        sk.SVR(gamma=0.5, tol=1e-8),
        sk.KNeighborsClassifier(4),
        sk.KNeighborsRegressor(3, weights="tricube", p=1),
    ],
    ids=repr,
)
def test_the_scores_are_those_of_separate_fits(experiment, model):
    found, expected = (EXPERIMENTS[experiment](module, model) for module in (ours, built_in))
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("experiment", ["permutations", "sizes"])
def test_the_neighbours_are_searched_once(experiment, monkeypatch):
    searches = count_calls(monkeypatch, Index, "search")
    EXPERIMENTS[experiment](ours, sk.KNeighborsClassifier())
    assert len(searches) == 1


@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_each_kernel_value_is_computed_about_once(experiment):
    sizes = []

    def kernel(A, B):
        sizes.append(len(A) * len(B))
        return kernels.RBF(0.5)(A, B)

    EXPERIMENTS[experiment](ours, sk.SVC(kernel=kernel))
    assert sum(sizes) < 1.2 * len(X) ** 2


def test_no_gram_matrix_is_stored_for_fits_that_would_hardly_read_it():
    rows, labels = make_blobs(5000, 5, centers=2, random_state=0)
    search = ours.GridSearchCV(sk.SVC(), {"C": [1, 10, 100]})
    tracemalloc.start()
    search.fit(rows, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 4000**2 / 8


@pytest.mark.parametrize(
    ("scoring", "n_fitted"),
    [(None, 1), ("f1_macro", 1), ("roc_auc", 1), ("neg_log_loss", 7), ("neg_brier_score", 7)],
)
def test_sigmoids_are_fitted_only_for_a_scorer_that_reads_them(scoring, n_fitted, monkeypatch):
    sigmoids = count_calls(monkeypatch, _platt, "fit_sigmoids")
    model = make_pipeline(StandardScaler(), sk.SVC(probability=True, random_state=0))
    search = ours.GridSearchCV(model, {"svc__C": [1, 10]}, scoring=scoring, cv=3).fit(X, Y > 0)
    assert len(sigmoids) == n_fitted
    assert search.predict_proba(X).shape == (90, 2)


@pytest.mark.filterwarnings("ignore:.*probability.*:FutureWarning")
def test_an_unseeded_search_leaves_the_global_generator_where_the_built_in_does():
    results = []
    for module, kind in ((ours, sk.SVC), (built_in, svm.SVC)):
        np.random.seed(0)  # noqa: NPY002
        search = module.GridSearchCV(kind(probability=True, tol=1e-8), {"C": [1, 10]}).fit(X, Y > 0)
        results.append((search.predict_proba(X), np.random.random()))  # noqa: NPY002
    np.testing.assert_allclose(results[0][0], results[1][0], atol=0.01)
    assert results[0][1] == results[1][1]
