"""Writing skcourse for sklearn in an import finds our name, or else scikit-learn's own."""

from importlib import import_module

import pytest
from sklearn.datasets import make_classification

import skcourse
from skcourse._compat.aliases import SHARED_MODULES
from skcourse._compat.twins import TWINS


@pytest.mark.parametrize("module", SHARED_MODULES)
def test_every_public_name_is_ours_or_handed_on(module):
    ours, theirs = import_module(f"skcourse.{module}"), import_module(f"sklearn.{module}")
    names = [name for name in theirs.__all__ if name in vars(theirs)]
    replaced = {name for name in names if getattr(ours, name) is not getattr(theirs, name)}
    own = set(ours.__all__) if module == "model_selection" else set()
    functions = {name for name in own if name.islower()}
    assert replaced == (set(TWINS.get(module, ())) | functions) & set(names)
    with pytest.raises(AttributeError, match="no_such_name"):
        _ = ours.no_such_name


@pytest.mark.parametrize(
    "module", ["preprocessing", "pipeline", "metrics.pairwise", "feature_extraction.text"]
)
def test_other_modules_are_scikit_learns_own(module):
    assert import_module(f"skcourse.{module}") is import_module(f"sklearn.{module}")


def test_top_level_names_are_handed_on():
    from sklearn import clone, preprocessing

    assert (skcourse.clone, skcourse.preprocessing) == (clone, preprocessing)
    with pytest.raises(ImportError):
        import_module("skcourse.no_such_module")


def test_imbalanced_learn_takes_a_twin_for_the_built_in():
    from sklearn.neighbors import KNeighborsClassifier

    condense = pytest.importorskip("imblearn.under_sampling").CondensedNearestNeighbour
    X, y = make_classification(60, weights=[0.7], random_state=0)
    ours, theirs = (
        condense(n_neighbors=kind(1), random_state=0).fit_resample(X, y)[0]
        for kind in (skcourse.KNeighborsClassifier, KNeighborsClassifier)
    )
    assert ours.tolist() == theirs.tolist()
