"""The values that the parameters of a network may take."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from skcourse._core import parameters as rules
from skcourse._descent.schedules import SCHEDULES

HIDDEN_ACTIVATIONS = ("identity", "logistic", "tanh", "relu", "stochastic")


def _one_or_each(rule: rules.Rule) -> rules.Rule:
    def accepts_each(value: Any) -> bool:
        is_list = isinstance(value, Sequence) or np.ndim(value) == 1
        return is_list and not isinstance(value, str) and all(map(rule.accepts, value))

    return rule | rules.Rule("a sequence with one such for each hidden layer", accepts_each)


_SHARE = rules.number("a number in [0, 1)", lambda value: 0 <= value < 1)
_OPTIONAL_TOLERANCE = rules.NONE | rules.NON_NEGATIVE

RULES = {
    "hidden_layer_sizes": _one_or_each(rules.integer(1)),
    "activation": _one_or_each(rules.one_of(*HIDDEN_ACTIVATIONS)),
    "solver": rules.one_of("adam", "sgd", "lbfgs", "cg", "rprop"),
    "alpha": rules.NON_NEGATIVE,
    "batch_size": rules.one_of("auto", "full") | rules.integer(1),
    "learning_rate": rules.one_of(*SCHEDULES),
    "learning_rate_init": rules.POSITIVE,
    "power_t": rules.NON_NEGATIVE,
    "max_iter": rules.integer(1),
    "shuffle": rules.BOOLEAN,
    "random_state": rules.RANDOM_STATE,
    "tol": rules.NON_NEGATIVE,
    "verbose": rules.VERBOSE,
    "warm_start": rules.BOOLEAN,
    "momentum": rules.number("a number in [0, 1]", lambda value: 0 <= value <= 1),
    "nesterovs_momentum": rules.BOOLEAN,
    "early_stopping": rules.BOOLEAN,
    "validation_fraction": _SHARE,
    "beta_1": _SHARE,
    "beta_2": _SHARE,
    "epsilon": rules.POSITIVE,
    "n_iter_no_change": rules.integer(1) | rules.number("np.inf", lambda value: value == math.inf),
    "max_fun": rules.integer(1),
    "logistic_slope": rules.POSITIVE,
    "init": rules.one_of("glorot", "uniform", "fan_in") | rules.CALLABLE,
    "init_range": rules.POSITIVE,
    "decay_epochs": rules.integer(1),
    "weight_decay": rules.number("a number in [0, 0.5)", lambda value: 0 <= value < 0.5),
    "error_tol": _OPTIONAL_TOLERANCE,
    "pattern_tol": _OPTIONAL_TOLERANCE,
    "relative_tol": _OPTIONAL_TOLERANCE,
    "n_jobs": rules.N_JOBS,
}
