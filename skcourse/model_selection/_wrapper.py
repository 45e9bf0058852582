"""What the estimators that wrap another estimator have in common."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from sklearn.base import MetaEstimatorMixin
from sklearn.utils import Tags, get_tags

from skcourse._core import parameters as rules
from skcourse._core.estimator import Component
from skcourse.model_selection._folds import is_pairwise

ESTIMATOR = rules.Rule(
    "an estimator object, with fit and get_params",
    lambda value: (
        hasattr(value, "fit") and hasattr(value, "get_params") and not isinstance(value, type)
    ),
)


class Wrapper(MetaEstimatorMixin, Component):
    """It takes the input that its `estimator` takes.

    Its `fit` does without `fitting`, whose thread budget would hold an estimator from another
    library to one BLAS thread. It stores nothing until the end instead.
    """

    estimator: Any

    def _store(self, fitted: Mapping[str, Any], model: Any) -> None:
        """Replace the last fit with `fitted`, and with what `model` knows of the columns."""
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        for name in ("n_features_in_", "feature_names_in_", "classes_"):
            if hasattr(model, name):
                setattr(self, name, getattr(model, name))
        self.__dict__.update(fitted)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if ESTIMATOR.accepts(self.estimator):
            inner = deepcopy(get_tags(self.estimator))
            tags.input_tags, tags.target_tags = inner.input_tags, inner.target_tags
            tags.input_tags.pairwise = is_pairwise(self.estimator)
            tags.estimator_type = inner.estimator_type
            tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
            tags.transformer_tags = inner.transformer_tags
        return tags
