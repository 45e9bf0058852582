"""The published accuracies of backpropagation (Thrun et al., 1991), on the original files."""

import numpy as np
import pytest

from skcourse.datasets import read_monks
from skcourse.neural_network import MLPClassifier


# The settings are those that ``python -m benchmarks.monks`` chooses from the training files.
@pytest.mark.filterwarnings("ignore:.*reached max_iter")
@pytest.mark.parametrize(
    ("problem", "rate", "decay", "published"),
    [(1, 1.0, 0.01, 100.0), (2, 0.25, 0.001, 100.0), (3, 0.25, 0.01, 97.2)],
)
def test_the_median_of_ten_seeds(data_file, problem, rate, decay, published):
    train, test = (
        read_monks(data_file(f"monks/monks-{problem}.{part}"), one_hot=True)
        for part in ("train", "test")
    )
    model = MLPClassifier(5, "tanh", loss="squared_error", solver="sgd", batch_size="full", alpha=0)
    model.set_params(init="fan_in", max_iter=1000, n_iter_no_change=np.inf)
    model.set_params(learning_rate_init=rate, weight_decay=decay)
    scores = [model.set_params(random_state=seed).fit(*train).score(*test) for seed in range(10)]
    assert 100 * np.median(scores) >= published
