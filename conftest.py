"""Settings for the tests and for the examples in the docs."""

import os

# scikit-learn skips its array API check unless this is set before SciPy loads.
os.environ.setdefault("SCIPY_ARRAY_API", "1")
os.environ.setdefault("MPLBACKEND", "agg")


def pytest_addoption(parser):
    parser.addoption(
        "--family",
        action="append",
        help="hold only this module's estimators to the rules, such as --family svm",
    )
