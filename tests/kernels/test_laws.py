"""What holds for every kernel on objects, and for every estimator that is given one."""

import pickle

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_limits

from skcourse.kernel_methods import (
    KernelPerceptronClassifier,
    KernelTikhonovRegressor,
    MercerFeatures,
)
from skcourse.kernels import (
    RBF,
    Agreement,
    Convolution,
    DirectSum,
    Mapped,
    Normalized,
    Rescaled,
    Semantic,
    Spectrum,
    Subsequence,
    Subsets,
    SubsetTree,
    TensorProduct,
    WeisfeilerLehman,
    ZeroExtension,
)
from skcourse.linear_model import TikhonovClassifier
from skcourse.neighbors import KNeighborsClassifier
from skcourse.svm import SVC, SVR


def words(n, seed=0):
    """Three classes, each with some letters of its own."""
    rng, y = np.random.default_rng(seed), np.arange(n) % 3
    alphabets = [list("aabbx"), list("cdefx"), list("gghix")]
    return ["".join(rng.choice(alphabets[k], rng.integers(6, 12))) for k in y], y


def as_tree(word):
    middle = len(word) // 2
    return ("L", word) if len(word) <= 1 else ("S", as_tree(word[:middle]), as_tree(word[middle:]))


def as_graph(word):
    graph = nx.path_graph(len(word))
    nx.set_node_attributes(graph, dict(enumerate(word)), "label")
    return graph


def halves(word):
    return word[: len(word) // 2], word[len(word) // 2 :]


def has_a(word):
    return 1 if "a" in word else -1


def letter_counts(word):
    return [word.count(letter) for letter in "abcdefghix"]


# Whole numbers, so that no sum depends on the order of its terms.
LETTER_VECTORS = np.eye(10) + np.eye(10, k=1)

ON_OBJECTS = {
    "spectrum": (Spectrum(2), str),
    "subsequence": (Subsequence(3), str),
    "subsets": (Subsets(), set),
    "tree": (SubsetTree(), as_tree),
    "graph": (WeisfeilerLehman(2), as_graph),
    "direct sum": (DirectSum([("a", Spectrum(1), 0), ("b", Subsequence(2), 1)]), halves),
    "convolution": (Convolution(Spectrum(1), halves), str),
    "similar terms": (Mapped(Semantic(LETTER_VECTORS @ LETTER_VECTORS.T), letter_counts), str),
    "term vectors": (Mapped(Semantic(vectors=LETTER_VECTORS), letter_counts), str),
    "zero extension": (ZeroExtension(Spectrum(1), bool), str),
}


@pytest.fixture(params=ON_OBJECTS)
def kernel_and_reader(request):
    return ON_OBJECTS[request.param]


def random_kernel(rng, depth):
    if depth == 0:
        leaves = [Mapped(*pair) for pair in ON_OBJECTS.values()]
        leaves += [Mapped(RBF(0.1), len), Agreement([has_a])]
        return leaves[rng.integers(len(leaves))]
    k, other = random_kernel(rng, depth - 1), random_kernel(rng, rng.integers(depth))
    parts = [("k", k, 0), ("other", other, 1)]
    choices = [
        k + other,
        k * other,
        rng.uniform(0.1, 3) * k + 1,
        k**2,
        Normalized(k),
        Mapped(k, lambda word: word[::-1]),
        Rescaled(k, lambda word: len(word) - 4.5),
        ZeroExtension(k, lambda word: "x" in word),
        Mapped(DirectSum(parts), halves),
        Mapped(TensorProduct(parts), halves),
        Convolution([k, other], lambda word: [halves(word), (word, word[:1])][: len(word) % 3]),
    ]
    return choices[rng.integers(len(choices))]


@pytest.mark.parametrize("seed", range(40))
def test_random_compositions_are_kernels_whose_hooks_agree(seed):
    rng, X = np.random.default_rng(seed), [*words(17, seed)[0], ""]
    kernel = clone(random_kernel(rng, 3))
    gram = kernel(X)
    rounding = 1e-11 * np.abs(gram).max()
    assert_allclose(gram, gram.T, atol=rounding)
    assert np.linalg.eigvalsh(gram)[0] >= -rounding
    assert_allclose(kernel.diag(X), gram.diagonal(), atol=rounding)
    rows, weights = np.array([17, 3, 3, 8]), rng.normal(size=(4, 2))
    A, B = kernel.prepare(kernel._check_input(X)), kernel.prepare(kernel._check_input(X))[rows]
    for w in (weights, weights[:, 0]):
        assert_allclose(kernel.weighted_sum(A, B, w), gram[:, rows] @ w, atol=10 * rounding)
    lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), np.inf))
    assert_allclose(Normalized(kernel)(X), gram / np.outer(lengths, lengths), atol=1e-9)


