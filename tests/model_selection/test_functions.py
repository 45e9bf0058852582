"""The functions and the halving searches against scikit-learn's, over seeded random options."""

import warnings
from inspect import signature

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from scipy.stats import loguniform
from sklearn import model_selection as theirs
from sklearn.datasets import make_classification
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.metrics import get_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import skcourse
from skcourse import model_selection as ours
from tests.model_selection.helpers import (
    Log,
    PathShrinker,
    assert_same_results,
    numbered_rows,
    without_times,
)

X, y = make_classification(90, 5, n_informative=3, n_classes=3, random_state=0)
GROUPS, WEIGHT = np.arange(90) % 7, np.arange(90) % 3 + 1.0
FUNCTIONS = [
    "cross_val_score",
    "cross_validate",
    "cross_val_predict",
    "validation_curve",
    "learning_curve",
    "permutation_test_score",
]
MODELS = [
    (
        make_pipeline(StandardScaler(with_mean=False), skcourse.SVC(tol=1e-9)),
        "svc__C",
        [9, 0.1, 1, 3],
    ),
    (skcourse.KNeighborsClassifier(), "n_neighbors", [1, 2, 3, 4]),
    (DecisionTreeClassifier(max_features=1), "max_depth", [1, 2, 3, None]),
    (Ridge(solver="lsqr"), "alpha", [0.1, 1, -1, 10]),
]


def picker(seed):
    rng = np.random.default_rng(seed)
    return lambda *choices: choices[rng.integers(len(choices))]


def observe(run, capsys):
    """The result or the kind of error, the output, the kinds of warning, and the next number."""
    np.random.seed(0)  # noqa: NPY002
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = run()
    kinds = {one.category for one in caught}
    return result, without_times(capsys.readouterr().out), kinds, np.random.rand()  # noqa: NPY002


