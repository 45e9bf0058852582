"""DensityClassifier against Bayes' rule over densities from elsewhere."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.datasets import load_iris
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.utils.estimator_checks import check_estimator

from skcourse.density import DensityClassifier, HistogramDensity, KernelDensity, KNeighborsDensity

X, y = (part[:120] for part in load_iris(return_X_y=True))


def normal_density():
    return GaussianMixture(covariance_type="diag", reg_covar=0, init_params="random")


@pytest.mark.parametrize("priors", [None, [0.1, 0.2, 0.7]])
def test_normal_densities_give_naive_bayes(priors):
    ours = DensityClassifier(normal_density(), priors=priors).fit(X, y)
    theirs = GaussianNB(priors=priors, var_smoothing=0).fit(X, y)
    assert_allclose(ours.class_prior_, theirs.class_prior_)
    assert_allclose(ours.predict_joint_log_proba(X), theirs.predict_joint_log_proba(X), rtol=1e-8)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-10)
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_the_default_is_a_gaussian_window_by_scotts_rule():
    column = X[:, :1]
    joint = [np.mean(y == c) * stats.gaussian_kde(column[y == c].T)(column.T) for c in range(3)]
    actual = DensityClassifier().fit(column, y).predict_proba(column)
    assert_allclose(actual, (joint / np.sum(joint, axis=0)).T, rtol=1e-10)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_default_passes_check_estimator():
    check_estimator(DensityClassifier())


@pytest.mark.parametrize("density", [None, KNeighborsDensity(), HistogramDensity(8, range=(0, 8))])
def test_each_density_classifies_iris(density):
    assert cross_val_score(DensityClassifier(density), X, y).mean() > 0.8


def test_the_density_is_tuned_through_nested_parameters():
    search = GridSearchCV(DensityClassifier(KernelDensity()), {"estimator__bandwidth": [100, 0.3]})
    assert search.fit(X, y).best_estimator_.estimators_[0].bandwidth == 0.3


def test_densities_that_underflow_still_decide():
    model = DensityClassifier(KernelDensity(bandwidth=0.1)).fit([[0], [0.1], [1]], [0, 0, 1])
    assert_allclose(model.predict_proba([[-500], [500]]), [[1, 0], [0, 1]])


def test_where_every_density_is_zero_the_answer_is_the_prior():
    model = DensityClassifier(HistogramDensity()).fit(X, y)
    assert_allclose(model.predict_proba(X[:1] + 100), [[5 / 12, 5 / 12, 2 / 12]])


def test_a_class_with_no_prior_is_never_chosen():
    model = DensityClassifier(HistogramDensity(), priors=[0, 0.5, 0.5]).fit(X, y)
    assert_array_equal(model.predict_proba(X)[:, 0], 0)


@pytest.mark.parametrize(
    ("class_weight", "priors"), [("balanced", [1 / 3] * 3), ({2: 5}, [0.25, 0.25, 0.5])]
)
def test_class_weights_change_the_priors_alone(class_weight, priors):
    weighted = DensityClassifier(class_weight=class_weight).fit(X, y).predict_proba(X)
    assert_allclose(weighted, DensityClassifier(priors=priors).fit(X, y).predict_proba(X))


def test_an_estimator_without_weights_gets_repeated_rows():
    counts, model = np.arange(120) % 3, DensityClassifier(normal_density())
    expected = GaussianNB(var_smoothing=0).fit(X, y, counts).predict_proba(X)
    assert_allclose(model.fit(X, y, counts).predict_proba(X), expected, atol=1e-10)
    with pytest.raises(ValueError, match="GaussianMixture takes no sample_weight"):
        model.fit(X, y, counts / 2)


def test_an_error_names_the_class():
    with pytest.raises(ValueError, match="n_neighbors=30") as caught:
        DensityClassifier(KNeighborsDensity(30)).fit(X, y)
    assert "20 rows of class 2" in caught.value.__notes__[0]


@pytest.mark.parametrize("priors", [[0.5, 0.5], [1, 1, 1], [-1, 1, 1]])
def test_bad_priors_are_refused(priors):
    with pytest.raises(ValueError, match="priors"):
        DensityClassifier(priors=priors).fit(X, y)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_density_that_is_no_number_is_reported(value):
    class Degenerate(BaseEstimator):
        def fit(self, X):
            return self

        def score_samples(self, X):
            return np.full(len(X), value)

    with pytest.raises(ValueError, match=f"class 0 a log density of {value}"):
        DensityClassifier(Degenerate()).fit(X, y).predict(X)


def test_priors_in_a_series_go_by_their_labels():
    rows, labels = [[0], [1], [2], [3]], ["a", "a", "b", "b"]
    priors = pd.Series(list("bbba")).value_counts(normalize=True)
    assert DensityClassifier(priors=priors).fit(rows, labels).class_prior_.tolist() == [0.25, 0.75]
    with pytest.raises(ValueError, match="'priors' parameter"):
        DensityClassifier(priors={0: 0.25, 1: 0.75}).fit(rows, [0, 0, 1, 1])
