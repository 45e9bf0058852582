"""Weights are repeats, and the origin and the unit of X matter only where the mathematics says."""

import numpy as np
import pytest

from tests.rules.case import assert_same, outputs


def weighs_exactly(case):
    return case.takes_weights and not case.stochastic


def counts(X):
    return np.random.default_rng(0).integers(0, 4, len(X))


@pytest.mark.where(test=weighs_exactly)
def test_weights_are_repeats(case):
    X, y = case.data()
    weighted = case.new().fit(X, y, sample_weight=counts(X))
    repeated = case.new().fit(X.repeat(counts(X), axis=0), y.repeat(counts(X)))
    queries = case.queries()
    assert_same(outputs(weighted, queries), outputs(repeated, queries), case.tolerance)


@pytest.mark.where(test=lambda case: case.takes_weights)
def test_a_row_without_weight_is_absent(case):
    X, y = case.data()
    wild_X, wild_y = np.vstack([X[:1] + 1e6, X]), np.append(y[1], y)
    model = case.new().fit(wild_X, wild_y, sample_weight=np.append(0.0, np.ones(len(X))))
    queries = case.queries()
    assert_same(outputs(model, queries), outputs(case.fitted(), queries), case.tolerance)


@pytest.mark.where(test=lambda case: case.takes_weights)
def test_weights_that_sum_to_one_give_finite_answers(case):
    X, y = case.data()
    model = case.new().fit(X, y, sample_weight=counts(X) / counts(X).sum())
    assert not any(np.isnan(values).any() for values in outputs(model, X).values())


@pytest.mark.where(test=lambda case: case.takes_weights and case.has("class_weight"))
@pytest.mark.parametrize("class_weight", [{0: 3, 1: 1}, "balanced"])
def test_class_weights_are_sample_weights(case, class_weight):
    X, y = case.data()
    keep = (y != 0) | (np.arange(len(y)) < len(y) / 2)
    X, y = X[keep], y[keep]
    factors = len(y) / len(set(y)) / np.bincount(y) if class_weight == "balanced" else [3, 1, 1]
    # scikit-learn's class weights leave gamma="scale" alone, and so do ours.
    fixed = {"gamma": 1e-3} if case.has("gamma") else {}
    by_class = case.new(class_weight=class_weight, **fixed).fit(X, y)
    by_row = case.new(**fixed).fit(X, y, sample_weight=np.take(factors, y))
    found, expected = (outputs(model, case.queries()) for model in (by_class, by_row))
    if case.has("probability"):  # an SVM calibrates these to the classes as they really occur
        found.pop("predict_proba", None), expected.pop("predict_proba", None)
    assert_same(found, expected, case.tolerance)


@pytest.mark.where(test=lambda case: case.ignores_origin)
@pytest.mark.parametrize("offset", [1e4, -1e9])
def test_the_origin_does_not_matter(case, offset):
    X, y = case.data()
    actual = outputs(case.new().fit(X + offset, y), case.queries() + offset)
    assert_same(actual, outputs(case.fitted(), case.queries()), max(case.tolerance, 1e-6))


# Powers of two near 1e-8 and 1e8 scale without rounding, so equal distances stay equal.
@pytest.mark.where(test=lambda case: case.rescaled)
@pytest.mark.parametrize("scale", [2.0**-27, 2.0**27])
def test_the_unit_does_not_matter(case, scale):
    X, y = case.data()
    actual = outputs(case.rescaled(case.new(), scale).fit(X * scale, y), case.queries() * scale)
    is_conditional = hasattr(case.estimator, "predict_quantiles")
    if "score_samples" in actual and ("predict" not in actual or is_conditional):  # a density
        actual["score_samples"] += X.shape[1] * np.log(scale)
    assert_same(actual, outputs(case.fitted(), case.queries()), max(case.tolerance, 1e-6))
