"""Every route of the linear models, forced on the same degenerate tables, gives one model."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import skcourse as sk
from skcourse.linear_model import (
    _base,
    _centred,
    _factorisation,
    _lms,
    _tikhonov,
    _tikhonov_solvers as solvers,
)
from tests.rules.routes.tables import TABLES, labels, targets

on_tables = pytest.mark.parametrize("table", TABLES)
ALPHAS = [0, 1e-7, 1, 1e12]


def spy(owner, name):
    return patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


@pytest.fixture(autouse=True)
def kept_sparse(monkeypatch):
    """Such small tables would be made dense before any sparse route ran."""
    monkeypatch.setattr(_base, "dense_if_cheaper", lambda X: X)


# The route, a function that is made to decline, and one that must then run.
ROUTES = {
    "normal equations": ("columns", None, (_factorisation, "_solve_normal")),
    "qr": ("columns", (_factorisation, "_solve_normal"), (_factorisation, "_by_qr")),
    "rows by cholesky": ("rows", None, (solvers, "_by_cholesky")),
    "rows by qr": ("rows", (solvers, "_by_cholesky"), (solvers, "_by_qr")),
    "iterations": ("iterations", None, (solvers, "solve_iteratively")),
}
DIRECT = [(name, form) for name in list(ROUTES)[:-1] for form in (np.asarray, sparse.csr_array)]
EVERY = [*DIRECT, ("iterations", sparse.csr_array)]


@contextmanager
def forced(name):
    route, declining, expected = ROUTES[name]
    with ExitStack() as stack:
        for module in (solvers, _tikhonov):
            stack.enter_context(patch.object(module, "choose_route", return_value=route))
        if declining:
            stack.enter_context(patch.object(*declining, return_value=None))
        ran = stack.enter_context(spy(*expected))
        yield
    assert ran.called


def by_formula(X, y, alpha):
    """The shortest w that minimises, and the hat matrix, from singular values."""
    centred = X - X[0] - (X - X[0]).mean(axis=0)
    left, values, right = np.linalg.svd(centred, full_matrices=False)
    kept = values > 1e-12 * values[0]
    left, values, right = left[:, kept], values[kept], right[kept]
    coef = right.T @ (values / (values**2 + alpha) * (left.T @ y))
    return coef, left * (values**2 / (values**2 + alpha)) @ left.T + 1 / len(y)


def assert_solves(model, X, y, alpha, tolerance=1e-6):
    coef, hat = by_formula(X, y, alpha)
    assert_allclose(model.predict(X), hat @ y, atol=tolerance)
    assert_allclose(model.coef_, coef, atol=tolerance * np.abs(coef).max())


@on_tables
@pytest.mark.parametrize("alpha", ALPHAS)
@pytest.mark.parametrize(("route", "form"), EVERY)
def test_tikhonov_by_each_route(route, form, alpha, table):
    X, y = TABLES[table], targets(TABLES[table])
    with forced(route):
        model = sk.TikhonovRegressor(alpha).fit(form(X), y)
    assert_solves(model, X, y, alpha)


@on_tables
@pytest.mark.parametrize("route", ["normal equations", "rows by cholesky"])
def test_a_moderate_alpha_keeps_the_faster_factorisations_from_declining(route, table):
    with forced(route), spy(_factorisation, "_by_qr") as qr, spy(solvers, "_by_qr") as row_qr:
        sk.TikhonovRegressor(1).fit(TABLES[table], targets(TABLES[table]))
    assert not qr.called
    assert not row_qr.called


@on_tables
@pytest.mark.parametrize(("route", "form"), EVERY)
def test_tikhonov_along_a_path(route, form, table):
    X, y = TABLES[table], targets(TABLES[table])
    with forced(route):
        path = dict(
            sk.TikhonovRegressor()._fit_path([{"alpha": a} for a in ALPHAS], form(X), y, [])
        )
    for position, alpha in enumerate(ALPHAS):
        assert_solves(path[position], X, y, alpha)


@on_tables
@pytest.mark.parametrize(("route", "form"), DIRECT)
def test_leave_one_out_by_each_route(route, form, table):
    X, y, alphas = TABLES[table], targets(TABLES[table]), [1e-3, 1, 1e12]
    with forced(route):
        model = sk.TikhonovRegressorCV(alphas).fit(form(X), y)
    hats = [by_formula(X, y, alpha)[1] for alpha in alphas]
    expected = [np.mean(((y - hat @ y) / (1 - hat.diagonal())) ** 2) for hat in hats]
    assert_allclose(model.mse_path_, expected, rtol=1e-6)
    assert_solves(model, X, y, model.alpha_)


@on_tables
@pytest.mark.parametrize("model", [sk.TikhonovRegressor(), sk.LMSRegressor(1, tol=1e-10)], ids=repr)
def test_large_tables_that_are_centred_last(model, table):
    X, y = TABLES[table], targets(TABLES[table])
    X = X if table == "far" else X - 0.999 * X.mean(axis=0) * (np.ptp(X, axis=0) > 0)
    with patch.object(_centred, "CACHED_ENTRIES", 8):
        is_near = _centred.CentredData(X, y[:, None], np.ones(len(y)), True)._may_centre_last
        model.fit(X, y)
    assert is_near == (table not in ("far", "collinear"))  # a constant column is all mean
    assert_solves(model, X, y, 1)


@on_tables
@pytest.mark.parametrize("alpha", [0.1, 1e12])
@pytest.mark.parametrize(
    ("has_gram", "form"), [(True, np.asarray), (False, np.asarray), (False, sparse.csr_array)]
)
def test_descent_reaches_the_closed_form(has_gram, form, alpha, table):
    X, y = TABLES[table], targets(TABLES[table])
    with (
        patch.object(_lms, "repays_gram", return_value=has_gram),
        spy(_centred.CentredData, "residual_sums") as read_rows,
    ):
        model = sk.LMSRegressor(alpha).fit(form(X), y)
    assert read_rows.called != has_gram
    assert_allclose(model.predict(X), by_formula(X, y, alpha)[1] @ y, atol=1e-4)


@on_tables
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("batch_size", [1, 8, "full"])
def test_epochs_by_partial_fit_and_by_fit(batch_size, form, table):
    X, y = form(TABLES[table]), targets(TABLES[table])
    settings = {"batch_size": batch_size, "learning_rate": "constant", "shuffle": False}
    whole = sk.LMSRegressor(max_iter=3, tol=None, momentum=0.5, **settings).fit(X, y)
    stream = sk.LMSRegressor(momentum=0.5, **settings)
    for _ in range(3):
        stream.partial_fit(X, y)
    assert_allclose(stream.predict(X), whole.predict(X), atol=1e-6)


@on_tables
@pytest.mark.parametrize("batch_size", [1, 8])
def test_steps_on_sparse_and_dense_rows(batch_size, table):
    X, y = TABLES[table], targets(TABLES[table])
    model = sk.LMSRegressor(
        batch_size=batch_size, standardize=False, max_iter=3, tol=None, random_state=0
    )
    assert_allclose(model.fit(sparse.csr_array(X), y).predict(X), model.fit(X, y).predict(X), 1e-6)


@on_tables
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_perceptron_in_primal_and_dual_form(table):
    # The rule jumps at a margin of 0. Whole numbers keep every sum exact, and so every tie.
    X = np.rint(10 * (TABLES[table] - 0.99999 * TABLES[table].min(axis=0)))
    y, settings = labels(X, 3), {"max_iter": 5, "random_state": 0}
    expected = sk.PerceptronClassifier(**settings).fit(X, y).decision_function(X)
    for model, rows in [
        (sk.PerceptronClassifier(**settings), sparse.csr_array(X)),
        (sk.KernelPerceptronClassifier(kernel="linear", **settings), X),
        (sk.KernelPerceptronClassifier(kernel="linear", cache_size=1e-9, **settings), X),
    ]:
        assert_array_equal(model.fit(rows, y).decision_function(rows), expected)


@on_tables
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "model",
    [
        sk.TikhonovClassifier(),
        sk.TikhonovRegressorCV(),
        sk.PerceptronClassifier(max_iter=3, shuffle=False),
    ],
    ids=repr,
)
def test_empty_columns_are_left_out(model, table):
    X, y = sparse.csr_array(TABLES[table]), labels(TABLES[table])
    step = 40 * X.shape[0]
    spread = sparse.csr_array((X.data, step * X.indices, X.indptr), (X.shape[0], step * X.shape[1]))
    with spy(_base.LinearModel, "_store") as stored:
        coef = model.fit(spread, y).coef_
    assert stored.call_args.args[1].shape[1] == X.shape[1]
    assert_allclose(coef[..., ::step], model.fit(X, y).coef_, rtol=1e-9, atol=1e-12)
    assert np.count_nonzero(coef) == np.count_nonzero(coef[..., ::step])
