import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_file():
    """Find a public data file under SKCOURSE_DATA, or skip the test that asks for it."""

    def find(relative):
        folder = os.environ.get("SKCOURSE_DATA")
        if not folder or not Path(folder, relative).exists():
            pytest.skip(f"needs {relative} under SKCOURSE_DATA")
        return Path(folder, relative)

    return find
