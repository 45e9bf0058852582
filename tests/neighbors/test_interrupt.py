"""Ctrl-C ends a long prediction within a second, whatever the method and the metric."""

import gc
import signal
import threading
import time

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import DistanceMetric

from skcourse.kernels import Polynomial
from skcourse.neighbors import KNeighborsRegressor

pytestmark = pytest.mark.slow

THREADS = 2


def slow_metric(a, b):
    return float(sum(range(200_000)))


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        *[({"p": p, "algorithm": "kd_tree"}, (100_000, 20)) for p in (1.5, 2)],
        *[({"p": p}, (100_000, 20)) for p in (1, 2)],
        *[({"p": p}, (1100, 2000)) for p in (0.5, 1.5)],
        ({"n_neighbors": 1000}, (100_000, 20)),
        ({"metric": "cosine"}, (100_000, 20)),
        *[({"metric": name}, (1100, 2000)) for name in ("canberra", "hamming")],
        ({"metric": "nan_euclidean"}, (100_000, 20)),
        ({"metric": DistanceMetric.get_metric("minkowski", p=1.5)}, (1100, 2000)),
        ({"metric": Polynomial()}, (100_000, 20)),
        ({"metric": slow_metric}, (2000, 2)),
        *[(options, "sparse") for options in ({"p": 1.5}, {"p": 2}, {"metric": "cosine"})],
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else str(value),
)
def test_ctrl_c_is_heard(options, shape):
    rng = np.random.default_rng(0)
    if shape == "sparse":
        X = sparse.random(50_000, 1000, 0.01, "csr", random_state=rng)
    else:
        X = rng.random(shape)
    model = KNeighborsRegressor(n_jobs=THREADS, **options).fit(X, np.zeros(X.shape[0]))
    sent = []

    def press() -> None:
        sent.append(time.process_time())  # which other work on the machine does not advance
        signal.raise_signal(signal.SIGINT)

    handler, timer = (
        signal.signal(signal.SIGINT, signal.default_int_handler),
        threading.Timer(0.2, press),
    )
    gc.collect()  # Python drops a KeyboardInterrupt that lands in a finaliser
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.predict(X)
    finally:
        timer.cancel()
        timer.join()
        signal.signal(signal.SIGINT, handler)
    assert time.process_time() - sent[0] < THREADS
