"""The string kernels against an enumeration of their features."""

from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skcourse.kernels import Normalized, Spectrum, Subsequence, _bags, _strings


def substrings(text, length):
    return Counter(tuple(text[i : i + length]) for i in range(len(text) - length + 1))


def subsequences(text, length, decay):
    features = Counter()
    for places in combinations(range(len(text)), length):
        features[tuple(text[i] for i in places)] += decay ** (places[-1] - places[0] + 1)
    return features


def products(left, right):
    return np.array([[sum(a[u] * b[u] for u in a) for b in right] for a in left])


def random_strings(seed, n=16):
    """Over small and large alphabets, so that both ways to compute Subsequence are taken."""
    rng = np.random.default_rng(seed)
    alphabets = ["ab", "acgt", "abcdé漢😀\x00 \ud800"]
    return [
        "".join(alphabets[i % 3][k] for k in rng.integers(len(alphabets[i % 3]), size=size))
        for i, size in enumerate([0, 1, *rng.integers(2, 13, n - 2)])
    ]


@pytest.mark.parametrize("length", [1, 2, 3, 5, 40])
def test_spectrum_counts_shared_substrings(length):
    X, Z = random_strings(0), random_strings(1)
    expected = products(*([substrings(text, length) for text in side] for side in (X, Z)))
    assert_array_equal(Spectrum(length)(X, Z), expected)


@pytest.mark.parametrize("decay", [0.3, 1])
@pytest.mark.parametrize("length", [1, 2, 3, 4, 40])
def test_subsequence_sums_over_all_occurrences(length, decay):
    X, kernel = random_strings(0, 24), Subsequence(length, decay)
    features = [subsequences(text, length, decay) for text in X]
    expected = products(features, features)
    assert_allclose(kernel(X), expected, rtol=1e-12)
    assert_allclose(kernel(X[:9], X[5:]), expected[:9, 5:], rtol=1e-12)
    assert_allclose(kernel.diag(X), expected.diagonal(), rtol=1e-12)


def test_the_recurrence_in_pieces_and_lanes_equals_the_listed_features(monkeypatch):
    rng = np.random.default_rng(0)
    X = ["".join(rng.choice(list("acgt"), size)) for size in rng.integers(20, 120, 80)]
    kernel = Subsequence(4, 0.8)
    assert kernel.prepare(X).is_listed.all()
    listed = kernel(X)
    monkeypatch.setattr(_strings, "_MOST_LISTED", 0)
    monkeypatch.setattr("skcourse._utils.threads._LONGEST_BLOCK", 2**18)
    assert not kernel.prepare(X).is_listed.any()
    assert_allclose(kernel(X), listed, rtol=1e-12)


@pytest.mark.parametrize("decay", [0.1, 0.5, 0.9])
def test_the_published_values_for_cat_and_car(decay):
    kernel = Subsequence(length=2, decay=decay)
    assert_allclose(kernel(["cat"], ["car", "cat"]), [[decay**4, 2 * decay**4 + decay**6]])
    assert_allclose(Normalized(kernel)(["cat"], ["car"]), 1 / (2 + decay**2))


def test_there_is_no_fixed_alphabet():
    assert Spectrum(2)(["hello"]).item() == 4
    assert Spectrum(2)(["日本語です"], ["本語で"]).item() == 2


def test_a_string_without_features_is_similar_to_nothing():
    for kernel in (Spectrum(3), Subsequence(3)):
        assert_allclose(Normalized(kernel)(["ab", "", "abc"]), np.diag([0, 0, 1]))
        assert not kernel([""]).any()


@pytest.mark.parametrize("kernel", [Spectrum(2), Subsequence(2)], ids=repr)
def test_tokens_behave_as_characters_do(kernel):
    X = ["abca", "cab", "bbca"]
    expected = kernel(X)
    for names in ({"a": "the", "b": "cat", "c": "sat"}, {"a": -1, "b": -2, "c": (1, "x")}):
        assert_allclose(kernel([[names[c] for c in text] for text in X]), expected)
    assert_allclose(kernel([list(X[0]), X[1], tuple(X[2])], X), expected)
    assert_allclose(kernel([text.encode() for text in X]), expected)


def test_tokens_are_equal_when_python_says_so():
    same = [[1], [1.0], [True], [np.int8(1)], np.array([1.0], np.float32)]
    assert (Spectrum(1)(same, [[1]]) == 1).all()
    different = [[1], ["1"], ["\x01"], [b"1"], [(1,)], [frozenset([1])], [1.5], [None], ["None"]]
    assert_array_equal(Spectrum(1)(different), np.eye(len(different)))
    assert Spectrum(2)([["ab", "c"]], [["a", "bc"]]).item() == 0


@pytest.mark.parametrize(
    "container",
    [
        tuple,
        np.array,
        pl.Series,
        lambda X: pd.Series(X, index=[7, 3, 5]),
        lambda X: pd.Series(X, dtype="category"),
        lambda X: pd.DataFrame({"text": X}),
        lambda X: pl.DataFrame({"text": X}),
        lambda X: np.array(X)[:, None],
        lambda X: np.array([list(text) for text in X]),
        lambda X: pl.Series([list(text) for text in X]),
    ],
)
def test_any_container_of_strings_gives_the_same_values(container):
    X = ["abca", "cabb", "bbca"]
    assert_array_equal(Spectrum(2)(container(X), X), Spectrum(2)(X))


@pytest.mark.parametrize("bad", [None, np.nan, 7, {"a"}, [["a"]], ["a", np.nan], [object()]])
def test_a_bad_example_is_named_by_its_row(bad):
    with pytest.raises(ValueError, match="Row 2 of X"):
        Spectrum(1)(["ab", "", bad, "c"])


@pytest.mark.parametrize("settings", [{"length": 0}, {"length": 2.0}, {"decay": 0}, {"decay": 1.1}])
def test_invalid_parameters_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        Subsequence(**settings)(["abc"])


def test_common_and_rare_substrings_add_up_in_pieces(monkeypatch):
    rng = np.random.default_rng(0)
    X = ["".join(rng.choice(list("aaaabbbbcdefghij"), 12)) for _ in range(60)]
    bags = [substrings(text, 2) for text in X]
    monkeypatch.setattr("skcourse._utils.threads._NUMBERS_IN_A_BLOCK", 300)
    monkeypatch.setattr(_bags, "_MATCHES_BETWEEN_CHECKS", 50)
    assert_array_equal(Spectrum(2)(X[:40], X[10:]), products(bags[:40], bags[10:]))
