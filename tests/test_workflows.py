"""Real tables as pandas reads them, through the tools that users combine estimators with."""

import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import (
    TransformedTargetRegressor,
    make_column_selector,
    make_column_transformer,
)
from sklearn.ensemble import BaggingClassifier, StackingClassifier, StackingRegressor
from sklearn.impute import SimpleImputer
from sklearn.inspection import permutation_importance
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, StandardScaler

import skcourse

ABALONE = ["sex", "length", "diameter", "height", "whole", "shucked", "viscera", "shell", "rings"]
NETWORK = {"hidden_layer_sizes": 16, "early_stopping": True, "learning_rate_init": 0.01}

REGRESSORS = {
    "svr": skcourse.SVR(),
    "knn": skcourse.KNeighborsRegressor(10),
    "mean": skcourse.NadarayaWatsonRegressor(bandwidth=0.7),
    "plane": skcourse.LocalLinearRegressor(bandwidth=2.0),
    "ridge": skcourse.TikhonovRegressorCV(),
    "lms": skcourse.LMSRegressor(),
    "kernel": skcourse.KernelTikhonovRegressor(),
    "mlp": skcourse.MLPRegressor(**NETWORK, random_state=0),
}
CLASSIFIERS = {
    "svc": skcourse.SVC(),
    "knn": skcourse.KNeighborsClassifier(15),
    "bayes": skcourse.DensityClassifier(),
    "ridge": skcourse.TikhonovClassifier(),
    "lms": skcourse.LMSClassifier(),
    "perceptron": skcourse.PerceptronClassifier(variant="averaged", max_iter=20, random_state=0),
    "mlp": skcourse.MLPClassifier(**NETWORK, random_state=0),
}
# The classes overlap, so the perceptron rightly warns that it never made a clean pass.
overlapping = pytest.mark.filterwarnings("ignore:.*(mistake|separa):UserWarning")


def prepared(model):
    return make_pipeline(
        make_column_transformer(
            (
                make_pipeline(SimpleImputer(), StandardScaler()),
                make_column_selector(dtype_include="number"),
            ),
            remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        ).set_output(transform="pandas"),
        model,
    )


def split(table, target):
    return train_test_split(table, target, train_size=800, test_size=500, random_state=0)


@pytest.fixture(scope="module")
def housing(data_file):
    table = pd.read_csv(data_file("tabular/california_housing.csv"))
    return split(table, table.pop("median_house_value"))


@pytest.fixture(scope="module")
def abalone(data_file):
    table = pd.read_csv(data_file("tabular/abalone.csv"), names=ABALONE)
    return split(table, (table.pop("rings") > 9).map({True: "old", False: "young"}))


@pytest.mark.slow
def test_a_stack_of_all_regressors_explains_prices_and_loads_elsewhere(housing, tmp_path):
    X, X_test, y, y_test = housing
    stack = StackingRegressor(list(REGRESSORS.items()), skcourse.TikhonovRegressor(), cv=2)
    model = TransformedTargetRegressor(prepared(stack), transformer=StandardScaler()).fit(X, y)
    assert model.score(X_test, y_test) > 0.65
    found = permutation_importance(model, X_test, y_test, n_repeats=1, random_state=0)
    assert X.columns[found.importances_mean.argmax()] == "median_income"

    joblib.dump((model, X_test), tmp_path / "model")
    code = "import joblib; m, X = joblib.load('model', 'r'); joblib.dump(m.predict(X), 'answers')"
    path = f"import sys; sys.path[:0] = {skcourse.__path__[0].removesuffix('skcourse')!r},; "
    subprocess.run([sys.executable, "-c", path + code], cwd=tmp_path, check=True)
    np.testing.assert_allclose(joblib.load(tmp_path / "answers"), model.predict(X_test), rtol=1e-9)


def test_both_searches_tune_a_whole_pipeline_alike(housing):
    X, X_test, y, _ = housing
    grid = {
        "svr__C": [0.3, 3],
        "columntransformer__pipeline__simpleimputer__strategy": ["mean", "median"],
    }
    answers = [
        search(prepared(skcourse.SVR(tol=1e-8)), grid, cv=3).fit(X, y / 1e5).predict(X_test)
        for search in (GridSearchCV, skcourse.PathSearchCV)
    ]
    np.testing.assert_allclose(*answers, atol=1e-6)


@overlapping
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_each_classifier_is_calibrated_and_bagged(abalone, name):
    X, X_test, y, y_test = abalone
    calibrated = CalibratedClassifierCV(prepared(CLASSIFIERS[name]), cv=3).fit(X, y)
    assert brier_score_loss(y_test == "old", calibrated.predict_proba(X_test)[:, 0]) < 0.19
    bagged = prepared(BaggingClassifier(CLASSIFIERS[name], n_estimators=3, random_state=0))
    assert bagged.fit(X, y).score(X_test, y_test) > 0.7


@overlapping
def test_a_stack_of_classifiers_with_a_tree_on_the_raw_categories(abalone):
    X, X_test, y, y_test = abalone
    bins = KBinsDiscretizer(4, encode="ordinal", strategy="uniform")
    binned = make_column_transformer((bins, ABALONE[1:-1]), remainder="passthrough")
    members = [(name, prepared(model)) for name, model in CLASSIFIERS.items()]
    members.append(("tree", make_pipeline(binned, skcourse.ID3Classifier(max_depth=3))))
    stack = StackingClassifier(members, skcourse.TikhonovClassifier(), cv=2).fit(X, y)
    assert stack.score(X_test, y_test) > 0.74


@pytest.mark.parametrize("model", REGRESSORS.values(), ids=REGRESSORS)
def test_an_unprepared_table_is_refused_by_column(housing, model):
    X, _, y, _ = housing
    with pytest.raises(ValueError, match="ocean_proximity"):
        model.fit(X, y)
    with pytest.raises(ValueError, match="total_bedrooms"):
        model.fit(X.drop(columns="ocean_proximity"), y)
