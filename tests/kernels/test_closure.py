"""The operations that take functions, columns or decompositions, each against its formula."""

from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from skcourse.kernels import (
    RBF,
    Agreement,
    Constant,
    Convolution,
    DirectSum,
    InverseMultiquadric,
    Linear,
    Mapped,
    Polynomial,
    Rescaled,
    Spectrum,
    Subsets,
    SubsetTree,
    TensorProduct,
    ZeroExtension,
    _parts,
)
from skcourse.svm import SVC

X = np.random.default_rng(0).normal(size=(9, 2))
WORDS = ["banana", "bandana", "a", "cabana", "nab", ""]
RECORDS = [
    (1.0, 5, "banana", {"x", "y"}),
    (2.0, 3, "bandana", {"y"}),
    (0.5, 4, "cabana", set()),
    (1.5, 1, "nab", {"x", "y", "z"}),
]
NAMES = ["size", "age", "text", "tags"]


@pytest.mark.parametrize("container", [np.array, np.ndarray.tolist, pd.DataFrame, sparse.csr_array])
def test_the_explicit_map_of_degree_two(container):
    explicit = Mapped(Linear(), lambda x: (x[0] ** 2, x[1] ** 2, np.sqrt(2) * x[0] * x[1]))
    assert_allclose(explicit(container(X)), Polynomial(degree=2, gamma=1, coef0=0)(X))
    assert_allclose(Mapped(Linear(), lambda x: 2 * x)(container(X)), 4 * X @ X.T)


def test_mapped_goes_between_kinds_of_example():
    lengths = np.array([len(word) for word in WORDS])
    assert_allclose(Mapped(Linear(), len)(WORDS), np.outer(lengths, lengths))
    assert_allclose(Mapped(Subsets(), set)(WORDS), Subsets()([set(word) for word in WORDS]))


def test_a_fitted_transformer_is_a_map_that_survives_cloning():
    scaler = StandardScaler().fit(X)
    kernel = clone(Mapped(RBF(), scaler.transform, vectorized=True))
    assert_allclose(kernel(X.tolist()), RBF()(scaler.transform(X)))
    with pytest.raises(ValueError, match="one entry for each of the 9 rows"):
        Mapped(RBF(), np.sum, vectorized=True)(X)


@pytest.mark.parametrize("inner", [RBF(), Linear(), InverseMultiquadric()], ids=repr)
def test_images_of_different_lengths_are_refused(inner):
    kernel = Mapped(inner, lambda word: [ord(letter) for letter in word])
    with pytest.raises(ValueError, match="Row 1 of X gets 3 numbers"):
        kernel(["ab", "abc"])
    with pytest.raises(ValueError, match="must match"):
        kernel(["ab"], ["abc"])
    with pytest.raises(ValueError, match="must match"):
        kernel.weighted_sum(kernel.prepare(["ab"]), kernel.prepare(["abc"]), np.ones(1))


def test_rescaled():
    expected = np.outer(X[:, 0], X[:, 0])
    assert_allclose(Rescaled(Constant(), lambda x: x[0])(X), expected)
    assert_allclose(Rescaled(RBF(), lambda X: X[:, 0], vectorized=True)(X), expected * RBF()(X))


@pytest.mark.parametrize("answer", [1j, np.nan, "2", None, [1, 2]])
def test_a_factor_must_be_one_real_number(answer):
    with pytest.raises(ValueError, match=r"Row 0 of X .* Rescaled"):
        Rescaled(RBF(), lambda x: answer)(X)


def test_zero_extension():
    holed = X.copy()
    holed[[1, 4], 0] = np.nan
    inside = ~np.isnan(holed[:, 0])
    expected = RBF()(X) * np.outer(inside, inside)
    kernel = ZeroExtension(RBF(), lambda x: not np.isnan(x).any())
    assert_allclose(kernel(holed), expected)
    assert_allclose(kernel(holed[[1, 4]], holed), 0)
    by_table = ZeroExtension(RBF(), lambda X: X.notna().all(axis=1), vectorized=True)
    assert_allclose(by_table(pd.DataFrame(holed)), expected)


