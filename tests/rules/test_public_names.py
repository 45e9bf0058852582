"""Every public name shows its source, and is saved under its public path."""

import copy
import inspect
import pickle

import numpy as np
import pytest

import skcourse
from skcourse import concept, datasets, kernels, model_selection, theory
from tests.rules.discovery import ALL_FAMILIES, estimators_in


def test_the_source_can_be_viewed(family):
    module = getattr(skcourse, family)
    for name in module.__all__:
        if name == "neg_mean_euclidean_error":  # a scorer, which is an instance
            continue
        source = inspect.getsource(getattr(module, name))
        assert f"class {name}" in source or f"def {name}(" in source


def test_each_estimator_is_at_the_top_level():
    found = {cls.__name__: cls for family in ALL_FAMILIES for cls in estimators_in(family)}
    assert found == {name: getattr(skcourse, name) for name in skcourse.__all__}


class OwnSVC(skcourse.SVC):
    pass


def results():
    X, y = datasets.load_enjoy_sport(return_X_y=True)
    learner, points = concept.CandidateElimination(trace=True).fit(X, y), np.eye(4)
    folds = [([0, 1], [2, 3]), ([2, 3], [0, 1])]
    comparison = model_selection.compare([skcourse.SVC()], points, [0, 1, 0, 1], cv=folds)
    yield from (learner.trace_, learner.trace_[0], learner.general_boundary_[0], concept.Symbol.ANY)
    yield datasets.GaussianClasses([[0], [1]])
    yield from (comparison, comparison.difference("SVC"), model_selection.Bootstrap(3))
    yield from (kernels.diagnose("rbf", points), kernels.RBF(2) + 1, theory.enclosing_ball(points))
    yield theory.shatters(skcourse.SVC(), points[:2])


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_results_are_saved_without_the_names_of_private_files(protocol):
    for result in results():
        saved = pickle.dumps(result, protocol)
        assert type(result).__module__.encode() not in saved
        for again in (pickle.loads(saved), copy.copy(result), copy.deepcopy(result)):
            assert type(again) is type(result)
            assert repr(again) == repr(result)


def test_a_subclass_stays_itself():
    model = copy.deepcopy(OwnSVC(C=3).fit([[0], [1]], [0, 1]))
    assert (type(model), model.C) == (OwnSVC, 3)
