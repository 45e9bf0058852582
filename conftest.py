"""Settings for the tests and for the examples in the docs."""

import os

# scikit-learn skips its array API check unless this is set before SciPy loads.
os.environ.setdefault("SCIPY_ARRAY_API", "1")
os.environ.setdefault("MPLBACKEND", "agg")
# Workers fill the cores already. The tests of threading ask for more threads themselves.
if "PYTEST_XDIST_WORKER" in os.environ:
    for pool in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(pool, "1")


def pytest_addoption(parser):
    parser.addoption(
        "--family",
        action="append",
        help="hold only this module's estimators to the rules, such as --family svm",
    )
