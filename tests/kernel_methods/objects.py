"""Strings, trees and graphs of three classes, for any estimator that takes a kernel."""

import pytest

from skcourse.kernels import Normalized
from tests.kernels.test_laws import ON_OBJECTS, words

on_objects = pytest.mark.parametrize("kind", ["subsequence", "tree", "graph"])


def objects(kind, n_rows=30):
    """A kernel, the training examples, their classes, and further examples."""
    kernel, read = ON_OBJECTS[kind]
    (X, y), queries = words(n_rows), words(9, seed=1)[0]
    return Normalized(kernel), [read(word) for word in X], y, [read(word) for word in queries]
