import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs, make_circles
from sklearn.exceptions import ConvergenceWarning

from skcourse.kernel_methods import KernelPerceptronClassifier
from skcourse.kernels import RBF, Polynomial
from skcourse.linear_model import PerceptronClassifier

NO_CACHE = 1e-6


def whole_numbers(n_classes, n_rows=300):
    """Overlapping classes, on which the primal and the dual sums are both exact."""
    X, y = make_blobs(n_rows, 3, centers=n_classes, cluster_std=4, random_state=1)
    return np.rint(X), y


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("cache_size", [200, NO_CACHE])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [{"shuffle": False}, {"random_state": 3}, {"random_state": 4, "fit_intercept": False}],
)
def test_the_dual_makes_the_updates_of_the_primal(cache_size, n_classes, settings):
    X, y = whole_numbers(n_classes)
    weight = np.arange(len(y)) % 3
    primal = PerceptronClassifier(max_iter=8, **settings).fit(X, y, weight)
    dual = KernelPerceptronClassifier(
        kernel="linear", max_iter=8, cache_size=cache_size, **settings
    )
    dual.fit(X, y, weight)
    assert dual.n_mistakes_ == primal.n_mistakes_ > 10
    assert_array_equal(dual.mistake_curve_, primal.mistake_curve_)
    assert_array_equal(dual.dual_coef_ @ dual.support_vectors_, primal.coef_)
    assert_array_equal(dual.intercept_, primal.intercept_)
    assert_array_equal(dual.decision_function(X), primal.decision_function(X))


def test_degree_two_is_the_primal_on_the_explicit_features():
    X, y = make_circles(60, noise=0.05, factor=0.5, random_state=0)
    mapped = np.column_stack([X**2, np.sqrt(2) * X[:, 0] * X[:, 1]])
    dual = KernelPerceptronClassifier(kernel=Polynomial(2, 1, 0), shuffle=False).fit(X, y)
    primal = PerceptronClassifier(shuffle=False).fit(mapped, y)
    assert dual.converged_
    assert dual.n_iter_ == primal.n_iter_
    assert_allclose(dual.decision_function(X), primal.decision_function(mapped), atol=1e-10)


@pytest.mark.parametrize("cache_size", [200, NO_CACHE])
def test_each_row_has_its_mistake_count(cache_size):
    X, y = make_circles(80, noise=0.12, factor=0.4, random_state=0)
    gram, signs, alpha = RBF(2)(X) + 1, 2 * y - 1, np.zeros(80, int)
    while (signs * (gram @ (alpha * signs)) <= 0).any():
        for i in range(80):
            alpha[i] += signs[i] * (gram[i] @ (alpha * signs)) <= 0
    model = KernelPerceptronClassifier(gamma=2, shuffle=False, cache_size=cache_size)
    model.fit(np.vstack([X[:1], X]), [1 - y[0], *y], sample_weight=[0] + [1] * 80)
    assert alpha.max() > 1
    assert_array_equal(model.mistakes_, [0, *alpha])
    assert_array_equal(model.support_, np.flatnonzero(alpha) + 1)
    assert_array_equal(model.dual_coef_[0], (alpha * signs)[alpha > 0])
    assert_array_equal(model.predict(X), y)


def test_many_classes_have_a_row_of_counts_each():
    X, y = make_blobs(70, centers=7, cluster_std=0.2, random_state=0)
    model = KernelPerceptronClassifier(gamma=1, random_state=0).fit(X, y)
    assert model.mistakes_.shape == (7, 70)
    assert model.score(X, y) == 1


def test_it_warns_where_the_kernel_cannot_separate():
    model = KernelPerceptronClassifier(kernel="linear", max_iter=20)
    with pytest.warns(ConvergenceWarning, match="epoch 20") as caught:
        model.fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    assert caught[0].filename == __file__
    assert not model.converged_


def test_a_function_that_is_not_symmetric_is_refused():
    with pytest.raises(ValueError, match="not symmetric"):
        KernelPerceptronClassifier(kernel=lambda A, B: A @ B.T + A[:, :1]).fit(*whole_numbers(2))
