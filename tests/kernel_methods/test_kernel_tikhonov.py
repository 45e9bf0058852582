import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge

from skcourse.kernel_methods import KernelTikhonovRegressor, _ridge
from skcourse.kernels import RBF, Bilinear, Linear, Mapped, Sigmoid, Spectrum


def data(n_rows=25, n_columns=3):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    return X, 50 + np.sin(2 * X[:, 0]) + X[:, 1] + 0.1 * rng.normal(size=n_rows)


def bordered(gram, y, alpha, weight):
    """c and b from the conditions for a minimum: (K + α/w) c + b = y, and Σ c = 0."""
    ones = np.ones((len(y), 1))
    system = np.block([[gram + np.diag(alpha / weight), ones], [ones.T, 0]])
    *coef, intercept = np.linalg.solve(system, [*y, 0])
    return np.array(coef), intercept


KERNELS = [RBF(0.5), Linear(), Bilinear(np.diag([1, 2, 0])), Linear() ** 2, Sigmoid(1, -1)]


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: type(kernel).__name__)
def test_it_solves_the_bordered_system(kernel):
    (X, y), weight = data(), np.linspace(0.2, 3, 25)
    coef, intercept = bordered(kernel(X), y, 0.3, weight)
    model = KernelTikhonovRegressor(0.3, kernel=kernel).fit(X, y, weight)
    assert_allclose(model.dual_coef_, coef[model.support_], atol=1e-8)
    assert model.intercept_ == pytest.approx(intercept)
    assert_allclose(model.predict(X + 1), kernel(X + 1, X) @ coef + intercept)


def test_without_an_intercept_it_is_kernel_ridge():
    X, y = data(600)
    targets = np.column_stack([y, *X.T, X[:, 0] ** 2])
    ours = KernelTikhonovRegressor(0.1, gamma=0.4, fit_intercept=False).fit(X, targets)
    theirs = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.4).fit(X, targets)
    assert_allclose(ours.predict(X + 0.1), theirs.predict(X + 0.1), atol=1e-9)
    inverse = np.linalg.inv(RBF(0.4)(X) + 0.1 * np.eye(600))
    assert_allclose(ours.loo_residuals_, inverse @ targets / inverse.diagonal()[:, None], atol=1e-9)


