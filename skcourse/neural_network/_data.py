"""Validated rows on their way to a solver."""

from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import train_test_split

from skcourse._core.rows import dense_if_cheaper, distinct_rows, take_rows
from skcourse._core.types import Floats, Indices, Matrix
from skcourse.neural_network._network import Network, as_examples
from skcourse.neural_network._passes import Passes


@dataclass(frozen=True)
class Data:
    X: Matrix
    targets: Floats  # two-dimensional
    weight: Floats

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def codes(self) -> Indices:
        """Each row's class."""
        return self.targets[:, 0].astype(np.intp)

    def weighted(self, factors: Floats) -> "Data":
        """The same rows, with each weight multiplied by the factor of its class."""
        weight = self.weight * factors[self.codes]
        if not weight.any():
            raise ValueError("class_weight leaves no row of y with a positive weight.")
        return Data(self.X, self.targets, weight)

    def take(self, rows: Indices) -> "Data":
        return Data(take_rows(self.X, rows), self.targets[rows], self.weight[rows])

    def without_weightless_rows(self) -> "Data":
        return self if self.weight.all() else self.take(np.flatnonzero(self.weight))

    def merged(self) -> "Data":
        """Equal rows as one, in an order that depends on their content alone.

        Line searches and sign tests magnify rounding errors. After this step they cannot tell a
        weight of k from k copies.
        """
        key: Floats | Indices = self.targets[:, 0]
        if self.targets.shape[1] > 1:
            key = np.unique(self.targets, axis=0, return_inverse=True)[1].ravel()
        distinct = distinct_rows(self.X, key, self.weight)
        return Data(
            take_rows(self.X, distinct.first), self.targets[distinct.first], distinct.weight
        )

    def split(
        self, fraction: float, stratify: bool, random: np.random.RandomState
    ) -> tuple["Data", "Data"]:
        """The training rows, and a `fraction` of all rows for validation."""
        advice = "Change validation_fraction, or pass X_val and y_val to fit."
        problem = f"early_stopping cannot hold out {fraction} of n_samples={len(self)} rows"
        labels = self.targets[:, 0] if stratify else None
        try:
            training, validation = train_test_split(
                np.arange(len(self)), test_size=fraction, stratify=labels, random_state=random
            )
        except ValueError as error:
            raise ValueError(f"{problem}: {str(error).rstrip('.')}. {advice}") from error
        if len(validation) < 2:
            raise ValueError(f"{problem}: the validation set is too small. {advice}")
        return self.take(training), self.take(validation)

    def through(self, network: Network) -> Passes:
        return Passes(network, as_examples(dense_if_cheaper(self.X), self.targets, self.weight))
