import pytest

from skcourse.model_selection import _order
from tests.model_selection import helpers


@pytest.fixture(autouse=True)
def helpers_count_as_library_code(monkeypatch):
    """The logging steps stand in for scikit-learn's. A user's own steps are never shared."""
    monkeypatch.setattr(_order, "_LIBRARIES", (*_order._LIBRARIES, f"{helpers.__name__}."))
