import io
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, KBinsDiscretizer

from skcourse.concept import (
    CandidateElimination,
    FindS,
    ID3Classifier,
    ListThenEliminate,
    RoteLearner,
)

CONJUNCTIVE = [FindS, CandidateElimination, ListThenEliminate]
every_learner = pytest.mark.parametrize("learner", [*CONJUNCTIVE, RoteLearner, ID3Classifier])

COLUMNS = {
    "sky": ["sun", "sun", "rain", "sun"],
    "dry": [True, True, True, False],
    "n": [2, 2, 2, 7],
}
ROWS = list(zip(*COLUMNS.values(), strict=True))
LABELS = ["yes", "yes", "no", "no"]
TABLES = {
    "tuples": ROWS,
    "objects": np.array(ROWS, dtype=object),
    "pandas": pd.DataFrame(COLUMNS),
    "pandas objects": pd.DataFrame(COLUMNS, dtype=object),
    "pandas nullable": pd.DataFrame(COLUMNS).convert_dtypes(),
    "pandas mixed": pd.DataFrame(COLUMNS).astype(
        {"sky": pd.CategoricalDtype(["sun", "unused", "rain"]), "n": float}
    ),
    "polars": pl.DataFrame(COLUMNS),
    "polars categorical": pl.DataFrame(COLUMNS).cast({"sky": pl.Categorical, "n": pl.UInt8}),
    "polars enum": pl.DataFrame(COLUMNS).cast({"sky": pl.Enum(["sun", "unused", "rain"])}),
}


@every_learner
@pytest.mark.parametrize("name", TABLES)
def test_mixed_columns_keep_their_values(learner, name):
    model = learner().fit(TABLES[name], LABELS)
    assert repr(model.categories_) == "[['rain', 'sun'], [False, True], [2, 7]]"
    has_names = hasattr(TABLES[name], "columns")
    assert model.predict(TABLES["pandas" if has_names else "tuples"]).tolist() == LABELS


@pytest.mark.parametrize("name", ["pandas mixed", "polars categorical"])
def test_rules_use_the_column_names(name):
    if not hasattr(FunctionTransformer().fit(TABLES[name]), "feature_names_in_"):
        pytest.skip("this scikit-learn cannot read the column names of this polars")
    rule = FindS().fit(TABLES[name], LABELS).hypothesis_.as_rule()
    assert rule == "sky = sun and dry = True and n = 2"


def test_one_column_may_mix_types():
    model = RoteLearner().fit([[1], ["1"], [2.0], ["more"]], list("abcd"))
    assert model.categories_ == [[1, 2, "1", "more"]]
    assert model.predict([["1"], [1.0], [np.int8(2)]]).tolist() == ["b", "a", "c"]


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_huge_integers_stay_apart(dtype):
    X = np.array([[2**62], [2**62 + 1], [0]], dtype)
    assert FindS().fit(X, [0, 1, 0]).predict(X).tolist() == [0, 1, 0]


@pytest.mark.parametrize("n_values", [127, 128, 129, 40_000])
def test_codes_hold_any_number_of_values(n_values):
    X = np.arange(n_values).repeat(2)[:, None]
    y = X[:, 0] == n_values - 1
    online = FindS(pos_label=True).fit(X[-4:], y[-4:]).partial_fit(X, y)
    for model in (online, *(kind().fit(X, y) for kind in (ID3Classifier, CandidateElimination))):
        assert np.array_equal(model.predict(X), y)


@every_learner
@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"a": 1, "b": ["x", None]}),
        pd.DataFrame({"a": 1, "b": pd.Categorical(["x", None])}),
        pd.DataFrame({"a": 1, "b": pd.array([True, None], "boolean")}),
        pd.DataFrame({"a": 1, "b": pd.to_datetime(["2020-01-01", None])}),
        pl.DataFrame({"a": [1, 1], "b": ["x", None]}),
        pl.DataFrame({"a": [1, 1], "b": [1.0, np.nan]}),
        [["x", "y"], ["x", np.nan]],
        [["x", "y"], ["x", pd.NA]],
        np.ma.masked_equal([[1, 1], [1, 9]], 9),
    ],
)
def test_a_missing_value_is_named_by_column_and_row(learner, table):
    with pytest.raises(ValueError, match=r"missing value in column ('b'|1), at row 1.*Imputer"):
        learner().fit(table, [0, 1])


@every_learner
def test_a_continuous_column_points_to_the_discretiser(learner):
    X, y = load_iris(return_X_y=True, as_frame=True)
    message = r"'sepal length \(cm\)' is continuous.*KBinsDiscretizer"
    with pytest.raises(ValueError, match=message):
        learner().fit(X, y == 0)
    model = learner().fit(pd.DataFrame(np.eye(2, 4), columns=X.columns), [0, 1])
    with pytest.raises(ValueError, match=message):
        model.predict(X)
    with pytest.raises(TypeError, match='encode="ordinal"'):
        make_pipeline(discretiser(encode="onehot"), learner()).fit(X, y == 0)


def test_a_few_fractions_are_an_error_or_a_warning():
    with pytest.raises(ValueError, match="KBinsDiscretizer"):
        FindS().fit([[0.5], [1.5]], [0, 1])
    with pytest.warns(UserWarning, match="KBinsDiscretizer"):
        tree = ID3Classifier().fit([[0.5], [1.5]], [0, 1])
    assert tree.predict([[1.5]]).tolist() == [1]


