"""Settings for the tests and for the examples in the docs."""

import doctest
import os
import sys
from importlib.util import find_spec

import pytest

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


@pytest.fixture(autouse=True)
def _manual_page(request):
    """Skip a page's lines about hmmlearn where that is missing, and close the page's figures."""
    is_page = request.node.path.suffix == ".md"
    if is_page and find_spec("hmmlearn") is None:
        for example in request.node.dtest.examples:
            if "hmm" in example.source:
                example.options[doctest.SKIP] = True
    yield
    if is_page and "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")
