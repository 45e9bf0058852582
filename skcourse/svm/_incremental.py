"""A support vector classifier that goes on learning as rows arrive."""

from functools import partial
from importlib import import_module
from typing import Any, Self

import numpy as np
from scipy import sparse

from skcourse._saving import public
from skcourse._utils.arrays import Rows, count_rows, take_rows, to_dense
from skcourse._utils.base import fitting, identity
from skcourse._utils.threads import blocks
from skcourse._utils.validation import check_labels, check_sample_weight, check_vectors
from skcourse.kernels._expansion import check_examples, is_precomputed
from skcourse.svm._base import TrainingSet
from skcourse.svm._one_vs_one import pair_of, pair_sums
from skcourse.svm._solvers.problem import DualProblem, Start
from skcourse.svm._svc import SVC

_UPDATES_BETWEEN_REFRESHES = 100


@public
class IncrementalSVC(SVC):
    """An `SVC` with `partial_fit`, which continues from the last optimum.

    After each call it is the `SVC` of all the rows so far, up to `tol`. So it keeps them all,
    since a row that is no support vector today may become one.

    `skcourse.textbook.svm_dual` would start again from nothing. But the last multipliers, with 0
    for the new rows, are feasible and nearly optimal, so that few steps remain. Give `gamma` as a
    number for the quickest updates: "scale" follows the data, which changes every kernel value.

    The parameters and the attributes are those of `SVC`. `support_` and `slack_` count the rows in
    the order in which they came.

    Attributes
    ----------
    n_samples_seen_ : int
        The number of rows so far.

    Examples
    --------
    >>> from skcourse.svm import IncrementalSVC
    >>> model = IncrementalSVC(kernel="linear", C=100).partial_fit([[0], [4]], ["no", "yes"])
    >>> print(model.margin_, model.partial_fit([[3]], ["no"]).margin_)
    4.0 1.0
    """

    _seen: dict[str, Any]  # the rows so far, their labels and weights, and the last residuals

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Forget all earlier rows, and fit as `SVC` does."""
        return self._learn(self._check_batch(X, y, sample_weight, reset=True), None)

    @fitting
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add these rows, and move to the optimum for all the rows so far.

        Parameters
        ----------
        X : array-like, sparse matrix or list of objects
            The new rows. For "precomputed", their kernel with all the rows, the new ones last.
        y : array-like of shape (n_samples,)
            Their labels. The first call needs two classes, and later ones may bring more.
        classes : array-like, optional
            Not needed. If it is given, other labels are refused.
        sample_weight : array-like of shape (n_samples,), optional
            A weight of k counts as k copies of the row.

        Returns
        -------
        self
        """
        seen = vars(self).get("_seen")
        batch = self._check_batch(X, y, sample_weight, reset=seen is None)
        if classes is not None and len(unknown := np.setdiff1d(batch["y"], classes)):
            raise ValueError(f"y holds {unknown.tolist()}, which classes does not list.")
        if seen is None:
            return self._learn(batch, None)
        if (seen["y"].dtype.kind in "OU") != (batch["y"].dtype.kind in "OU"):
            raise ValueError("The labels in y must be all strings or all numbers, in every call.")
        joined = {name: np.concatenate([seen[name], batch[name]]) for name in ("y", "weight")}
        return self._learn({"X": self._join(seen["X"], batch["X"]), **joined}, seen)

    def _check_batch(self, X: Any, y: Any, sample_weight: Any, reset: bool) -> dict[str, Any]:
        if is_precomputed(self.kernel) and not reset:
            X = check_vectors(X, allow_sparse=False)
        else:
            X = check_examples(X, self.kernel, self, reset=reset)
        n_rows = count_rows(X)
        classes, codes = check_labels(y, n_rows)
        weight = check_sample_weight(self._without_negatives(sample_weight), n_rows)
        return {"X": take_rows(X, np.arange(n_rows)), "y": classes[codes], "weight": weight}

    def _join(self, old: Rows, new: Rows) -> Rows:
        if is_precomputed(self.kernel):
            self.n_features_in_ = total = len(old) + len(new)
            if new.shape[1] != total:
                raise ValueError(
                    f"A precomputed X needs a column for each of the {total} rows so far. "
                    f"It has {new.shape[1]}."
                )
            return np.vstack([np.hstack([old, new[:, : len(old)].T]), new])
        if sparse.issparse(old):
            return sparse.vstack([old, type(old)(new)], format="csr")
        if hasattr(old, "iloc"):
            return import_module("pandas").concat([old, new])
        if hasattr(old, "vstack"):  # polars
            return old.vstack(new)
        return np.concatenate([old, to_dense(new)])

    def _learn(self, seen: dict[str, Any], last: dict[str, Any] | None) -> Self:
        before = dict(vars(self))
        training = self._pose_checked(seen["X"], seen["y"], seen["weight"])
        goes_on = last is not None and np.array_equal(before["classes_"], self.classes_)
        start_for = partial(self._continuation, training, before) if goes_on else None
        found = self._pairing(training).by_line(self._solve(training, start_for).residual)

        residual, distinct = np.full((len(found), len(seen["y"])), np.nan), training.distinct
        # Rounding adds up over many updates, so now and then the residuals are computed afresh.
        updates = (last["updates"] + 1) % _UPDATES_BETWEEN_REFRESHES if last else 1
        if updates and training.centre is None:
            residual[:, distinct.originals] = found[:, distinct.distinct_of]
        self._seen = {**seen, "residual": residual, "updates": updates}
        self.n_samples_seen_ = len(seen["y"])
        return self

    def _continuation(
        self, training: TrainingSet, before: dict[str, Any], problem: DualProblem
    ) -> Start | None:
        """The last multipliers and their residuals, for the rows as they are now merged."""
        support = before["support_"]
        if not np.isin(support, training.distinct.originals).all():
            return None  # a class_weight of 0 has taken support vectors away
        variables, first = self._pairing(training), training.distinct.first
        cost, target = variables.by_line(problem.cost), variables.by_line(problem.target)
        coef, residual = np.zeros_like(cost), np.full_like(cost, np.nan)
        np.add.at(coef.T, training.distinct_of(support), to_dense(before["dual_coef_"]).T)
        # A bound may have fallen, with C or with balanced class weights.
        excess = (np.abs(coef) / cost).max()
        if excess > 1 + 1e-12:
            coef /= excess
        # Explicit features are centred anew in each call, which changes every kernel value.
        elif training.centre is None and _same_kernel(before["kernel_"], self.kernel_):
            known = before["_seen"]["residual"]
            is_old = first < known.shape[1]
            residual[:, is_old] = known[:, first[is_old]]
        coef = coef.clip(-cost, cost)

        examples, unknown = training.examples, np.flatnonzero(np.isnan(residual[0]))
        used = np.flatnonzero(coef.any(axis=0))
        expansion = (
            take_rows(examples.rows, used),
            coef[:, used],
            used.searchsorted(variables.bounds),
        )
        for part in blocks(len(unknown), width=problem.n_machines):
            rows, lines = unknown[part], np.arange(len(coef))[:, None]
            sums = pair_sums(examples.kernel, take_rows(examples.rows, rows), *expansion)
            pairs = pair_of(lines, training.y[first[rows]], len(self.classes_))
            residual[:, rows] = target[:, rows] - np.take_along_axis(sums, pairs, axis=0)
        return variables.by_entry(coef), variables.by_entry(residual)


def _same_kernel(first: Any, second: Any) -> bool:
    if first is second or not hasattr(first, "get_params"):
        return first == second
    if type(first) is not type(second):
        return False
    ours, theirs = first.get_params(deep=False), second.get_params(deep=False)
    return all(
        _same_kernel(value, theirs[name])
        if hasattr(value, "get_params")
        else identity(value) == identity(theirs[name])
        for name, value in ours.items()
    )
