import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Perceptron

from skcourse.linear_model import LMSClassifier, PerceptronClassifier, TikhonovClassifier

SQUARE = [[0, 0], [0, 1], [1, 0], [1, 1]]
overlapping = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def history_of(X, signs, n_epochs, bias_input=1):
    """The weights after each visit, which the variants need, and the number of mistakes."""
    rows = np.tile(np.column_stack([X, np.full(len(X), bias_input)]), (n_epochs, 1))
    weights, history, mistakes = np.zeros(rows.shape[1]), [], 0
    for row, sign in zip(rows, np.tile(signs, n_epochs), strict=True):
        if sign * (row @ weights) <= 0:
            weights, mistakes = weights + sign * row, mistakes + 1
        history.append(weights)
    return np.array(history), mistakes


def noisy(n_rows=80, n_columns=5):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    return X, np.where(X[:, 0] + 0.5 * rng.normal(size=n_rows) > 0, 1, -1)


@overlapping
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("variant", ["last", "averaged"])
def test_the_variants_keep_the_last_or_the_mean_weights(variant, fit_intercept):
    X, y = noisy()
    history, mistakes = history_of(X, y, 7, fit_intercept)
    options = {"variant": variant, "fit_intercept": fit_intercept, "eta0": 0.5}
    model = PerceptronClassifier(max_iter=7, shuffle=False, **options).fit(X, y)
    expected = history[-1] if variant == "last" else history.mean(axis=0)
    assert_allclose(np.append(model.coef_, model.intercept_), 0.5 * expected, atol=1e-12)
    assert model.n_mistakes_ == mistakes == model.mistake_curve_.sum()


@pytest.mark.parametrize("seed", range(30))
def test_makes_no_more_mistakes_than_the_bound(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, rng.integers(1, 12))) * rng.uniform(0.7, 3)
    X = X[rng.integers(0, 150, 150)]  # with repeated rows
    rows = np.column_stack([X, np.ones(150)])
    normal = np.append(rng.normal(size=X.shape[1]), rng.uniform(-0.2, 0.2))
    distances = rows @ normal / np.linalg.norm(normal)
    kept = np.abs(distances) > rng.uniform(0.05, 0.8)
    bound = (np.linalg.norm(rows[kept], axis=1).max() / np.abs(distances[kept]).min()) ** 2
    model = PerceptronClassifier(max_iter=int(bound) + 1, shuffle=seed % 2 == 0, random_state=seed)
    assert model.fit(X[kept], distances[kept] > 0).score(X[kept], distances[kept] > 0) == 1
    assert 1 <= model.n_mistakes_ <= bound


def test_the_bound_is_tight_on_orthogonal_rows():
    # R = 1 and γ = 1/√20.
    model = PerceptronClassifier(fit_intercept=False).fit(np.eye(20), np.arange(20) % 2)
    assert model.n_mistakes_ == 20


@pytest.mark.parametrize("variant", ["last", "pocket"])
def test_learns_nand_from_every_seed_and_ends_on_a_clean_epoch(variant):
    for seed in range(30):
        model = PerceptronClassifier(variant=variant, random_state=seed).fit(SQUARE, [1, 1, 1, 0])
        assert model.score(SQUARE, [1, 1, 1, 0]) == 1
        assert model.converged_
        assert_array_equal(model.mistake_curve_[:, 0] > 0, [True] * (model.n_iter_ - 1) + [False])


def test_the_mean_of_the_weights_separates_the_classes_too():
    X, signs = [[1], [2], [3], [4], [30]], [-1, -1, 1, 1, 1]
    for seed in range(10):
        model = PerceptronClassifier(variant="averaged", random_state=seed).fit(X, signs)
        assert (model.score(X, signs), model.converged_) == (1, True)
    model.set_params(shuffle=False).fit(X, signs)
    mean = history_of(X, signs, model.n_iter_)[0].mean(axis=0)
    assert_allclose(np.append(model.coef_, model.intercept_), mean)
    with pytest.warns(ConvergenceWarning, match="the mean of its weights does not yet"):
        assert not model.set_params(max_iter=model.n_iter_ - 1).fit(X, signs).converged_