def test_zero_extensions_join_kernels_on_different_kinds():
    texts = ZeroExtension(Spectrum(1), lambda x: isinstance(x, str))
    sets = ZeroExtension(Subsets(), lambda x: isinstance(x, set))
    assert (texts + sets)(["aa", {1}, None], ["a", {1, 2}]).tolist() == [[2, 0], [0, 2], [0, 0]]


def test_errors_in_derived_examples_name_the_original_row():
    with pytest.raises(ValueError, match="Row 2 of X"):
        ZeroExtension(SubsetTree(), bool)([None, "(S a)", "(S"])
    with pytest.raises(ValueError, match="Row 1 of X"):
        Convolution(SubsetTree(), lambda text: text.split(";"))(["(S a);(S b)", "(S a);(S"])


def test_agreement_is_a_difference_of_probabilities():
    cuts, q = [-0.5, 0.0, 0.7], np.array([0.5, 0.2, 0.3])
    functions = [lambda x, cut=cut: 1 if x[0] > cut else -1 for cut in cuts]
    answers = X[:, :1] > cuts
    agree = (answers[:, None] == answers) @ q
    assert_allclose(Agreement(functions, 10 * q)(X), agree - (1 - agree), atol=1e-15)


def test_agreement_of_fitted_classifiers():
    y = np.where(X[:, 0] > X[:, 1], 1, -1)
    stump = DecisionTreeClassifier(max_depth=1).fit(X, y)
    kernel = clone(Agreement([stump.predict], vectorized=True))
    assert_allclose(kernel(X), np.outer(stump.predict(X), stump.predict(X)))
    with pytest.raises(ValueError, match=r"must answer −1 or \+1"):
        Agreement([lambda x: x[0] > 0])(X)


@pytest.mark.parametrize(
    "build",
    [
        lambda: -2 * Spectrum(),
        lambda: Spectrum() - Subsets(),
        lambda: Spectrum() ** 0.5,
        lambda: Spectrum() / -2,
        lambda: Spectrum() / Spectrum(),
        lambda: 1 / Spectrum(),
        lambda: Agreement([np.sign, np.sign], [2, -1])([1]),
    ],
)
def test_what_would_not_be_a_kernel_is_refused_with_the_reason(build):
    with pytest.raises(ValueError, match="positive semi-definite"):
        build()


def test_a_kernel_divides_by_a_positive_number():
    assert_allclose((Linear() / 4)(X), X @ X.T / 4)


def over_columns(kind, numbers=("size", "age"), text="text", tags="tags"):
    return kind(
        [("numbers", RBF(), numbers), ("text", Spectrum(2), text), ("tags", Subsets(), tags)]
    )


def parts_by_hand():
    _, _, texts, tags = zip(*RECORDS, strict=True)
    return [RBF()([row[:2] for row in RECORDS]), Spectrum(2)(texts), Subsets()(tags)]


def polars_frame():
    return pl.DataFrame([(*row[:3], sorted(row[3])) for row in RECORDS], NAMES, orient="row")


TABLES = {
    "tuples": lambda: RECORDS,
    "array": lambda: np.array(RECORDS, dtype=object),
    "dicts": lambda: [dict(zip(NAMES, row, strict=True)) for row in RECORDS],
    "pandas": lambda: pd.DataFrame(RECORDS, columns=NAMES, index=[3, 1, 2, 0]),
    "polars": polars_frame,
}


@pytest.mark.parametrize(("kind", "combine"), [(DirectSum, np.sum), (TensorProduct, np.prod)])
@pytest.mark.parametrize("table", TABLES)
def test_one_row_holds_numbers_a_text_and_a_set(kind, combine, table):
    data, expected = TABLES[table](), combine(parts_by_hand(), axis=0)
    kernels = [] if table in ("tuples", "array") else [over_columns(kind)]
    if table != "dicts":
        kernels += [over_columns(kind, slice(2), 2, -1), over_columns(kind, [0, 1], [2], [3])]
    for kernel in kernels:
        assert_allclose(kernel(data), expected)
        model = SVC(kernel=kernel, C=100).fit(data, [0, 1, 0, 1])
        assert model.predict(data).tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("container", [np.array, np.ndarray.tolist, sparse.csc_array])
