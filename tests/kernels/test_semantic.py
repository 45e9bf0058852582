import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import svm
from sklearn.model_selection import GridSearchCV

from skcourse.kernel_methods import KernelKMeans, KernelPCA, KernelTikhonovRegressor
from skcourse.kernels import Normalized, Semantic
from skcourse.svm import SVC
from tests.kernel_methods.memory import peak_bytes

RNG = np.random.default_rng(0)
VECTORS = RNG.normal(size=(30, 6)) * (RNG.random((30, 6)) < 0.4)
SIMILARITY = VECTORS @ VECTORS.T
BAGS, OTHERS = RNG.poisson(0.2, (40, 30)), RNG.poisson(0.2, (7, 30))
BAGS[3] = 0


@pytest.mark.parametrize(("name", "matrix"), [("similarity", SIMILARITY), ("vectors", VECTORS)])
@pytest.mark.parametrize("held", [np.asarray, np.ndarray.tolist, sparse.coo_matrix])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, sparse.csr_matrix])
def test_every_hook_is_the_plain_formula(name, matrix, held, convert):
    kernel, expected = Semantic(**{name: held(matrix)}), BAGS @ SIMILARITY @ OTHERS.T
    assert_allclose(kernel(convert(BAGS), OTHERS), expected, atol=1e-12)
    # Calling the kernel would make so small a sparse matrix dense.
    A, B = kernel.prepare(convert(1.0 * BAGS)), kernel.prepare(convert(1.0 * OTHERS))
    assert_allclose(kernel.gram(A, B), expected, atol=1e-12)
    assert_allclose(kernel.diagonal(A), np.diag(BAGS @ SIMILARITY @ BAGS.T), atol=1e-12)
    for weights in (np.arange(7.0), np.arange(14.0).reshape(7, 2)):
        assert_allclose(kernel.weighted_sum(A, B, weights), expected @ weights, atol=1e-10)


@pytest.mark.parametrize("name", ["similarity", "vectors"])
def test_bags_over_many_terms_stay_sparse(name):
    """Terms 2t and 2t + 1 are synonyms."""
    n_terms, rng = 200_000, np.random.default_rng(0)
    terms = np.arange(n_terms)
    vectors = sparse.csr_array((np.ones(n_terms), (terms, terms // 2)))
    kernel = Semantic(**{name: vectors if name == "vectors" else vectors @ vectors.T})
    y = np.arange(300) % 2
    meanings = np.column_stack([y, rng.integers(2, n_terms // 2, (300, 2))]).ravel()
    even, odd = (
        sparse.csr_array((np.ones(900), (np.arange(900) // 3, 2 * meanings + k)), (300, n_terms))
        for k in (0, 1)
    )

    def work():
        assert_allclose(kernel(even, odd), (even @ even.T).toarray())
        for own in (kernel, Normalized(kernel)):
            assert SVC(kernel=own).fit(even, y).score(odd, y) == 1
        assert KernelTikhonovRegressor(kernel=kernel).fit(even, y).score(odd, y) > 0.99
        assert KernelKMeans(2, kernel=kernel, random_state=0).fit(even).predict(odd).sum() == 150
        first = KernelPCA(1, kernel=kernel).fit(even).transform(odd)[:, 0]
        assert abs(np.corrcoef(first, y)[0, 1]) > 0.99

    assert peak_bytes(work) < 8 * 300 * n_terms / 10


def test_a_search_tries_both_forms():
    y, grid = (
        BAGS @ VECTORS[:, 0] > 0,
        {"kernel": [Semantic(SIMILARITY), Semantic(vectors=VECTORS)]},
    )
    search = GridSearchCV(SVC(tol=1e-8), grid, cv=2, error_score="raise").fit(BAGS, y)
    assert np.ptp(search.cv_results_["mean_test_score"]) == 0
    expected = svm.SVC(kernel="linear", tol=1e-8).fit(BAGS @ VECTORS, y)
    assert_allclose(
        search.decision_function(OTHERS), expected.decision_function(OTHERS @ VECTORS), atol=1e-4
    )


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (Semantic(), "either similarity or vectors"),
        (Semantic(SIMILARITY, vectors=VECTORS), "not both"),
        (Semantic(VECTORS), "square and symmetric"),
        (Semantic(np.triu(SIMILARITY)), "square and symmetric"),
        (Semantic(vectors=VECTORS * np.nan), "finite numbers"),
        (Semantic(vectors=VECTORS[:5]), "knows 5 terms"),
    ],
)
def test_a_bad_matrix_is_explained(kernel, message):
    with pytest.raises(ValueError, match=message):
        kernel(BAGS)
