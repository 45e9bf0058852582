"""Fitting one estimator from several random starts, and measuring each."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state, indexable
from sklearn.utils.validation import check_is_fitted

from skcourse._core import parameters as rules
from skcourse._core.inputs import check_vectors
from skcourse._core.rows import count_rows
from skcourse._core.targets import check_sample_weight
from skcourse._core.types import Floats, Indices
from skcourse.model_selection._assessment import weight_keywords
from skcourse.model_selection._dispatch import repays_threads, run_all, suits_threads
from skcourse.model_selection._folds import Fold, fit_on, is_pairwise, spare_copy
from skcourse.model_selection._hold_out import SHARE
from skcourse.model_selection._results import ranks, report_trouble
from skcourse.model_selection._scoring import ONE_SCORING, Outcome, Scoring
from skcourse.model_selection._wrapper import Wrapper


class MultiStart(Wrapper):
    """A subclass says what a row's error is, and how answers are averaged."""

    estimators_: list[Any]
    selected_index_: int | None
    n_features_in_: int
    _training_rows: Indices | None

    _rules: ClassVar[dict[str, rules.Rule]] = {
        "n_starts": rules.integer(1),
        "combine": rules.one_of("best", "median", "average"),
        "validation_fraction": rules.NONE | SHARE,
        "scoring": ONE_SCORING,
        "n_jobs": rules.N_JOBS,
        "random_state": rules.RANDOM_STATE,
        "verbose": rules.VERBOSE,
    }

    def __init__(
        self,
        estimator: Any,
        *,
        n_starts: int = 10,
        combine: str = "best",
        validation_fraction: float | None = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = False,
    ) -> None:
        self.estimator = estimator
        self.n_starts = n_starts
        self.combine = combine
        self.validation_fraction = validation_fraction
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _check_targets(self, y: Any, n_rows: int) -> Any:
        raise NotImplementedError

    @staticmethod
    def _row_errors(y: Any, predicted: Any) -> Floats:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the estimator from every start, and measure each one's error.

        Parameters
        ----------
        X, y
            The data, in any form that the estimator takes.
        sample_weight : array-like of shape (n_samples,), optional
            Weights for fitting and for the errors.

        Returns
        -------
        self
        """
        self._check_parameters()
        (X,) = indexable(X)
        y = self._check_targets(y, count_rows(X))
        weight = None if sample_weight is None else check_sample_weight(sample_weight, len(y))
        rng = check_random_state(self.random_state)
        starts = self._seeded_copies(rng)
        fold = self._fold(X, y, weight, rng)
        scoring = None if self.scoring is None else Scoring(self.estimator, self.scoring, "raise")
        found = run_all(
            [partial(_run, start, fold, weight, self._row_errors, scoring) for start in starts],
            n_jobs=self.n_jobs,
            verbose=self.verbose,
            title=type(self).__name__,
            threads=suits_threads(self.estimator)
            and repays_threads(self.estimator, count_rows(X), len(starts)),
        )
        models, errors, outcomes = zip(*found, strict=True)
        report_trouble(outcomes, "raise")
        scores = np.array([outcome.test for outcome in outcomes], dtype=float)
        order = np.argsort(ranks(scores), kind="stable").tolist()
        chosen = {"best": order[0], "median": order[(len(order) - 1) // 2], "average": None}
        fitted = {
            "estimators_": list(models),
            "errors_": np.array(errors),
            "error_mean_": float(np.mean(errors)),
            "error_std_": float(np.std(errors)),
            "scores_": scores,
            "selected_index_": chosen[self.combine],
            "_training_rows": None,
        }
        if is_pairwise(self.estimator) and self.validation_fraction is not None:
            fitted |= {"_training_rows": fold.train, "n_features_in_": len(y)}
        self._store(fitted, models[0])
        return self

    def _seeded_copies(self, rng: np.random.RandomState) -> list[Any]:
        names = [n for n in self.estimator.get_params() if n.split("__")[-1] == "random_state"]
        if not names:
            raise ValueError(
                f"The estimator {type(self.estimator).__name__} has no random_state, so every "
                "start would be the same. Fit it once instead."
            )
        seeds = rng.randint(2**31 - 1, size=(self.n_starts, len(names))).tolist()
        settings = [dict(zip(names, row, strict=True)) for row in seeds]
        return [clone(self.estimator).set_params(**one) for one in settings]

    def _fold(self, X: Any, y: Any, weight: Floats | None, rng: np.random.RandomState) -> Fold:
        if self.validation_fraction is None:
            rows = np.arange(len(y))
            return Fold(X, y, rows, rows)
        rows = np.arange(len(y)) if weight is None else np.flatnonzero(weight)
        strata = y[rows] if is_classifier(self) else None
        train, test = train_test_split(
            rows, test_size=self.validation_fraction, stratify=strata, random_state=rng
        )
        return Fold(X, y, np.sort(train), np.sort(test))

    def _answers(self, method: str, X: Any) -> list[Any]:
        """What the chosen start says about X, or what every start says if they are averaged."""
        check_is_fitted(self)
        if self._training_rows is not None:
            X = self._training_columns(X)
        if self.selected_index_ is not None:
            return [getattr(self.estimators_[self.selected_index_], method)(X)]
        return [getattr(model, method)(spare_copy(X)) for model in self.estimators_]

    def _training_columns(self, X: Any) -> Any:
        """The starts know nothing of the held-out rows' columns in a precomputed matrix."""
        X = check_vectors(X)
        if X.shape[1] != self.n_features_in_:
            raise ValueError(
                f"A precomputed X needs a column for each of the {self.n_features_in_} training "
                f"rows. Got {X.shape[1]}."
            )
        return X[:, self._training_rows]


def _run(
    model: Any, fold: Fold, weight: Floats | None, row_errors: Any, scoring: Scoring | None
) -> tuple[Any, float, Outcome]:
    def weights(keywords: list[str], rows: Indices) -> Mapping[str, Any]:
        return {} if weight is None else dict.fromkeys(keywords, weight[rows])

    pairwise = is_pairwise(model)
    fit_params = weights(weight_keywords(model), fold.train)
    fit_on(model, fold.inputs(fold.train, pairwise), fold.targets(fold.train), fit_params)
    rows = fold.test if weight is None else fold.test[weight[fold.test] > 0]
    X, y = fold.inputs(rows, pairwise), fold.targets(rows)
    params = weights(["sample_weight"], rows)
    errors = row_errors(y, model.predict(spare_copy(X)))
    error = float(np.average(errors, weights=params.get("sample_weight")))
    outcome = Outcome()
    outcome.test = -error if scoring is None else scoring(model, X, y, params, outcome.remarks)
    return model, error, outcome
