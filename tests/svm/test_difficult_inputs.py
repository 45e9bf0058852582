"""Small inputs on which SVM implementations are known to hang or to be wrong."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from skcourse.exceptions import NotSeparableError
from skcourse.svm import SVC, SVR

every_solver = pytest.mark.parametrize("solver", ["auto", "smo", "qp"])
XOR = [[1, 1], [-1, -1], [1, -1], [-1, 1]], [0, 0, 1, 1]


def column(*values):
    return np.array(values, dtype=float)[:, None]


@every_solver
@pytest.mark.slow
def test_an_unscaled_cubic_kernel_is_solved_or_warned_about(solver):
    X, y = column(100, 200, 300, 400), [0, 1, 0, 1]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = SVC(kernel="poly", gamma=1, solver=solver).fit(X, y)
    warned = [warning.category for warning in caught] == [ConvergenceWarning]
    assert warned == model.fit_status_
    assert warned or model.duality_gap_ < 1e-2


@every_solver
@pytest.mark.parametrize("data", [(column(0, 1, 2), [0, 1, 0]), XOR, (column(1, 1), [0, 1])])
def test_a_hard_margin_is_refused_where_there_is_none(data, solver):
    with pytest.raises(NotSeparableError, match=r"Classes 0 and 1 .* finite C"):
        SVC(kernel="linear", C=np.inf, solver=solver).fit(*data)


@every_solver
def test_a_kernel_gives_xor_a_hard_margin(solver):
    model = SVC(kernel="poly", degree=2, gamma=1, coef0=1, C=np.inf, solver=solver, tol=1e-9)
    model.fit(*XOR)
    np.testing.assert_allclose(np.abs(model.dual_coef_), 1 / 8)
    assert model.margin_ == pytest.approx(2 * np.sqrt(2))


@every_solver
def test_a_hard_tube(solver):
    model = SVR(kernel="linear", C=np.inf, epsilon=0.5, solver=solver)
    assert model.fit(column(0, 1, 2), [0, 2, 4]).coef_.item() == pytest.approx(1.5)
    with pytest.raises(NotSeparableError, match="epsilon"):
        model.fit(column(0, 1, 2), [0, 2, 0])


@every_solver
@pytest.mark.parametrize("C", [1, np.inf])
@pytest.mark.parametrize("scale", [1e4, 1e8])
def test_large_features_keep_the_widest_margin(scale, C, solver):
    model = SVC(kernel="linear", C=C, solver=solver).fit(scale * column(0, 1, 3, 4), [0, 0, 1, 1])
    assert model.coef_.item() * scale == pytest.approx(1)
    assert model.margin_ == pytest.approx(2 * scale)


@every_solver
def test_a_row_without_weight_shifts_no_index(solver):
    model = SVC(kernel="linear", C=100, solver=solver)
    model.fit(column(9, 0, 1, 3, 4), [0, 0, 0, 1, 1], sample_weight=[0, 1, 1, 1, 1])
    assert model.support_.tolist() == [2, 3]
    np.testing.assert_allclose(model.decision_function(column(0, 5)), [-2, 3])


def test_a_row_without_weight_does_not_set_gamma():
    model = SVC().fit(column(0, 1, 2, 3, 100), [0, 0, 1, 1, 1], sample_weight=[1, 1, 1, 1, 0])
    assert model.kernel_.gamma == pytest.approx(0.8)


def test_a_class_without_weight_is_absent():
    model = SVC(class_weight={"b": 0}).fit(column(0, 1, 2), ["a", "b", "c"])
    assert model.classes_.tolist() == ["a", "c"]


def test_unscaled_breast_cancer_reaches_the_optimum():
    X, y = load_breast_cancer(return_X_y=True)
    model = SVC(kernel="linear", C=100).fit(X, y)
    slack = (1 - (2 * y - 1) * (X @ model.coef_[0] + model.intercept_)).clip(min=0)
    assert (model.coef_**2).sum() / 2 + 100 * slack.sum() == pytest.approx(2892.09, abs=0.01)


@every_solver
def test_without_a_free_support_vector_the_intercept_is_the_midpoint(solver):
    model = SVC(kernel="linear", C=0.01, solver=solver).fit(column(-1, 2), [0, 1])
    assert model.intercept_.item() == pytest.approx(-0.015)


def test_a_callable_sees_only_the_support_vectors_to_predict():
    seen = []

    def kernel(A, B):
        seen.append(len(B))
        return rbf_kernel(A, B, gamma=0.01)

    X = np.arange(40.0)[:, None]
    model = SVC(kernel=kernel, C=100).fit(X, X[:, 0] >= 20)
    seen.clear()
    model.predict([[3.0]])
    assert sum(seen) == len(model.support_) < 10


def test_a_callable_gets_texts_and_frames_as_they_came():
    def shared_letters(A, B):
        return [[len(set(a) & set(b)) for b in B] for a in A]

    model = SVC(kernel=shared_letters).fit(["ab", "ba", "xy", "yz"], [0, 0, 1, 1])
    assert model.predict(["bb", "zy"]).tolist() == [0, 1]
    frame = pd.DataFrame({"age": [1, 2, 8, 9]})
    model = SVC(kernel=lambda A, B: np.outer(A["age"], B["age"])).fit(frame, [0, 0, 1, 1])
    assert model.predict(frame).tolist() == [0, 0, 1, 1]


def test_tiny_targets_are_fitted_as_well_as_large_ones():
    X = np.linspace(0, 3, 50)[:, None]
    y = np.sin(X[:, 0])
    tiny = SVR(C=1e-8, epsilon=1e-10).fit(X, 1e-8 * y).predict(X)
    np.testing.assert_allclose(1e8 * tiny, SVR(epsilon=0.01).fit(X, y).predict(X), atol=2e-3)


def test_a_tube_that_holds_every_target_needs_no_support_vector():
    model = SVR(epsilon=5).fit(column(0, 1, 2), [1, 2, 3])
    assert len(model.support_) == 0
    assert model.predict(column(7)).item() == 2


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (SVC(kernel="precomputed"), np.ones((2, 3)), "square"),
        (SVC(kernel=lambda A, B: np.ones(3)), [[0], [1]], "one value for each pair"),
        (SVC(kernel="poly", degree=400, gamma=1), [[10], [20]], "NaN or infinity"),
        (SVC(class_weight={0: 1, 2: 1}), [[0], [1]], "class_weight names"),
        (SVC(), pd.DataFrame({"age": [1, 2], "town": ["a", "b"]}), "column 'town'"),
    ],
)
def test_bad_input_is_explained(model, X, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, [0, 1])


@pytest.mark.parametrize("model", [SVC(), SVR()])
@pytest.mark.parametrize(("y", "message"), [({0, 1}, "Got a set"), (sparse.eye(2, 1), "dense")])
def test_a_target_in_the_wrong_container_is_explained(model, y, message):
    with pytest.raises(TypeError, match=message):
        model.fit([[0], [1]], y)


@every_solver
def test_an_indefinite_kernel_gives_no_hard_tube(solver):
    with pytest.raises(NotSeparableError, match="finite C"):
        SVR(C=np.inf, kernel="sigmoid", solver=solver).fit(column(3, 0, 0, -2), [1, 0, 1, 2])


@every_solver
@pytest.mark.parametrize("estimator", [SVC, SVR])
@pytest.mark.parametrize("C", [1e12, 1e300, np.inf])
def test_an_indefinite_kernel_gives_numbers_or_a_refusal(C, estimator, solver):
    rng = np.random.default_rng(0)
    for kernel in ["sigmoid", "poly", "precomputed"] * 3:
        X, y = rng.integers(-3, 4, (6, 6)), [0, 1, *rng.integers(0, 3, 4)]
        X = X + X.T if kernel == "precomputed" else X[:, :1]
        model = estimator(C=C, kernel=kernel, coef0=-2, solver=solver)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            try:
                model.fit(X, y)
            except NotSeparableError:
                assert np.isinf(C)
                continue
        assert len(caught) == model.fit_status_
        assert np.isfinite(model.intercept_).all()
        assert np.isfinite(model.dual_coef_).all()
        assert not np.isnan([model.dual_objective_, model.duality_gap_]).any()


@pytest.mark.parametrize("estimator", [SVC, SVR])
def test_rows_of_negative_weight_are_dropped_with_a_warning(estimator):
    X, y = column(0, 1, 2, 3, 4, 5), np.array([0, 1, 0, 1, 0, 1])
    weight = np.array([1, -0.2, 1, 1, -0.2, 1])
    with pytest.warns(UserWarning, match="2 rows have a negative") as caught:
        model = estimator().fit(X, y, sample_weight=weight)
    assert caught[0].filename == __file__
    without = estimator().fit(X[weight > 0], y[weight > 0])
    np.testing.assert_array_equal(model.dual_coef_, without.dual_coef_)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_pruned_model_answers_from_its_public_attributes(kernel):
    X, y = load_iris(return_X_y=True)
    model = SVR(kernel=kernel).fit(X, y)
    model.support_vectors_, model.dual_coef_ = model.support_vectors_[:5], model.dual_coef_[:, :5]
    expected = model.kernel_(X, model.support_vectors_) @ model.dual_coef_[0] + model.intercept_
    np.testing.assert_allclose(model.predict(X), expected)
    model.support_vectors_ = model.support_vectors_[:4]
    with pytest.raises(ValueError, match="inconsistent"):
        model.predict(X)


def test_an_edit_in_place_changes_the_answers():
    X, y = load_iris(return_X_y=True)
    model = SVC(decision_function_shape="ovo").fit(X, y)
    before = model.decision_function(X) - model.intercept_
    model.dual_coef_ *= 2
    model.support_vectors_ += 1
    np.testing.assert_allclose(model.decision_function(X + 1) - model.intercept_, 2 * before)


def test_breaking_ties_goes_through_a_subclass_s_decision_function():
    class Contrary(SVC):
        def decision_function(self, X):
            return -super().decision_function(X)

    X, y = load_iris(return_X_y=True)
    assert not (Contrary(break_ties=True).fit(X, y).predict(X[:50]) == 0).any()


def test_a_wholly_empty_column_is_to_be_dropped():
    with pytest.raises(ValueError, match=r"column 'last'.*Drop that column"):
        SVC().fit(pd.DataFrame({"first": [1, 2], "last": np.nan}), [0, 1])


@pytest.mark.parametrize("is_function", [False, True])
def test_a_kernel_that_is_not_symmetric_trains_on_its_symmetric_part(is_function):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 3)), np.arange(60) % 2
    gram = np.exp(X @ X.T / 3) + 0.01 * rng.random((60, 60))
    kernel, rows = "precomputed", gram
    if is_function:
        kernel, rows = lambda A, B: gram[np.ix_(A[:, 0], B[:, 0])], np.arange(60)[:, None]
    with pytest.warns(UserWarning, match="not symmetric"):
        model = SVC(kernel=kernel, tol=1e-9).fit(rows, y)
    expected = SVC(kernel="precomputed", tol=1e-9).fit((gram + gram.T) / 2, y)
    np.testing.assert_allclose(
        model.decision_function(rows), expected.decision_function(gram), 0, 1e-6
    )


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_decision_of_exactly_zero_goes_where_the_built_in_sends_it(n_classes):
    X, y, queries = column(-1, 1, 3)[:n_classes], np.arange(n_classes), column(0, 2)
    ours, theirs = (kind(kernel="linear", C=9).fit(X, y) for kind in (SVC, svm.SVC))
    np.testing.assert_array_equal(ours.predict(queries), theirs.predict(queries))
    np.testing.assert_allclose(ours.decision_function(queries), theirs.decision_function(queries))


@pytest.mark.parametrize(
    ("kernel", "name", "change"),
    [
        ("precomputed", "support_", 10**7),
        ("precomputed", "support_", -(10**7)),
        ("precomputed", "n_support_", [10**7, -(10**7), 0]),
        ("rbf", "n_support_", [10**7, -(10**7), 0]),
    ],
)
def test_an_edited_layout_is_refused(kernel, name, change):
    X = np.random.default_rng(0).normal(size=(30, 30))
    model = SVC(kernel=kernel).fit(X @ X.T, np.arange(30) % 3)
    setattr(model, name, getattr(model, name) + change)
    with pytest.raises(ValueError, match=name):
        pickle.loads(pickle.dumps(model)).predict(X @ X.T)