def test_a_product_of_gaussians_over_columns_is_a_gaussian(container):
    kernel = TensorProduct([("a", RBF(0.3), 0), ("b", RBF(0.3), [1])])
    assert_allclose(kernel(container(X)), RBF(0.3)(X))


def test_errors_name_the_part_and_the_column():
    frame = TABLES["pandas"]()
    with pytest.raises(ValueError, match=r"'text' of DirectSum.*no column 'txt'"):
        over_columns(DirectSum, text="txt")(frame)
    with pytest.raises(ValueError, match=r"'numbers'.*NaN in column 'age', first at row 1"):
        over_columns(DirectSum)(frame.assign(age=[1, np.nan, 2, 3]))
    with pytest.raises(ValueError, match=r"Row 2 of X .*'text' of DirectSum"):
        over_columns(DirectSum)(frame.assign(text=["a", "b", None, "c"]))
    with pytest.raises(ValueError, match="Row 1 of X must be a tuple or dict"):
        over_columns(DirectSum, 0, 2, 3)([RECORDS[0], RECORDS[1][:3]])


@pytest.mark.parametrize(
    "kernels",
    [[], RBF(), [("a", RBF())], [("a", "rbf", 0)], [("a__b", RBF(), 0)], [("a", RBF(), 0)] * 2],
)
def test_a_malformed_list_of_parts_is_explained(kernels):
    with pytest.raises(ValueError, match=r"list of \(name, Kernel, columns\)"):
        SVC(kernel=DirectSum(kernels)).fit(X, X[:, 0] > 0)


def test_parts_are_searched_and_replaced_by_name():
    kernel = over_columns(DirectSum)
    grid = {"kernel__text__length": [1], "kernel__numbers": [Polynomial()]}
    search = GridSearchCV(SVC(kernel=kernel), grid | {"kernel__numbers__degree": [2]}, cv=2)
    chosen = search.fit(TABLES["pandas"](), [0, 1, 0, 1]).best_estimator_.kernel_.get_params()
    assert (chosen["text__length"], chosen["numbers__degree"]) == (1, 2)
    assert kernel.get_params()["text__length"] == 2
    with pytest.raises(ValueError, match="txt"):
        kernel.set_params(txt__length=1)


def cuts(word):
    for i in range(1, len(word)):
        yield word[:i], len(word) - i


@pytest.mark.parametrize("tile", [1024, 4])
def test_convolution_sums_over_pairs_of_decompositions(tile, monkeypatch):
    monkeypatch.setattr(_parts, "_TILE", tile)
    kernel = Convolution([Spectrum(3), RBF(1)], cuts).set_params(k1__length=1, k2=RBF(0.2))

    def value(x, z):
        return sum(
            sum(map(s.count, t)) * np.exp(-0.2 * (i - j) ** 2)
            for s, i in cuts(x)
            for t, j in cuts(z)
        )

    assert_allclose(kernel(WORDS), [[value(x, z) for z in WORDS] for x in WORDS])
    assert_allclose(kernel(["a"], WORDS), 0)


def test_the_spectrum_is_a_convolution():
    assert_allclose(Convolution([Spectrum(1)] * 2, pairwise)(WORDS), Spectrum(2)(WORDS))
    assert_allclose(Convolution(Spectrum(1), list)(WORDS), Spectrum(1)(WORDS))


def test_a_decomposition_needs_one_part_for_each_kernel():
    with pytest.raises(ValueError, match=r"Row 0 of X .* tuple of 3"):
        Convolution([Spectrum()] * 3, cuts)(WORDS)
    with pytest.raises(ValueError, match=r"Row 0 of X gets 6 from decompose"):
        Convolution(Spectrum(), len)(WORDS)


@pytest.mark.parametrize("columns", [0, ["a", 1], slice(1)])
def test_dicts_are_read_by_name_only(columns):
    records, reordered = [{"a": 2, "b": 3}], [{"b": 3, "a": 2}]
    assert DirectSum([("part", Linear(), "a")])(records, reordered) == 4
    with pytest.raises(ValueError, match="any order"):
        DirectSum([("part", Linear(), columns)])(records, reordered)