@pytest.mark.parametrize("shape", [(25, 3), (25, 23), (25, 24), (25, 60), (20_000, 3)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_with_the_linear_kernel_it_is_ridge(shape, fit_intercept):
    X, y = data(*shape)
    expected = Ridge(2, fit_intercept=fit_intercept).fit(X, y).predict(X + 1)
    model = KernelTikhonovRegressor(2, kernel="linear", fit_intercept=fit_intercept)
    assert_allclose(model.fit(X, y).predict(X + 1), expected)


def test_wide_sparse_rows_stay_sparse():
    dense, y = data(40, 10_000)
    X = sparse.csr_array(dense * (dense > 2.3))
    model = KernelTikhonovRegressor(kernel="linear").fit(X, y)
    assert_allclose(model.predict(X), Ridge().fit(X.toarray(), y).predict(X.toarray()))


def test_a_tiny_penalty_on_huge_columns_is_least_squares():
    X, _ = data()
    model = KernelTikhonovRegressor(1e-6, kernel="linear").fit(X * 1e8, X @ [1, 2, 3])
    assert_allclose(model.predict(np.eye(3) * 1e8), [1, 2, 3])


@pytest.mark.parametrize("kernel", [RBF(0.5), Linear(), Sigmoid(1, -1)], ids=repr)
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_leave_one_out_equals_refitting(kernel, fit_intercept):
    X, y = data(12)
    X[5], y[5], X[7] = X[1], y[1], X[2]
    weight = np.resize([1, 1, 3, 0.4, 0], 12)
    model = KernelTikhonovRegressor(0.3, kernel=kernel, fit_intercept=fit_intercept)
    expected = np.zeros(12)
    for row in np.flatnonzero(weight):
        fewer = weight * ((X[row] != X).any(axis=1) | (y != y[row]))
        expected[row] = y[row] - clone(model).fit(X, y, fewer).predict(X[[row]])[0]
    model.fit(X, y, weight)
    assert_allclose(model.loo_residuals_, expected, atol=1e-8)
    assert model.loo_mse_ == pytest.approx(np.average(expected**2, weights=weight))
    assert not hasattr(model.set_params(leave_one_out=False).fit(X, y), "loo_mse_")


WORDS = ["abab", "bbca", "abab", "cabc", "abab", "bbca", "caab", "bcbc", "abab", "cabc"]


@pytest.mark.parametrize("kind", ["strings", "features", "function", "precomputed"])
def test_copies_of_objects_are_left_out_together(kind):
    y, weight = np.array([1, 2, 1, 2, 1, 2, 0, 1, 5, 2]), np.resize([1, 2, 0.5], 10)
    counts = np.array([[word.count(letter) for letter in "abc"] for word in WORDS]) * [0.3, 1, 0.7]
    gram = np.exp(counts @ counts.T / 7)
    X, kernel = {
        "strings": (WORDS, Spectrum(2)),
        "features": (
            WORDS,
            Mapped(Linear(), lambda words: [[*map(w.count, "abc")] for w in words]),
        ),
        "function": (WORDS, lambda A, B: np.array([[1.0 + (a == b) for b in B] for a in A])),
        "precomputed": (gram * (1 + 2e-16 * np.add.outer(*[np.arange(10) % 3] * 2)), "precomputed"),
    }[kind]
    model, expected = KernelTikhonovRegressor(0.3, kernel=kernel), []
    for row, word in enumerate(WORDS):
        rest = weight * ((np.array(WORDS) != word) | (y != y[row]))
        expected.append(y[row] - clone(model).fit(X, y, rest).predict(X)[row])
    assert_allclose(model.fit(X, y, weight).loo_residuals_, expected, atol=1e-8)


def test_one_row_has_nothing_to_be_predicted_from():
    model = KernelTikhonovRegressor().fit([[1.0]], [3.0])
    assert model.predict([[5.0]]) == 3
    assert model.loo_mse_ == np.inf


def test_the_origin_of_y_does_not_matter():
    X, y = data()
    near, far = (KernelTikhonovRegressor(1e-3).fit(X, y + offset) for offset in (0, 1e9))
    assert_allclose(far.predict(X) - 1e9, near.predict(X), atol=1e-6, rtol=0)


def test_a_penalty_that_is_lost_in_rounding_is_reported(monkeypatch):
    X, y = data(60)
    model = KernelTikhonovRegressor(1e-3, kernel=Linear() ** 2)
    with pytest.warns(ConvergenceWarning, match="Raise alpha") as caught:
        model.fit(X * 1e4, y)
    assert caught[0].filename == __file__
    monkeypatch.setattr(_ridge, "MAX_EIGEN_ROWS", 59)
    with pytest.raises(ValueError, match="not positive definite"):
        model.fit(X * 1e4, y)


@pytest.mark.parametrize("n_alphas", [2, 12])
def test_the_path_equals_ordinary_fits(n_alphas):
    (X, y), weight = data(), np.arange(25) % 3
    alphas, kernels = np.logspace(-3, 2, n_alphas), ["rbf", "linear", RBF(2)]
    candidates = [{"alpha": alpha, "kernel": kernel} for alpha in alphas for kernel in kernels]
    base = KernelTikhonovRegressor()
    models = dict(base._fit_path(candidates, X, y, [], sample_weight=weight))
    assert sorted(models) == list(range(len(candidates)))
    assert vars(base) == vars(KernelTikhonovRegressor())
    for position, model in models.items():
        expected = clone(base).set_params(**candidates[position]).fit(X, y, weight)
        assert vars(model).keys() == vars(expected).keys()
        assert model.alpha == expected.alpha
        assert_allclose(model.predict(X + 0.1), expected.predict(X + 0.1))
        assert_allclose(model.loo_residuals_, expected.loo_residuals_, atol=1e-8)


def test_too_many_objects_are_refused_before_they_are_prepared():
    seen, y = [], np.arange(_ridge.MAX_ROWS + 1.0)

    def read(number):
        seen.append(number)
        return number

    with pytest.raises(ValueError, match="at most 15,000"):
        KernelTikhonovRegressor(kernel=Mapped(RBF(), read)).fit(list(y), y)
    assert len(seen) == 1
    model = KernelTikhonovRegressor(kernel=Mapped(Linear(), read)).fit(list(y), y)
    assert_allclose(model.predict([7.0]), 7, rtol=1e-6)
