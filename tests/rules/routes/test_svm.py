"""Every route of the SVMs, forced on the same degenerate tables, gives one model."""

from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

from skcourse.svm import SVC, SVR, IncrementalSVC, OneClassSVM
from skcourse.svm._solvers import route
from skcourse.svm._solvers.route import Route
from tests.rules.routes.tables import TABLES, labels, targets

ANY_KERNEL = [Route("gram_smo"), Route("smo"), Route("decomposition"), Route("gram_qp")]
LINEAR = [Route("feature_qp"), Route("decomposition", "newton"), Route("gram_smo", "coordinate")]

# At the smallest C, and with ν = 1/2, every multiplier ends at a bound.
MODELS = {
    **{f"two classes, C={C:g}": SVC(C=C, class_weight="balanced") for C in (1e-6, 0.01, 1, 1e3)},
    **{f"three classes, C={C:g}": SVC(C=C, class_weight="balanced") for C in (1e-3, 10)},
    **{f"regression, C={C:g}": SVR(C=C) for C in (1e-4, 1, 100)},
    **{f"one class, nu={nu:g}": OneClassSVM(nu=nu) for nu in (1e-6, 0.5, 0.999)},
}


def problem(table, name, kernel):
    X = TABLES[table]
    y = targets(X) if "regression" in name else labels(X, 3 if "three" in name else 2)
    model = clone(MODELS[name]).set_params(kernel=kernel, tol=1e-6)
    if "three" in name:
        model.set_params(decision_function_shape="ovo")
    return model, X, y


def values(model, X):
    return model.predict(X) if isinstance(model, SVR) else model.decision_function(X)


def assert_one_model(actual, expected, floor=1e-9):
    """Relative to how much f varies, which is very little at a tiny C."""
    assert_allclose(actual, expected, 0, 2e-3 * np.ptp(expected, axis=0).max() + floor)


def fit_by(forced, model, X, y):
    choose = route.choose_route

    def choose_forced(problem, options):
        if options.tol == 0:  # which only asks how SMO finishes what another route began
            return choose(problem, options)
        is_joint = forced in ANY_KERNEL[:2]
        return forced if problem.n_machines == 1 or is_joint else Route("one_by_one")

    with (
        mock.patch.object(route, "choose_route", side_effect=choose_forced) as chosen,
        # The brief trial of SMO would finish such small problems before Newton's method began.
        mock.patch.object(route, "_work_of_trial", return_value=0),
    ):
        model = clone(model).fit(X, y)
    assert chosen.called
    return model


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("table", TABLES)
def test_every_solver_gives_one_model(table, name, kernel):
    model, X, y = problem(table, name, kernel)
    if kernel == "linear" and "one class" in name:
        X = (
            X - X.min(axis=0) + 1
        )  # it measures from the origin, and has w = 0 if the rows hold that
    first, *others = ANY_KERNEL + LINEAR * (kernel == "linear")
    expected = values(fit_by(first, model, X, y), X)
    floor = 1e-9 + 4e-6 * getattr(model, "nu", 0)  # by symmetry, all rows may lie on the boundary
    for forced in others:
        rows = sparse.csr_array(X - X.mean(axis=0)) if forced.start == "coordinate" else X
        if forced.start == "coordinate" and "one class" in name:
            rows = sparse.csr_array(X)
        with mock.patch("skcourse._utils.arrays._NEVER_DENSE_ENTRIES", 0):
            assert_one_model(values(fit_by(forced, model, rows, y), rows), expected, floor)


@pytest.mark.parametrize("name", ["two classes, C=1", "three classes, C=10", "regression, C=1"])
@pytest.mark.parametrize("table", TABLES)
def test_a_warm_start_on_a_stored_matrix_gives_the_model_of_a_cold_one(table, name):
    model, X, y = problem(table, name, "rbf")
    grid = [{"C": C} for C in (1e-9, 1e-4, 1e-3, 1e-2, 1, 100)]
    path = dict(model._fit_path(grid, X, y, [X]))
    assert len(path) == len(grid)
    for place, warm in path.items():
        assert_one_model(
            values(warm, X), values(clone(model).set_params(**grid[place]).fit(X, y), X)
        )


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("name", [name for name in MODELS if "classes" in name])
@pytest.mark.parametrize("table", TABLES)
def test_rows_that_come_in_parts_give_the_model_of_all(table, name, kernel):
    model, X, y = problem(table, name, kernel)
    growing = IncrementalSVC(**model.set_params(gamma=0.3).get_params())
    parts = np.array_split(np.random.default_rng(0).permutation(len(X)), 3)
    for part in parts:
        growing.partial_fit(X[part], y[part])
    assert_one_model(values(growing, X), values(model.fit(X, y), X))


@pytest.mark.parametrize("solver", ["smo", "qp"])
def test_with_every_multiplier_at_its_bound_the_intercept_is_the_middle_of_its_interval(solver):
    X, y = load_wine(return_X_y=True)
    X, y = scale(X[y < 2]), y[y < 2]
    model, grid = SVC(class_weight="balanced", solver=solver), [{"C": 0.001}, {"C": 0.01}]
    cold = [clone(model).set_params(**candidate).fit(X, y) for candidate in grid]
    for fitted in [*cold, *dict(model._fit_path(grid, X, y, [])).values()]:
        sums = fitted.decision_function(X) - fitted.intercept_
        assert len(fitted.support_) == len(X)
        assert fitted.intercept_ == pytest.approx(-(sums[y == 1].max() + sums[y == 0].min()) / 2)