@pytest.mark.filterwarnings("error")
def test_declared_fractions_and_intervals_are_categories():
    X = pd.DataFrame({"dose": pd.Categorical([0.5, 1.5]), "age": pd.cut([5, 50], [0, 18, 99])})
    assert FindS().fit(X, [0, 1]).hypothesis_.as_rule() == "dose = 1.5 and age = (18, 99]"
    model = CandidateElimination(categories=[[0.5, 1.5]]).fit([[0.5], [1.5]], [0, 1])
    assert model.predict([[1.5]]).tolist() == [1]


def test_numbers_turned_into_text_do_not_pass_in_silence():
    model = FindS().fit([["a", 1], ["b", 2]], [1, 0])
    with pytest.warns(UserWarning, match="column 1 holds values such as '1'"):
        model.predict(np.array([["a", 1]]))


def test_malformed_tables_are_explained():
    with pytest.raises(ValueError, match="Row 1 of X has 1 values"):
        FindS().fit([["a", "b"], ["a"]], [0, 1])
    with pytest.raises(ValueError, match="several columns named 'a'"):
        FindS().fit(pd.DataFrame([[0, 1], [1, 0]], columns=["a", "a"]), [0, 1])
    with pytest.raises(ValueError, match="at least one row"):
        FindS().fit(pd.DataFrame({"a": []}), [])


def discretiser(encode="ordinal"):
    return KBinsDiscretizer(encode=encode, strategy="uniform").set_output(
        transform="pandas" if encode == "ordinal" else "default"
    )


@pytest.mark.filterwarnings("ignore::skcourse.concept.CollapseWarning")
@pytest.mark.parametrize("learner", [*CONJUNCTIVE, ID3Classifier])
def test_a_grid_search_tunes_the_bins(learner):
    X, y = load_iris(return_X_y=True, as_frame=True)
    y = y if learner is ID3Classifier else y == 0
    grid = {"kbinsdiscretizer__n_bins": [2, 3, 12]}
    search = GridSearchCV(make_pipeline(discretiser(), learner()), grid, cv=3, error_score="raise")
    search.fit(X, y)
    assert search.best_params_ == {"kbinsdiscretizer__n_bins": 3}
    assert search.best_score_ > 0.93
    assert search.best_estimator_[-1].feature_names_in_.tolist() == X.columns.tolist()


@pytest.mark.parametrize("kind", ["datetime64", "timedelta64"])
def test_a_time_is_one_value_in_every_unit_and_container(kind):
    seconds, y = np.array([[0], [60], [60], [0]], f"{kind}[s]"), [0, 1, 1, 0]
    nanoseconds = seconds.astype(f"{kind}[ns]")
    tables = [seconds, nanoseconds, pd.DataFrame(nanoseconds), [[t] for t in nanoseconds[:, 0]]]
    for training in tables:
        model = ID3Classifier().fit(training, y)
        assert [model.predict(table).tolist() for table in tables] == [y] * len(tables)
    close = np.array([[1], [2], [2], [1]], f"{kind}[ns]")
    assert ID3Classifier().fit(close, y).predict(close).tolist() == y
    nanoseconds[2] = "NaT"
    with pytest.raises(ValueError, match="missing value in column 0, at row 2"):
        ID3Classifier().fit(nanoseconds, y)


@every_learner
def test_a_few_fractions_that_repeat_are_categories_with_a_warning(learner):
    with pytest.warns(UserWarning, match="KBinsDiscretizer"):
        model = learner().fit([[0.5], [1.5], [0.5], [1.5]], [0, 1, 0, 1])
    assert model.predict([[1.5], [0.5]]).tolist() == [1, 0]


@every_learner
@pytest.mark.filterwarnings("error", "ignore:The version space collapsed")
@pytest.mark.parametrize("typed", ["true", "TRUE ", " true\xa0"])
def test_a_value_that_differs_only_in_spaces_or_case_is_pointed_out(learner, typed):
    def table(*values):
        return pd.DataFrame({"windy": values})

    message = re.escape(
        f"column 'windy' holds {typed!r}, which differs from 'true ' only in spaces"
    )
    model = learner().fit(table("true ", "false "), [1, 0])
    model.predict(table("true ", "calm"))
    with pytest.warns(UserWarning, match=message):
        model.predict(table(typed))
    with pytest.warns(UserWarning, match=message):
        learner().fit(table("true ", typed, "false "), [1, 1, 0])
    for method in {"partial_fit", "prune"} & set(dir(model)):
        with pytest.warns(UserWarning, match=message):
            getattr(model, method)(table(typed), [1])


@every_learner
def test_labels_that_differ_only_in_spaces_or_case_are_pointed_out(learner):
    with pytest.warns(UserWarning, match="y holds 'yes', which differs from 'Yes'"):
        learner().fit([["a"], ["b"]], ["yes", "Yes"])


def test_other_spellings_are_pointed_out_wherever_values_are_compared():
    X, y = [["a"], ["b"]], ["yes", "no"]
    with pytest.warns(UserWarning, match="y holds 'No', which differs from 'no'"):
        ID3Classifier().fit(X, y).prune(X, ["yes", "No"])
    with pytest.warns(UserWarning, match="holds 'A', which differs from 'a'"):
        assert not FindS().fit(X, y).hypothesis_.covers(["A"])
    with pytest.raises(ValueError, match="differs from 'a' only in spaces or case"):
        CandidateElimination(categories=[["a", "b"]]).fit([["a "], ["b"]], y)


@every_learner
def test_a_wholly_empty_column_is_to_be_dropped(learner):
    X = pd.read_csv(io.StringIO("sky;wind;\nsun;weak;\nrain;strong;\n"), sep=";")
    with pytest.raises(ValueError, match="column 'Unnamed: 2', so drop that column"):
        learner().fit(X, [1, 0])
