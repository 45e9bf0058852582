"""The VC dimension by experiment: can a learner fit every labelling of a set of points?"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Indices, Rows, count_rows, take_rows
from skcourse._utils.threads import Report, progress_bar, silent
from skcourse.exceptions import NotSeparableError

MAX_POINTS = 20

_LEARNER = constraints.Constraint(
    "an estimator with fit and predict",
    lambda value: all(hasattr(value, name) for name in ("fit", "predict", "get_params")),
)


@public
@dataclass(frozen=True)
class Shattering:
    """The answer of `shatters`. It is true if every labelling was fitted.

    Attributes
    ----------
    failing_labels : ndarray of shape (n_samples,), or None
        The first labelling, of 0s and 1s, that the estimator did not reproduce.
    """

    failing_labels: Indices | None

    def __bool__(self) -> bool:
        return self.failing_labels is None


def shatters(estimator: BaseEstimator, X: Any, *, verbose: int = False) -> Shattering:
    """Fit a copy of `estimator` to each of the 2ⁿ labellings of `X`, until one is not reproduced.

    Success proves that the VC dimension is at least n. A failure may be the learner's and not its
    hypotheses': switch off regularisation, as with ``SVC(C=np.inf)``. An estimator that refuses a
    single class is taken to have both constant hypotheses.

    Parameters
    ----------
    estimator : classifier
        Any scikit-learn classifier or pipeline.
    X : array-like or list of objects
        At most 20 examples.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    Shattering

    Examples
    --------
    >>> import numpy as np
    >>> from skcourse.svm import SVC
    >>> from skcourse.theory import shatters
    >>> line = SVC(kernel="linear", C=np.inf)
    >>> bool(shatters(line, [[0, 0], [0, 1], [1, 0]]))
    True
    >>> shatters(line, [[0, 0], [0, 1], [1, 0], [1, 1]])
    Shattering(failing_labels=array([0, 1, 1, 0]))
    """
    _LEARNER.check(estimator, "estimator", "shatters")
    _check_size(count_rows(X), "X")
    with progress_bar(verbose, "shatters") as (report,):
        return _try_labellings(estimator, X, report)


def find_shattered_set(
    estimator: BaseEstimator,
    n_points: int,
    n_features: int = 2,
    *,
    pool: Any = None,
    n_trials: int = 100,
    random_state: int | np.random.RandomState | None = None,
    verbose: int = False,
) -> Rows | None:
    """Draw random sets of points until `estimator` shatters one.

    Parameters
    ----------
    estimator : classifier
        As in `shatters`.
    n_points : int
        The size of the set, at most 20.
    n_features : int, default=2
        The dimension of the points, which are standard normal.
    pool : array-like or list of objects, optional
        Examples to draw from instead.
    n_trials : int, default=100
        How many sets to try.
    random_state : int or RandomState, optional
        Draws the sets.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    array-like of length n_points, or None
        A set that proves a VC dimension of at least `n_points`. None proves nothing.

    Examples
    --------
    >>> import numpy as np
    >>> from skcourse.svm import SVC
    >>> from skcourse.theory import find_shattered_set
    >>> find_shattered_set(SVC(kernel="linear", C=np.inf), 4, n_features=3, random_state=0).shape
    (4, 3)
    """
    _LEARNER.check(estimator, "estimator", "find_shattered_set")
    for name, count in [("n_points", n_points), ("n_features", n_features), ("n_trials", n_trials)]:
        constraints.integer(1).check(count, name, "find_shattered_set")
    _check_size(n_points, "n_points")
    if pool is not None and count_rows(pool) < n_points:
        raise ValueError(f"The pool has {count_rows(pool)} rows, fewer than n_points={n_points}.")
    random = check_random_state(random_state)
    with progress_bar(verbose, "find_shattered_set") as (report,):
        for trial in range(n_trials):
            if pool is None:
                points = random.normal(size=(n_points, n_features))
            else:
                points = take_rows(pool, random.choice(count_rows(pool), n_points, replace=False))
            if _try_labellings(estimator, points, silent):
                return points
            report((trial + 1) / n_trials)
    return None


def _check_size(n_points: int, name: str) -> None:
    if not 1 <= n_points <= MAX_POINTS:
        raise ValueError(
            f"Shattering takes 2ⁿ fits, so it takes at least 1 and at most {MAX_POINTS} points, "
            f"and {name} gives {n_points}. Use margin_vc_bound for larger sets."
        )


def _try_labellings(estimator: BaseEstimator, X: Rows, report: Report) -> Shattering:
    n = count_rows(X)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the result says so already
        for number in range(2**n):
            labels = (number >> np.arange(n)[::-1]) & 1
            if not _reproduces(estimator, X, labels):
                return Shattering(labels)
            report(number / 2**n)
    return Shattering(None)


def _reproduces(estimator: BaseEstimator, X: Rows, labels: Indices) -> bool:
    try:
        model = clone(estimator).fit(X, labels)
    except NotSeparableError:
        return False
    except ValueError:
        if labels.min() == labels.max():
            return True
        raise
    return np.array_equal(model.predict(X), labels)
