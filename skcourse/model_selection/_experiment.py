"""What is done for one candidate on one fold: a fit, and then its scores."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

from sklearn.pipeline import Pipeline

from skcourse._utils.arrays import Rows
from skcourse._utils.base import Candidate, FoldInputs, configured
from skcourse.model_selection._executor import checkpoint
from skcourse.model_selection._folds import (
    Fold,
    fit_on,
    is_pairwise,
    is_search,
    last_step,
    ranker_keyword,
)
from skcourse.model_selection._scoring import Outcome, Scoring, tolerate


@dataclass
class Fit:
    """A model that has yet to be scored."""

    model: Any
    outcome: Outcome
    pairwise: bool = False
    queries: list[Rows] | None = None  # the rows to score as the model takes them, if prepared
    shared: Sequence[Any] = ()  # the model, or those of its steps, which others hold too

    def own_model(self) -> Any:
        """The model, with copies in the place of what is shared."""

        def own(part: Any) -> Any:
            return deepcopy(part) if any(part is one for one in self.shared) else part

        if self.shared and isinstance(self.model, Pipeline):
            self.model.steps = [(name, own(step)) for name, step in self.model.steps]
        return own(self.model)


@dataclass(frozen=True)
class Experiment:
    """An unfitted estimator, with all that its `fit` and its scorer are told about the rows."""

    estimator: Any
    scoring: Scoring
    fit_params: Mapping[str, Any] = field(default_factory=dict)
    score_params: Mapping[str, Any] = field(default_factory=dict)
    groups: Any = None  # for a ranker
    with_train: bool = False
    keep: Callable[[Any], Any] | None = None  # from a fitted model to what its outcome keeps
    fold_inputs: FoldInputs | None = None  # where the folds share work

    @property
    def needs_only_answers(self) -> bool:
        """Whether any model with the same answers would do, whatever it was fitted on."""
        has_metadata = bool(self.fit_params or self.score_params)
        return self.scoring.reads_only_answers and self.keep is None and not has_metadata

    def fit_params_of(self, model: Any) -> Mapping[str, Any]:
        if self.groups is None or (keyword := ranker_keyword(model)) is None:
            return self.fit_params
        return {keyword: self.groups, **self.fit_params}

    def fit(self, candidate: Candidate, fold: Fold) -> Fit:
        """Fit the whole estimator, on its own copy of the training rows."""
        if self.fold_inputs is not None:
            train = fold.train
            model, X, queries = self.fold_inputs(train, [fold.test, train][: 1 + self.with_train])
            return Fit(model, self.attempt_fit(model, X, fold.targets(train), {}), queries=queries)
        seeded = configured(self.estimator, fold.generators) if fold.generators else self.estimator
        model = configured(seeded, candidate)
        pairwise, params = is_pairwise(model), fold.metadata(self.fit_params_of(model), fold.train)
        X, y = fold.inputs(fold.train, pairwise), fold.targets(fold.train)
        fit = Fit(model, self.attempt_fit(model, X, y, params), pairwise)
        if self.with_train and not _overwrites_input(model):
            # As in scikit-learn, the training score is taken on the very object that was fitted.
            fit.queries = [fold.inputs(fold.test, pairwise), X]
        return fit

    def attempt_fit(self, model: Any, X: Rows, y: Any, params: Mapping[str, Any]) -> Outcome:
        checkpoint()
        outcome, start = Outcome(), perf_counter()
        try:
            fit_on(model, X, y, params)
        except Exception as error:
            outcome.failure = tolerate(error, self.scoring.error_score)
        outcome.fit_time = perf_counter() - start
        return outcome

    def score(self, fit: Fit, fold: Fold) -> Outcome:
        """Complete the outcome. A scorer may overwrite all that it gets, so it gets copies."""
        outcome = fit.outcome
        model = fit.own_model()
        if not outcome.failure:
            start = perf_counter()
            outcome.test = self._score_part(model, fit, fold, 0)
            outcome.score_time = perf_counter() - start
            outcome.train = self._score_part(model, fit, fold, 1) if self.with_train else None
        outcome.kept = self.keep(model) if self.keep else None
        return outcome

    def _score_part(self, model: Any, fit: Fit, fold: Fold, part: int) -> Any:
        rows, scoring = (fold.test, fold.train)[part], self.scoring
        X = fold.inputs(rows, fit.pairwise) if fit.queries is None else fit.queries[part]
        y, remarks = fold.targets(rows), fit.outcome.remarks
        if self.groups is not None and scoring.scoring is None and ranker_keyword(choice(model)):
            params = fold.metadata({**self.score_params, "groups": self.groups}, rows)
            return scoring.in_groups(choice(model), X, y, params, remarks)
        return scoring(model, X, y, fold.metadata(self.score_params, rows), remarks)


def assess(experiment: Experiment, candidate: Candidate, fold: Fold) -> Outcome:
    return experiment.score(experiment.fit(candidate, fold), fold)


def _overwrites_input(model: Any) -> bool:
    parameters = model.get_params().items()
    return any(name.endswith(("copy", "copy_X")) and value is False for name, value in parameters)


def whole_model(model: Any) -> Any:
    return model


def choice(model: Any) -> Any:
    """`model` with its search replaced by what that chose, whose `score` can take weights."""
    if isinstance(model, Pipeline) and is_search(last_step(model)):
        chosen = copy(model)
        chosen.steps = [*model.steps[:-1], (model.steps[-1][0], choice(model[-1]))]
        return chosen
    return getattr(model, "best_estimator_", model) if is_search(model) else model
