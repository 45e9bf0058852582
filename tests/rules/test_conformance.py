"""Every estimator behaves as scikit-learn's tools expect, and a twin as its namesake does."""

import inspect
from contextlib import suppress
from unittest import SkipTest

import numpy as np
import pytest
import sklearn
from sklearn.base import is_classifier, is_regressor
from sklearn.ensemble import BaggingClassifier, BaggingRegressor
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    estimator_checks_generator,
)

import skcourse
from tests.rules.case import assert_same, naming, outputs
from tests.rules.discovery import cases_in, estimators_in


def test_every_estimator_has_a_case_and_a_top_level_name(family):
    estimators = estimators_in(family)
    assert {type(case.estimator) for case in cases_in(family)} == set(estimators)
    for cls in estimators:
        assert getattr(skcourse, cls.__name__) is cls
        assert cls.__name__ in skcourse.__all__


# The checks fit on noise and on constants, about which an estimator is right to warn.
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_passes_check_estimator(case):
    excused = set()
    if sklearn.__version__.startswith("1.6") and get_tags(case.estimator).input_tags.categorical:
        excused.add("check_positive_only_tag_during_fit")  # it crashes on its own integer data
    if case.stochastic:
        excused |= {f"check_sample_weight_equivalence_on_{x}_data" for x in ("dense", "sparse")}
    for _, check in estimator_checks_generator(case.new()):
        if (name := getattr(check, "func", check).__name__) not in excused:
            with naming(name), suppress(SkipTest):
                check(case.new())


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_holds_data_frames_to_their_column_names(case):
    check_dataframe_column_names_consistency(case.name, case.new())


@pytest.mark.where(test=lambda case: hasattr(case.estimator, "score"))
def test_is_tuned_inside_a_pipeline(case):
    X, y = case.data()
    pipeline = Pipeline([("same", FunctionTransformer()), ("model", case.new())])
    name, value = next(iter(case.new().get_params(deep=False).items()), (None, None))
    folds = KFold(3, shuffle=True, random_state=0)
    grid = {f"model__{name}": [value]} if name else {}
    search = GridSearchCV(pipeline, grid, cv=folds, error_score="raise").fit(X, y)
    assert search.best_score_ == pytest.approx(cross_val_score(case.new(), X, y, cv=folds).mean())
    assert_same(outputs(search, case.queries()), outputs(case.fitted(), case.queries()))


@pytest.mark.where(test=lambda case: is_classifier(case.estimator) or is_regressor(case.estimator))
def test_joins_an_ensemble(case):
    X, y = case.data()
    bagging = BaggingClassifier if is_classifier(case.estimator) else BaggingRegressor
    ensemble = bagging(case.new(), n_estimators=3, random_state=0).fit(X, y)
    assert ensemble.score(X, y) > case.fitted().score(X, y) - 0.25


@pytest.mark.where(test=lambda case: case.takes_weights)
def test_receives_routed_weights(case):
    X, y = case.data()
    weight = np.arange(len(X)) % 4
    expected = outputs(case.new().fit(X, y, sample_weight=weight), case.queries())
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = Pipeline([("model", case.new().set_fit_request(sample_weight=True))])
        pipeline.fit(X, y, sample_weight=weight)
    assert_same(outputs(pipeline, case.queries()), expected)


@pytest.mark.where(test=lambda case: case.takes_weights)
def test_receives_weights_unasked_where_the_built_ins_do(case):
    X, y = case.data()
    weight = np.arange(len(X)) % 4

    def routed(model):
        with sklearn.config_context(enable_metadata_routing=True):
            return make_pipeline(FunctionTransformer(), model).fit(X, y, sample_weight=weight)

    try:
        routed(Ridge())
    except UnsetMetadataPassedError:
        with pytest.raises(UnsetMetadataPassedError):
            routed(case.new())
    else:
        expected = outputs(case.new().fit(X, y, sample_weight=weight), case.queries())
        assert_same(outputs(routed(case.new()), case.queries()), expected)


@pytest.mark.where(test=lambda case: case.twin)
def test_twin_takes_the_same_parameters(case):
    assert (case.twin in type(case.estimator).__mro__) == hasattr(case.estimator, "cv")
    assert isinstance(case.estimator, case.twin) or type(case.twin) is type
    ours = dict(inspect.signature(type(case.estimator)).parameters)
    for name, theirs in inspect.signature(case.twin).parameters.items():
        parameter = ours.pop(name)
        assert parameter.kind == theirs.kind
        if theirs.default != "deprecated":
            np.testing.assert_equal(parameter.default, theirs.default)
    ours.pop("loss", None)  # scikit-learn 1.7 put it first among the parameters of MLPRegressor
    assert all(extra.kind == extra.KEYWORD_ONLY for extra in ours.values())
    required = {
        k: getattr(case.estimator, k)
        for k, p in inspect.signature(case.twin).parameters.items()
        if p.default is p.empty
    }
    type(case.estimator)(**case.twin(**required).get_params(deep=False))._check_parameters()


@pytest.mark.where(test=lambda case: case.twin)
@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")
def test_twin_has_the_same_methods_and_attributes(case):
    shared = {name: getattr(case.new(), name) for name in inspect.signature(case.twin).parameters}
    ours, theirs = case.fitted(), case.twin(**shared).fit(*case.data())
    # Callbacks are left out, as scikit-learn calls them experimental.
    names = {name for name in dir(theirs) if not name.startswith("_") and hasattr(theirs, name)}
    fitted = {name for name in names if name.endswith("_")}
    methods = {name for name in names if callable(getattr(theirs, name))} - {"set_callbacks"}
    if not getattr(ours, "fit_inverse_transform", True):  # then ours hides what cannot be called
        methods.remove("inverse_transform")
    assert not [name for name in fitted | methods if not hasattr(ours, name)]
    for name in fitted:
        if isinstance(value := getattr(theirs, name), np.ndarray):
            assert np.ndim(getattr(ours, name)) == value.ndim, name
