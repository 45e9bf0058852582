"""The container and the dtype of the data change nothing, and the data are never changed."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from skcourse._utils import arrays
from tests.rules.case import assert_same, outputs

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


@pytest.mark.parametrize("container", CONTAINERS)
def test_any_container_gives_the_same_result(case, container):
    (X, y), convert = case.data(), CONTAINERS[container]
    model = case.new()
    if (
        container == "pandas-categorical"
        and model.get_params().get("categorical_features") == "from_dtype"
    ):
        model.set_params(categorical_features=None)  # or else this dtype is meant to matter
    model.fit(convert(X), pl.Series(y) if container == "polars" else y.tolist())
    expected = outputs(case.fitted(), case.queries())
    actual = outputs(model, convert(case.queries()))
    is_single = container == "float32" and case.keeps_float32
    assert_same(actual, expected, 1e-4 if is_single else 1e-12)
    if is_single:
        assert {found.dtype.name for found in actual.values()} - {"int64"} == {"float32"}


@pytest.mark.where(test=lambda case: get_tags(case.estimator).input_tags.sparse)
@pytest.mark.parametrize("convert", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@pytest.mark.parametrize("stays_sparse", [True, False])
def test_sparse_input_gives_the_same_result(case, convert, stays_sparse, monkeypatch):
    (X, y), queries = case.data(), case.queries()
    X[::4, 0] = X[1::3, 2] = queries[::2, 1] = 0
    if stays_sparse:  # by default, so small a table is made dense
        monkeypatch.setattr(arrays, "_NEVER_DENSE_ENTRIES", 0)
    assert sparse.issparse(arrays.dense_if_cheaper(convert(X))) == stays_sparse
    actual = outputs(case.new().fit(convert(X), y), convert(queries))
    assert_same(actual, outputs(case.new().fit(X, y), queries), case.tolerance)


@pytest.mark.where(
    test=lambda case: (
        get_tags(case.estimator).input_tags.sparse and (case.has("gamma") or case.has("metric"))
    )
)
def test_empty_columns_of_a_sparse_matrix_cost_nothing(case):
    """A single vector as wide as these rows would take 8 TB."""

    def widened(X):
        X = sparse.csr_array(X)
        columns = X.indices.astype(np.int64) << 38
        return sparse.csr_array((X.data, columns, X.indptr.astype(np.int64)), (X.shape[0], 2**40))

    (X, y), queries = case.data(), case.queries()
    model = case.new(**({"gamma": 1e-3} if case.has("gamma") else {}))
    expected = outputs(model.fit(X, y), queries)
    assert_same(outputs(model.fit(widened(X), y), widened(queries)), expected, 1e-2)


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


@pytest.mark.where(test=lambda case: is_classifier(case.estimator))
@pytest.mark.parametrize("names", [["no", "yes"], [False, True], [-7, 2**62]])
@pytest.mark.parametrize("convert", [np.asarray, list, pd.Series, pd.Categorical, pl.Series])
def test_labels_are_only_names(case, names, convert):
    X, y = case.data()
    codes, names = (y > 0).astype(int), np.array(names)
    model = case.new().fit(X, convert(names[codes].tolist()))
    expected = names[case.new().fit(X, codes).predict(case.queries())]
    assert model.classes_.tolist() == names.tolist()
    assert model.predict(case.queries()).tolist() == expected.tolist()