def test_a_value_does_not_depend_on_the_rest_of_the_call(kernel_and_reader):
    kernel, read = kernel_and_reader
    X = [read(word) for word in words(30)[0]]
    gram = kernel(X, X)
    for i, j in [(0, 3), (4, 1), (7, 7), (29, 2), (1, 4), (5, 6)]:
        assert kernel([X[i]], [X[j]]).item() == gram[i, j]
    assert_array_equal(kernel.diag(X), gram.diagonal())
    assert_allclose(kernel(X), gram, rtol=1e-14)


def test_an_empty_selection_gives_empty_sums(kernel_and_reader):
    kernel, read = kernel_and_reader
    A = kernel.prepare(kernel._check_input([read(word) for word in words(3)[0]]))
    assert kernel.gram(A, A[:0]).shape == (3, 0)
    assert_array_equal(kernel.weighted_sum(A, A[:0], np.empty((0, 2))), np.zeros((3, 2)))


@pytest.mark.parametrize("name", ["spectrum", "subsequence", "subsets", "tree"])
def test_stripes_and_threads_change_no_bit(name):
    kernel, read = ON_OBJECTS[name]
    X = [read(word) for word in words(40)[0]]
    with threadpool_limits(3):
        many = kernel(X * 20, X * 20)
    assert_array_equal(many, np.tile(kernel(X, X), (20, 20)))


ESTIMATORS = [
    SVC(C=10),
    SVR(C=10, tol=1e-6),
    KernelPerceptronClassifier(random_state=0),
    KernelTikhonovRegressor(alpha=0.1),
    MercerFeatures(3, center=True),
]


def answers(model, X):
    methods = [
        name for name in ("decision_function", "predict", "transform") if hasattr(model, name)
    ]
    return getattr(model, methods[0])(X)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda model: type(model).__name__)
def test_any_estimator_takes_any_kernel(estimator, kernel_and_reader):
    kernel, read = Normalized(kernel_and_reader[0]), kernel_and_reader[1]
    (X, y), queries = words(24), [read(word) for word in words(9, seed=1)[0]]
    X = [read(word) for word in X]
    model = clone(estimator).set_params(kernel=kernel).fit(X, y)
    stored = clone(estimator).set_params(kernel="precomputed")
    if isinstance(estimator, KernelPerceptronClassifier):
        model.set_params(shuffle=False).fit(X, y)
        stored.set_params(shuffle=False)
    expected = answers(stored.fit(kernel(X), y), kernel(queries, X))
    assert np.ptp(expected) > 0.1
    assert_allclose(answers(model, queries), expected, atol=5e-3)
    assert_array_equal(answers(pickle.loads(pickle.dumps(model)), queries), answers(model, queries))


def test_neighbours_follow_the_distance_in_feature_space(kernel_and_reader):
    kernel, read = kernel_and_reader
    X, queries = ([read(word) for word in words(n, seed)[0]] for n, seed in [(24, 0), (9, 1)])
    squares = kernel.diag(queries)[:, None] - 2 * kernel(queries, X) + kernel.diag(X)
    model = KNeighborsClassifier(3, metric=kernel).fit(X, words(24)[1])
    assert_allclose(model.kneighbors(queries)[0] ** 2, np.sort(squares)[:, :3], atol=1e-9)


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (SVC(kernel=Normalized(Subsequence())), "kernel"),
        (KNeighborsClassifier(3, metric=Normalized(Subsequence())), "metric"),
        (
            make_pipeline(MercerFeatures(kernel=Normalized(Subsequence())), TikhonovClassifier()),
            "mercerfeatures__kernel",
        ),
    ],
)
def test_a_grid_search_reaches_the_kernel(model, name):
    grid = {f"{name}__kernel__length": [12, 2]}
    search = GridSearchCV(model, grid, cv=3, error_score="raise").fit(*words(30))
    assert search.best_index_ == 1
    assert search.score(*words(30, seed=1)) == 1


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda model: type(model).__name__)
def test_objects_are_prepared_once_and_only_support_vectors_are_touched(estimator, monkeypatch):
    prepared, compared = [], []

    def spy(name, log):
        original = getattr(Subsets, name)
        monkeypatch.setattr(
            Subsets, name, lambda self, *args: log.append(args) or original(self, *args)
        )

    spy("prepare", prepared)
    spy("_add_block", compared)
    X, y = words(90)
    model = clone(estimator).set_params(kernel=Subsets()).fit([set(word) for word in X], y)
    assert [len(examples) for (examples,) in prepared] == [90]
    prepared.clear()
    compared.clear()
    answers(model, [{"a"}, {"x", "g"}])
    assert [len(examples) for (examples,) in prepared] == [2]
    assert sum(out.size for _, _, out in compared) == 2 * len(model.support_)
