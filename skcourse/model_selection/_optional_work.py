"""Leaving out the work of a fit that no scorer reads, such as the sigmoids of an `SVC`."""

from collections.abc import Sequence
from dataclasses import replace

from skcourse._utils.base import Candidate, configured
from skcourse.model_selection._experiment import Experiment
from skcourse.model_selection._folds import last_step
from skcourse.model_selection._order import needs_order


def without_unread_work(
    experiment: Experiment, candidates: Sequence[Candidate], may_owe: bool
) -> tuple[Experiment, bool]:
    """The same scores for less work, and whether that work would have drawn a global seed.

    The caller then owes that draw after each fit, unless it says that it cannot.
    """
    learner, scoring = last_step(experiment.estimator), experiment.scoring
    switches = getattr(learner, "_optional_work", {})
    if not switches or experiment.keep or not scoring.reads_only_answers or needs_order(learner):
        return experiment, False
    read = scoring.methods(learner)
    unread = [
        name
        for name, readers in switches.items()
        if getattr(learner, name) is True and read.isdisjoint(readers)
    ]
    draws_seed = "probability" in unread and learner.random_state is None
    is_searched = any(
        key.rpartition("__")[2] in (*unread, "random_state", "steps") or hasattr(value, "predict")
        for candidate in candidates
        for key, value in candidate.items()
    )
    if not unread or is_searched or (draws_seed and not may_owe):
        return experiment, False
    lighter = configured(experiment.estimator, {})
    last_step(lighter).set_params(**dict.fromkeys(unread, False))
    return replace(experiment, estimator=lighter), draws_seed
