"""The perceptron."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from skcourse._native.linear import Perceptron, Table
from skcourse._saving import public
from skcourse._utils import constraints
from skcourse._utils.arrays import Floats, Indices, Matrix
from skcourse._utils.base import fitting
from skcourse._utils.descent import sample_order
from skcourse._utils.display import warn
from skcourse._utils.threads import Report, blocks, parallel_map, progress_bar
from skcourse.linear_model._base import (
    LinearClassifier,
    Training,
)

VARIANTS = ("last", "pocket", "averaged")


@public
class PerceptronClassifier(LinearClassifier):
    """Rosenblatt's perceptron, which learns from its mistakes until it makes none.

    It starts from w = 0 and b = 0. Whenever t·(w·x + b) ≤ 0 for a row x with target t = ±1, it
    adds η·t·x to w and η·t to b: the bias is a weight on a constant input of 1. If the rows (x, 1)
    lie within R of the origin, and a plane through it separates them with margin γ, it makes at
    most (R/γ)² mistakes. More than two classes get one perceptron each, against the rest.

    Training ends only after a whole epoch without a mistake. If `max_iter` epochs bring none,
    `fit` issues a `ConvergenceWarning`.

    It makes the updates of `skcourse.textbook.perceptron`, but by default in a new random order
    each epoch, as sorted rows slow the rule down. It can also keep the best or the mean weights,
    because the last ones are arbitrary where classes overlap.

    Parameters
    ----------
    variant : {"last", "pocket", "averaged"}, default="last"
        Which weights to keep; all three make the same updates. "pocket" tests, after each epoch,
        the current weights and those with the longest run of right answers, and keeps the ones
        with the least training error so far. "averaged" is the mean over all visits to a row,
        and its epochs go on until that mean makes no mistake either.
        Prefer either to "last" where the classes overlap.
    eta0 : float, default=1.0
        η. From a start at zero it only scales the weights, and changes no prediction.
    fit_intercept : bool, default=True
        Whether to learn b, or hold it at 0.
    max_iter : int, default=1000
        The most epochs.
    shuffle : bool, default=True
        Whether each epoch takes the rows in a new random order, or in the given one.
    class_weight : dict or "balanced", optional
        A factor on the weights of each class's rows. "balanced" gives the classes equal totals.
    random_state : int or RandomState, optional
        The source of the shuffling.
    verbose : bool, default=False
        Whether to show a progress bar.
    n_jobs : int, optional
        The number of threads, which share out the classes. By default, as many as BLAS may use.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        w for each output.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        b for each output.
    n_mistakes_ : int
        The mistakes, and so the updates, of all epochs and outputs.
    mistake_curve_ : ndarray of shape (n_iter_, 1) or (n_iter_, n_classes)
        The mistakes of each epoch and output.
    converged_ : bool
        Whether every output came to weights that make no mistake.
    n_iter_ : int
        The epochs of the slowest output, with that last one.
    n_features_in_, feature_names_in_
        The number and the names of the columns of X, where it has them.

    Notes
    -----
    A row's weight is its number of visits in an epoch. Weights with a mean above 8 are scaled down
    to that mean, and then equal repeats only in expectation.

    Examples
    --------
    >>> from skcourse.linear_model import PerceptronClassifier
    >>> X, nand = [[0, 0], [0, 1], [1, 0], [1, 1]], [1, 1, 1, 0]
    >>> model = PerceptronClassifier(shuffle=False).fit(X, nand)
    >>> print(model.coef_, model.intercept_, model.n_mistakes_)
    [[-3. -2.]] [4.] 18
    """

    _constraints: ClassVar = {
        **LinearClassifier._constraints,
        "variant": constraints.one_of(*VARIANTS),
        "eta0": constraints.POSITIVE,
        "max_iter": constraints.integer(1),
        "shuffle": constraints.BOOLEAN,
        "class_weight": constraints.CLASS_WEIGHT,
        "random_state": constraints.RANDOM_STATE,
    }

    def __init__(
        self,
        *,
        variant: str = "last",
        eta0: float = 1.0,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        shuffle: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = False,
        n_jobs: int | None = None,
    ) -> None:
        self.variant = variant
        self.eta0 = eta0
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.class_weight = class_weight
        self.random_state = random_state
        self.verbose = verbose
        self.n_jobs = n_jobs

    @fitting
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Correct mistakes until an epoch has none.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), optional
            A row of weight k is visited k times in each epoch, and a fraction shortens its steps.
            Weights that average more than 8 are first scaled down to that.

        Returns
        -------
        self
        """
        rows = self._training(X, y, sample_weight).without_empty_columns()
        results = self._learn(rows)
        weights = self.eta0 * np.array([result.weights for result in results])
        self._store(weights[:, :-1].copy(), weights[:, -1].copy(), rows.columns)
        self.n_iter_ = max(len(result.mistakes) for result in results)
        self.mistake_curve_ = np.zeros((self.n_iter_, len(results)), dtype=int)
        for output, result in enumerate(results):
            self.mistake_curve_[: len(result.mistakes), output] = result.mistakes
        self.n_mistakes_ = int(self.mistake_curve_.sum())
        self.converged_ = all(result.converged for result in results)
        if not self.converged_:
            self._warn()
        return self

    def _learn(self, rows: Training) -> list[Learned]:
        rng = check_random_state(self.random_state) if self.shuffle else None
        visits, table = sample_order(rows.X, rows.Y, rows.weight, rng), Table(rows.X)
        outputs = range(rows.Y.shape[1])
        with progress_bar(self.verbose, type(self).__name__, len(outputs)) as reports:

            def work(k: int) -> Learned:
                signs, bias_input = rows.Y[:, k].copy(), float(self.fit_intercept)
                output = Output(rows.X, table, signs, rows.weight, bias_input)
                return learn(output, visits.epochs(), self.variant, self.max_iter, reports[k])

            return parallel_map(work, outputs, 4 * rows.X.size)

    def _warn(self) -> None:
        message = (
            f"The perceptron separates the classes, but after {self.n_iter_} epochs the mean of "
            'its weights does not yet. Raise max_iter, or use variant="last".'
        )
        if self.mistake_curve_[-1].any():
            message = self._mistakes_left()
        warn(message, ConvergenceWarning)

    def _mistakes_left(self) -> str:
        last = self.mistake_curve_[-1]
        which = f" for {self.classes_[last > 0].tolist()} against the rest" if len(last) > 1 else ""
        remedy = "Centre and scale X, or raise max_iter."
        if self.variant == "last":
            remedy += ' If the classes overlap, use variant="pocket" or "averaged".'
        return (
            f"The perceptron still made {last.sum()} mistakes{which} in epoch {self.n_iter_}, so "
            f"the classes may not be linearly separable. {remedy}"
        )


