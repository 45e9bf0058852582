"""No edit of a public fitted attribute crashes the interpreter."""

import multiprocessing
import pickle
import warnings
from contextlib import suppress

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from tests.rules.case import outputs

EDITS = [
    lambda value: value + 10**7,
    lambda value: value - 10**7,
    lambda value: value + 10**7 * (-1) ** np.arange(len(value)) * (np.arange(len(value)) < 2),
    lambda value: value[:1],
    lambda value: value[:0],
    lambda value: value[..., :1],
    lambda value: np.repeat(value, 999, axis=0),
    lambda value: np.repeat(value, 999, axis=-1),
    lambda value: [layer[:1] for layer in value],
    lambda value: None,
]


def try_every_edit(saved, queries):
    warnings.simplefilter("ignore")
    names = [name for name in vars(pickle.loads(saved)) if name[-1] == "_" and name[0] != "_"]
    for name in names:
        for edit in EDITS:
            for reloads in (False, True):
                model = pickle.loads(saved)
                with suppress(Exception):
                    setattr(model, name, edit(getattr(model, name)))
                    outputs(pickle.loads(pickle.dumps(model)) if reloads else model, queries)
    for width in (1, 30_000):
        model = pickle.loads(saved)
        with suppress(Exception):
            model.n_features_in_ = width
            outputs(model, np.ones((3, width)))


@pytest.mark.slow
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_no_edit_crashes(case):
    (X, y), queries = case.data(), case.queries()
    models = [(case.fitted(), queries)]
    # A model with a kernel also reads positions in a matrix that the user gives.
    if case.has("gamma") and not getattr(case.estimator, "fit_inverse_transform", False):
        of_y = {"y_kernel": "rbf"} if case.has("y_kernel") else {}
        stored = case.new(kernel="precomputed", **of_y).fit(rbf_kernel(X, gamma=1e-3), y)
        models.append((stored, rbf_kernel(queries, X, gamma=1e-3)))
    for fitted, rows in models:
        child = multiprocessing.get_context("fork").Process(
            target=try_every_edit, args=(pickle.dumps(fitted), rows)
        )
        child.start()
        child.join(120)
        child.kill()
        assert child.exitcode == 0