def test_separates_what_least_squares_does_not():
    X, y = [[1], [2], [3], [4], [30]], [-1, -1, 1, 1, 1]
    assert PerceptronClassifier(random_state=0).fit(X, y).score(X, y) == 1
    assert (
        TikhonovClassifier(0).fit(X, y).score(X, y) == LMSClassifier().fit(X, y).score(X, y) == 0.8
    )


@pytest.mark.parametrize("variant", ["last", "pocket", "averaged"])
def test_warns_on_xor(variant):
    with pytest.warns(ConvergenceWarning, match="linearly separable"):
        model = PerceptronClassifier(variant=variant, max_iter=30).fit(SQUARE, [0, 1, 1, 0])
    assert (model.n_iter_, model.converged_) == (30, False)


@overlapping
def test_the_pocket_only_improves_and_beats_the_last_weights():
    X, y = noisy(300)

    def scores(variant):
        model = PerceptronClassifier(variant=variant, random_state=0)
        return np.array([model.set_params(max_iter=n).fit(X, y).score(X, y) for n in range(1, 20)])

    pocket, last = scores("pocket"), scores("last")
    assert (np.diff(pocket) >= 0).all()
    assert (pocket >= np.maximum.accumulate(last)).all()


@overlapping
def test_the_pocket_tries_the_weights_with_the_longest_run():
    X, y = noisy()
    history = history_of(X, y, 1)[0]
    distinct, runs = np.unique(history, axis=0, return_counts=True)
    model = PerceptronClassifier(variant="pocket", max_iter=1, shuffle=False).fit(X, y)
    assert_allclose(np.append(model.coef_, model.intercept_), distinct[runs.argmax()])
    assert not np.allclose(distinct[runs.argmax()], history[-1])


def test_many_classes_go_one_against_the_rest():
    X, y = load_iris(return_X_y=True)
    X = np.rint(10 * X)
    with pytest.warns(ConvergenceWarning, match=r"\[1, 2\] against the rest"):
        ours = PerceptronClassifier(max_iter=20, shuffle=False).fit(X, y)
    theirs = Perceptron(max_iter=20, shuffle=False, tol=None).fit(X, y)
    assert_array_equal(ours.decision_function(X), theirs.decision_function(X))


@overlapping
@pytest.mark.parametrize("shuffle", [True, False])
def test_weights_are_repeats(shuffle):
    (X, y), counts = noisy(), np.arange(80) % 4
    weighted, repeated = (
        PerceptronClassifier(max_iter=5, shuffle=shuffle, random_state=0).fit(*arguments)
        for arguments in [(X, y, counts), (X.repeat(counts, 0), y.repeat(counts))]
    )
    assert_array_equal(weighted.coef_, repeated.coef_)
    assert weighted.n_mistakes_ == repeated.n_mistakes_


@overlapping
@pytest.mark.parametrize("factor", [1e-6, 1, 1e12])
def test_weights_of_any_size_move_the_boundary(factor):
    X, y = noisy(300)
    model = PerceptronClassifier(variant="averaged", max_iter=20, random_state=0)
    assert np.mean(model.fit(X, y, factor * np.where(y > 0, 9, 1)).predict(X) > 0) > 0.6


@overlapping
@pytest.mark.parametrize("variant", ["last", "pocket", "averaged"])
def test_a_large_sparse_matrix_equals_its_dense_copy(variant):
    X, y = noisy(3000, 100)
    X, y = np.rint(X) * (np.abs(X) > 2.3), y * (np.arange(3000) % 5 > 0)
    model = PerceptronClassifier(variant=variant, max_iter=3, shuffle=False)
    assert_array_equal(model.fit(sparse.csr_array(X), y).coef_, model.fit(X, y).coef_)
