import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from skcourse._utils import threads


@pytest.fixture
def terminal(capfd, monkeypatch):
    """As `capfd`, but the output passes for a terminal's, and so gets progress bars."""
    monkeypatch.setattr(
        threads, "sys", SimpleNamespace(stderr=SimpleNamespace(isatty=lambda: True))
    )
    return capfd


@pytest.fixture(scope="session")
def data_file():
    """Find a public data file under SKCOURSE_DATA, or skip the test that asks for it."""

    def find(relative):
        folder = os.environ.get("SKCOURSE_DATA")
        if not folder or not Path(folder, relative).exists():
            pytest.skip(f"needs {relative} under SKCOURSE_DATA")
        return Path(folder, relative)

    return find