def assert_alike(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        for key in expected:
            if key.endswith("_time") or key == "estimator":
                assert len(found[key]) == len(expected[key])
            else:
                assert_alike(found[key], expected[key])
    elif isinstance(expected, tuple | list):
        for pair in zip(found, expected, strict=True):
            assert_alike(*pair)
    elif expected.dtype.kind == "f":
        np.testing.assert_allclose(found, expected, 1e-9, strict=True)
    else:
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_signature_is_the_same(name):
    found, expected = (
        [
            (p.name, p.kind, repr(p.default))
            for p in signature(getattr(one, name)).parameters.values()
        ]
        for one in (ours, theirs)
    )
    assert found == [parameter for parameter in expected if parameter[0] != "fit_params"]
    assert getattr(ours, name) is not getattr(theirs, name)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_gives_the_built_ins_result(name, seed, capsys):
    pick, (model, parameter, values) = picker([seed, len(name)]), MODELS[seed % 4]
    is_regressor = isinstance(model, Ridge)
    metrics = ["r2", "neg_max_error"] if is_regressor else ["accuracy", "f1_macro"]
    grouped = {"cv": theirs.GroupKFold(2), "groups": GROUPS}
    options = {**pick({}, {"cv": 2}, {"cv": theirs.KFold(3, shuffle=True)}, grouped)}
    options["verbose"] = pick(0, 1, 2, 3, 10)
    if seed % 4 > 1:
        options["params"] = pick(None, {"sample_weight": WEIGHT})
    if name != "cross_val_predict":
        options["scoring"] = pick(None, metrics[1], lambda model, X, y: model.score(X, y) / 2)
    if name == "cross_validate":
        options["scoring"] = pick(options["scoring"], metrics, {"a": get_scorer(metrics[0])})
        options |= {
            f"return_{k}": pick(False, True) for k in ("train_score", "estimator", "indices")
        }
    elif name == "cross_val_predict":
        methods = ("predict", "predict_proba", "decision_function")
        options["method"] = pick(*[method for method in methods if hasattr(model, method)])
    elif name == "validation_curve":
        options |= {"param_name": parameter, "param_range": values, "error_score": pick(np.nan, -5)}
    elif name == "learning_curve":
        options |= {
            "train_sizes": pick([0.5, 1.0, 0.7], [20, 30, 30]),
            "shuffle": pick(False, True),
        }
        options["random_state"] = pick(None, 3)
    elif name == "permutation_test_score":
        options |= {"n_permutations": 3, "random_state": pick(None, 0, 5)}
    rows = pick(np.asarray, pd.DataFrame, sparse.csr_array)(X)
    targets = pick(y, pd.Series(y), y.tolist() if is_regressor else np.array(list("cab"))[y])
    (found, *seen), (expected, *shown) = (
        observe(lambda one=one: getattr(one, name)(model, rows, targets, **options), capsys)
        for one in (ours, theirs)
    )
    assert_alike(found, expected)
    assert seen == shown


@pytest.mark.parametrize("name", FUNCTIONS)
def test_routed_metadata_arrives(name):
    own = {
        "validation_curve": {"param_name": "alpha", "param_range": [1, 99]},
        "permutation_test_score": {"n_permutations": 2},
    }
    with sklearn.config_context(enable_metadata_routing=True):
        model = Ridge().set_fit_request(sample_weight="w").set_score_request(sample_weight="w")
        options = {"cv": theirs.GroupKFold(2), "params": {"w": WEIGHT, "groups": GROUPS}}
        options |= own.get(name, {})
        assert_alike(*(getattr(one, name)(model, X, y, **options) for one in (ours, theirs)))
        with pytest.raises(ValueError, match="passed in `params`"):
            getattr(ours, name)(model, X, y, groups=GROUPS, **options)


def test_a_validation_curve_takes_the_path():
    log = Log()
    options = {"param_name": "factor", "param_range": [0.5, 0.8], "cv": 3}
    ours.validation_curve(PathShrinker(log=log), *numbered_rows(), **options)
    assert (log.count_kinds()["path"], log.count_kinds()["fit"]) == (3, 0)


@pytest.mark.parametrize("method", ["predict_proba", "predict_log_proba", "decision_function"])
def test_a_class_that_a_fold_lacks_gets_the_lowest_value(method):
    labels, model = np.r_[-1, y[1:]], LogisticRegression()
    with pytest.warns(RuntimeWarning, match="only 3 of the 4 classes"):
        found = ours.cross_val_predict(model, X, labels, cv=theirs.KFold(2), method=method)
    with pytest.warns(RuntimeWarning, match="classes"):
        expected = theirs.cross_val_predict(model, X, labels, cv=theirs.KFold(2), method=method)
    assert_alike(found, expected)


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_several_targets_are_predicted(method):
    model, targets = DecisionTreeClassifier(random_state=0), np.column_stack([y + 5, y > 0])
    assert_alike(
        *(one.cross_val_predict(model, X, targets, method=method) for one in (ours, theirs))
    )


def test_an_incremental_learning_curve_with_times():
    for incremental in (False, True):
        options = {"exploit_incremental_learning": incremental, "return_times": True, "cv": 2}
        model = SGDClassifier(random_state=0, tol=None, max_iter=3)
        found, expected = (one.learning_curve(model, X, y, **options) for one in (ours, theirs))
        assert_alike(found[:3], expected[:3])
        assert [part.shape for part in found[3:]] == [(5, 2)] * 2


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("cross_val_score", {"scoring": ["r2"]}, "scoring"),
        ("cross_val_score", {"scoring": lambda *_: {"a": 1}}, "must return a number"),
        ("cross_validate", {"cv": 1}, "cv"),
        ("cross_validate", {"params": {"unknown": 1}}, "All the 5 fits failed"),
        ("cross_val_predict", {"cv": theirs.ShuffleSplit(2)}, "partitions"),
        ("cross_val_predict", {"method": "transform"}, "method"),
        ("validation_curve", {"param_name": "alpha", "param_range": []}, "param_range"),
        ("learning_curve", {"train_sizes": [0.5, 1.5]}, "train_sizes"),
        ("learning_curve", {"train_sizes": [10, 73]}, "train_sizes"),
        ("permutation_test_score", {"n_permutations": 0}, "n_permutations"),
    ],
)
def test_mistakes_are_named(name, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(ours, name)(Ridge(), X, y, **options)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("name", ["HalvingGridSearchCV", "HalvingRandomSearchCV"])
def test_halving_gives_the_built_ins_result(name, seed, capsys):
    pick, (model, parameter, values) = picker([seed, len(name)]), MODELS[seed % 4]
    grid = {parameter: values}
    options = {
        "cv": pick(2, theirs.KFold(2, shuffle=True, random_state=1)),
        "factor": pick(2, 3, 1.5),
        "min_resources": pick(30, 45, "smallest" if seed % 4 > 1 else 40),
        "aggressive_elimination": pick(False, True),
        "random_state": pick(None, 0),
        "verbose": pick(0, 1, 3),
        "refit": pick(False, True),
        "return_train_score": pick(False, True),
    }
    if name == "HalvingGridSearchCV":
        options["min_resources"] = pick("exhaust", options["min_resources"])
    else:
        options["n_candidates"] = pick("exhaust", 4)
        grid = {parameter: loguniform(0.1, 10)} if seed % 4 == 0 else grid
    if seed % 8 == 2:
        options |= {"resource": "min_samples_leaf", "min_resources": 1, "max_resources": 9}
    (found, *seen), (expected, *shown) = (
        observe(lambda one=one: getattr(one, name)(model, grid, **options).fit(X, y), capsys)
        for one in (ours, theirs)
    )
    assert_same_results(found, expected)
    assert seen == shown
    assert list(getattr(found, "all_cv_results_", ())) == list(
        getattr(expected, "all_cv_results_", ())
    )
    for attribute in vars(expected):
        if attribute.endswith("_") and attribute.startswith(
            ("n_", "m", "best_index", "best_score")
        ):
            assert getattr(found, attribute) == pytest.approx(getattr(expected, attribute))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": theirs.KFold(shuffle=True)}, "same folds"),
        ({"resource": "depth"}, "no parameter"),
        ({"resource": "max_iter"}, "needs a number"),
        ({"resource": "alpha", "max_resources": 9}, "both the resource"),
        ({"min_resources": 91}, "greater than"),
        ({"min_resources": "exhaust"}, "both be 'exhaust'"),
    ],
)
def test_mistakes_in_halving_are_named(options, message):
    with pytest.raises(ValueError, match=message), warnings.catch_warnings(action="ignore"):
        ours.HalvingRandomSearchCV(Ridge(), {"alpha": [1, 2]}, **options).fit(X, y)
