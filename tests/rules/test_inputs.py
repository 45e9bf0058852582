"""The container and the dtype of the data change nothing, and the data are never changed."""

from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from skcourse._utils import arrays, copies
from tests.rules.case import assert_same, naming, outputs
from tests.rules.discovery import is_first_of_its_class

CONTAINERS = {
    "list": np.ndarray.tolist,
    "float32": lambda X: X.astype(np.float32),
    "uint8": lambda X: X.astype(np.uint8),
    "big-endian": lambda X: X.astype(">f8"),
    "object": lambda X: X.astype(object),
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "pandas": lambda X: pd.DataFrame(X, index=np.arange(len(X))[::-1]),
    "pandas-nullable": lambda X: pd.DataFrame(X).astype("Int64"),
    "pandas-categorical": lambda X: pd.DataFrame(X).astype("category"),
    "polars": lambda X: pl.DataFrame(X, orient="row"),
}


def test_any_container_gives_the_same_result(case):
    """A class reads its input in one way, but what float32 changes depends on the solver."""
    (X, y), expected = case.data(), outputs(case.fitted(), case.queries())
    for container in CONTAINERS if is_first_of_its_class(case) else ["float32"]:
        convert, is_single = CONTAINERS[container], container == "float32" and case.keeps_float32
        targets = pl.Series(y) if container == "polars" else y.tolist()
        with naming(container):
            model = case.new()
            if (
                "categorical" in container
                and vars(model).get("categorical_features") == "from_dtype"
            ):
                model.set_params(categorical_features=None)  # or else this dtype is meant to matter
            actual = outputs(model.fit(convert(X), targets), convert(case.queries()))
            assert_same(actual, expected, 1e-4 if is_single else 1e-12)
            if is_single:
                assert {found.dtype.name for found in actual.values()} - {"int64"} == {"float32"}


def is_online_lms(case):
    """On rows that stay sparse it does not centre, and so takes other steps to the same minimum."""
    model = getattr(case.estimator, "estimator", case.estimator)
    return type(model).__name__.startswith("LMS") and isinstance(model.batch_size, int)


@pytest.mark.where(test=lambda case: get_tags(case.estimator).input_tags.sparse)
@pytest.mark.filterwarnings("ignore:The perceptron still made")  # the zeros mix the classes
@pytest.mark.parametrize("stays_sparse", [True, False])
def test_sparse_input_gives_the_same_result(case, stays_sparse, monkeypatch):
    (X, y), queries = case.data(), case.queries()
    X[::4, 0] = X[1::3, 2] = queries[::2, 1] = 0
    if stays_sparse:  # by default, so small a table is made dense
        monkeypatch.setattr(arrays, "_NEVER_DENSE_ENTRIES", 0)
    reference = sparse.lil_array(X) if stays_sparse and is_online_lms(case) else X
    expected = outputs(case.new().fit(reference, y), queries)
    formats = [sparse.csr_array, sparse.csc_matrix, sparse.coo_array]
    for convert in formats if is_first_of_its_class(case) else formats[:1]:
        with naming(convert.__name__):
            assert sparse.issparse(arrays.dense_if_cheaper(convert(X))) == stays_sparse
            actual = outputs(case.new().fit(convert(X), y), convert(queries))
            assert_same(actual, expected, case.tolerance)


# These keep a number for each column: a weight, a way back, or a spread.
LEARN_BY_COLUMN = {"KernelTikhonovRegressor-linear", "KernelPCA-inverse", "KernelCCA"}


@pytest.mark.where(test=lambda case: get_tags(case.estimator).input_tags.sparse)
@pytest.mark.where(test=lambda case: case.has("gamma") or case.has("metric"))
@pytest.mark.where(test=lambda case: case.name not in LEARN_BY_COLUMN)
def test_empty_columns_of_a_sparse_matrix_cost_nothing(case, monkeypatch):
    """A single vector as wide as these rows would take 8 TB."""
    # The order in which rows are visited or drawn must not follow the positions of the columns.
    project = copies.projection
    monkeypatch.setattr(copies, "projection", lambda X: 0 * project(X) + np.ravel(X.sum(axis=1)))

    def widened(X):
        X = sparse.csr_array(X)
        columns = X.indices.astype(np.int64) << 38
        return sparse.csr_array((X.data, columns, X.indptr.astype(np.int64)), (X.shape[0], 2**40))

    (X, y), queries = case.data(), case.queries()
    model = case.new(**({"gamma": 1e-3} if case.has("gamma") else {}))
    expected = outputs(model.fit(X, y), queries)
    assert_same(outputs(model.fit(widened(X), y), widened(queries)), expected, 1e-2)


@pytest.mark.where(test=is_first_of_its_class)
def test_read_only_memory_maps_are_enough(case, tmp_path):
    def mapped(array, name):
        np.save(tmp_path / name, array)
        return np.load(tmp_path / f"{name}.npy", mmap_mode="r")

    X, y = case.data()
    weights = {"sample_weight": mapped(np.ones(len(X)), "w")} if case.takes_weights else {}
    model = case.new().fit(mapped(X, "X"), mapped(y, "y"), **weights)
    expected = outputs(case.fitted(), case.queries())
    assert_same(outputs(model, mapped(case.queries(), "queries")), expected, 1e-12)


def test_inputs_are_never_changed(case):
    X, y = case.data()
    weight = np.arange(len(X)) % 3.0
    model = case.new().fit(X, y, **({"sample_weight": weight} if case.takes_weights else {}))
    outputs(model, X)
    np.testing.assert_array_equal(X, case.data()[0])
    np.testing.assert_array_equal(y, case.data()[1])
    np.testing.assert_array_equal(weight, np.arange(len(X)) % 3.0)


def test_a_model_outlives_changes_to_its_training_data(case):
    X, y = case.data()
    model = case.new().fit(X, y)
    before = outputs(model, case.queries())
    X[:], y[:] = 0, 0
    assert_same(outputs(model, case.queries()), before)


@pytest.mark.where(test=lambda case: is_classifier(case.estimator) and is_first_of_its_class(case))
def test_labels_are_only_names(case):
    X, y = case.data()
    codes = (y > 0).astype(int)
    expected = case.new().fit(X, codes).predict(case.queries())
    for names, convert in product(
        [["no", "yes"], [False, True], [-7, 2**62]],
        [np.asarray, list, pd.Series, pd.Categorical, pl.Series],
    ):
        with naming((names, convert)):
            model = case.new().fit(X, convert([names[code] for code in codes]))
            assert model.classes_.tolist() == names
            assert model.predict(case.queries()).tolist() == [names[code] for code in expected]
