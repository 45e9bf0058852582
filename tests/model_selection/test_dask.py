"""On a real cluster of worker processes, the results are the serial ones."""

import os

import joblib
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skcourse.model_selection import (
    CoarseToFineSearchCV,
    CoordinateSearchCV,
    PathSearchCV,
    compare,
    nested_cross_validate,
)
from skcourse.svm import SVC

distributed = pytest.importorskip("distributed")

X, y = make_classification(300, random_state=0)
PIPELINE = make_pipeline(StandardScaler(), SVC())
GRID = {"svc__C": [0.1, 1.0, 10.0], "svc__gamma": [0.01, 0.1]}


@pytest.fixture(scope="module")
def client():
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        # Even without a dashboard, the scheduler serves its health over HTTP.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, distributed.Client(cluster) as client:
        yield client


def by_search(kind):
    def run(scoring):
        search = kind(PIPELINE, GRID, cv=3, scoring=scoring, error_score="raise").fit(X, y)
        results = {key: value for key, value in search.cv_results_.items() if "time" not in key}
        return results, search.decision_function(X)

    return run


def by_nesting(scoring):
    found = nested_cross_validate(PathSearchCV(PIPELINE, GRID, cv=2, scoring=scoring), X, y, cv=3)
    return found["test_score"], found["inner_score"], found["best_params"]


def by_comparing(scoring):
    estimators = {"Bayes": GaussianNB(), "SVM": PathSearchCV(clone(PIPELINE), GRID, cv=2)}
    return compare(estimators, X, y, cv=3, scoring=scoring, verbose=True).scores


RUNS = {
    "path": by_search(PathSearchCV),
    "coarse to fine": by_search(CoarseToFineSearchCV),
    "coordinate": by_search(CoordinateSearchCV),
    "nested": by_nesting,
    "compare": by_comparing,
}


@pytest.mark.parametrize("name", RUNS)
@pytest.mark.slow
def test_results_equal_the_serial_ones(client, name):
    expected = RUNS[name](None)
    with joblib.parallel_config(backend="dask"), distributed.get_task_stream(client) as stream:
        actual = RUNS[name](None)
    np.testing.assert_equal(actual, expected)
    assert stream.data


@pytest.mark.slow
def test_results_survive_the_loss_of_a_worker(client, tmp_path):
    marker, caller = str(tmp_path / "lost"), os.getpid()

    def scoring(model, X, y):
        """The first worker to get here ends its own process, in the middle of its task."""
        if os.getpid() != caller:
            try:
                os.mkdir(marker)
            except FileExistsError:
                pass
            else:
                os._exit(1)
        return model.score(X, y)

    for name in ("path", "nested"):
        client.wait_for_workers(2, timeout=120)
        with joblib.parallel_config(backend="dask"):
            actual = RUNS[name](scoring)
        os.rmdir(marker)
        np.testing.assert_equal(actual, RUNS[name](scoring))


class CountedRows(np.ndarray):
    """Counts how often the whole table is pickled in this process."""

    n_sent = 0

    def __reduce_ex__(self, protocol):
        CountedRows.n_sent += self.shape == X.shape
        return np.asarray(self).__reduce_ex__(protocol)


@pytest.mark.parametrize("kind", [PathSearchCV, CoordinateSearchCV])
@pytest.mark.slow
def test_the_rows_are_sent_once(client, kind):
    client.wait_for_workers(2, timeout=120)
    CountedRows.n_sent = 0
    with joblib.parallel_config(backend="dask"):
        kind(PIPELINE, GRID, cv=5).fit(X.view(CountedRows), y)
    assert CountedRows.n_sent == 1


def test_a_path_is_split_among_more_workers_than_folds(client):
    client.wait_for_workers(2, timeout=120)
    fold = [(np.arange(200), np.arange(200, 300))]
    search = PathSearchCV(SVC(tol=1e-9), {"C": [0.1, 1, 10, 100]}, cv=fold, refit=False)
    expected = clone(search).fit(X, y).cv_results_["mean_test_score"]
    with joblib.parallel_config(backend="dask"), distributed.get_task_stream(client) as stream:
        search.fit(X, y)
    assert search.cv_results_["mean_test_score"].tolist() == expected.tolist()
    assert sum("_call_on_parcels" in str(task["key"]) for task in stream.data) == 2


def test_inner_searches_stay_on_their_worker_when_the_folds_fill_the_cluster(client):
    client.wait_for_workers(2, timeout=120)
    with joblib.parallel_config(backend="dask"), distributed.get_task_stream(client) as stream:
        by_nesting(None)
    assert 0 < sum("_call_on_parcels" in str(task["key"]) for task in stream.data) <= 3
