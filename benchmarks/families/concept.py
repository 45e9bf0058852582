"""Concept learning. The peers must encode the categories first, and that is part of their time."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

from benchmarks.job import Job, Race
from skcourse.concept import FindS, Hypothesis, ID3Classifier

WORDS = np.array(["amber", "blue", "green", "red"], dtype=object)
CONTAINERS = {
    "strings": lambda codes: pd.DataFrame(WORDS[codes]),
    "categorical": lambda codes: pd.DataFrame(
        {j: pd.Categorical.from_codes(column, WORDS) for j, column in enumerate(codes.T)}
    ),
    "integers": lambda codes: codes.astype(np.int64),
}


def random_codes(n_rows):
    return np.random.default_rng(0).integers(0, len(WORDS), (n_rows, 20), dtype=np.int8)


def find_s_race(container, n_rows=1_000_000):
    codes = random_codes(n_rows)
    X, y = CONTAINERS[container](codes), (codes[:, 2] == 1) & (codes[:, 7] == 3)

    def agreement(model, encoded):
        conditions = [(j, v) for j, v in enumerate(model.hypothesis_) if v is not Hypothesis.ANY]
        covered = np.all([encoded[:, j] == model.categories_[j].index(v) for j, v in conditions], 0)
        return f"{np.mean(covered == y):.2%} right on the peer's codes"

    peers = {"OrdinalEncoder": partial(OrdinalEncoder().fit_transform, X)}
    return Race(partial(FindS().fit, X, y), peers, agreement)


def id3_race(n_rows=100_000):
    """A disjunction like the first MONK's problem, with 5 % of the training labels flipped."""
    codes = random_codes(n_rows + 10_000)
    X, y = CONTAINERS["strings"](codes), (codes[:, 0] == codes[:, 1]) | (codes[:, 4] == 0)
    train = X[:n_rows], y[:n_rows] ^ (np.random.default_rng(1).random(n_rows) < 0.05)
    # The tree is faster on dense columns than on the encoder's default sparse ones.
    peer = make_pipeline(
        OneHotEncoder(sparse_output=False, dtype=np.float32),
        DecisionTreeClassifier(criterion="entropy", random_state=0),
    )

    def agreement(*models):
        ours, theirs = (model.score(X[n_rows:], y[n_rows:]) for model in models)
        return f"{ours:.1%} right against {theirs:.1%}"

    peers = {"scikit-learn": partial(peer.fit, *train)}
    return Race(partial(ID3Classifier().fit, *train), peers, agreement)


def jobs():
    for name in CONTAINERS:
        title = f"Find-S, 1,000,000 × 20, {name}"
        yield Job(title, partial(find_s_race, name), {"OrdinalEncoder": 1})
    yield Job("ID3, 100,000 × 20, strings", id3_race, {"scikit-learn": 1})
