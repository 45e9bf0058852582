import pytest

from skcourse.neighbors import _dense


@pytest.fixture(autouse=True)
def _brute_force_takes_candidates_at_once(monkeypatch):
    """Or the small tables of these tests would never repay the float32 products."""
    repays = _dense.MinkowskiIndex._repays_candidates

    def eager(index, k):
        return repays(index, k) or (index._method.algorithm == "brute" and index._p == 2)

    monkeypatch.setattr(_dense.MinkowskiIndex, "_repays_candidates", eager)