@dataclass(frozen=True)
class Output:
    """The two-class problem of one output."""

    X: Matrix
    table: Table
    signs: Floats
    weight: Floats
    bias_input: float  # 1, or 0 without an intercept

    def margins(self, weights: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.signs * (self.X @ weights[:-1] + weights[-1])

    def training_error(self, weights: Floats) -> float:
        return self.weight[self.margins(weights) <= 0].sum()


@dataclass(frozen=True)
class Learned:
    weights: Floats  # w followed by b
    mistakes: list[int]  # in each epoch
    converged: bool


def learn(
    output: Output,
    epochs: Iterator[tuple[Indices, Floats]],
    variant: str,
    max_iter: int,
    report: Report,
) -> Learned:
    """Sweep until an epoch has no mistake, or for `max_iter` epochs."""
    is_averaged, is_pocket = variant == "averaged", variant == "pocket"
    rule = Perceptron(output.table, output.signs, output.bias_input, is_averaged, is_pocket)
    current, survivor = np.asarray(rule.weights), np.asarray(rule.survivor)
    pocket, least_error, mistakes = current, np.inf, []
    cost = 3 * (output.X.size / len(output.signs) + 1)
    for order, steps in islice(epochs, max_iter):
        mistakes.append(_epoch(rule, order, steps, cost))
        if is_pocket:
            for candidate in (survivor, current):
                if (error := output.training_error(candidate)) < least_error:
                    pocket, least_error = candidate.copy(), error
        report(len(mistakes) / max_iter)
        if not mistakes[-1]:
            break
    if is_averaged:
        return _averaged(output, rule, mistakes, max_iter)
    return Learned(pocket, mistakes, not mistakes[-1])


def _epoch(rule: Perceptron, order: Indices, steps: Floats, cost: float) -> int:
    rule.start_epoch()
    mistakes = 0
    for part in blocks(len(order), cost):
        try:
            mistakes += rule.visit(order[part], steps[part])
        except OverflowError:
            message = "X has values so large that w·x overflows. Scale its columns down."
            raise ValueError(message) from None
    return mistakes


def _averaged(output: Output, rule: Perceptron, mistakes: list[int], max_iter: int) -> Learned:
    """The mean of the weights, which may still err when the current weights no longer do.

    Further epochs then make no update, and only draw the mean towards those. So it is enough to
    count how many it takes until every margin of current − lagged / visits is positive.
    """
    current, lagged = np.asarray(rule.weights), np.asarray(rule.lagged)
    n_epochs, visits_an_epoch = len(mistakes), rule.n_visits / len(mistakes)
    if not mistakes[-1]:
        with np.errstate(divide="ignore", invalid="ignore"):
            needed = (output.margins(lagged) / output.margins(current)).max() / visits_an_epoch
        n_epochs = int(np.fmin(max(needed * (1 + 1e-9) + 1, n_epochs), max_iter))
    mean = current - lagged / (n_epochs * visits_an_epoch)
    converged = not mistakes[-1] and not output.training_error(mean)
    return Learned(mean, mistakes + [0] * (n_epochs - len(mistakes)), converged)
