"""Choosing a level of the primitives, and importing a checkout that is not built."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import lazy_loader
import pytest

import skcourse
from skcourse._native.vectors import SUPPORTED_LEVELS


def import_with(setting, **options):
    code = "from skcourse._native.vectors import LEVEL; print(LEVEL)"
    environment = {**os.environ, "SKCOURSE_SIMD": setting}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=environment, capture_output=True, text=True, **options)


@pytest.mark.parametrize("level", SUPPORTED_LEVELS)
def test_a_lower_level_can_be_forced(level):
    assert import_with(f" {level.upper()}").stdout.strip() == level


@pytest.mark.parametrize("setting", ["", "avx512"])
def test_otherwise_the_highest_supported_level_is_used(setting):
    assert import_with(setting).stdout.strip() == SUPPORTED_LEVELS[-1]


def test_an_unknown_level_is_named():
    assert "SKCOURSE_SIMD must be one of" in import_with("fast").stderr


def test_an_unbuilt_checkout_says_what_to_run(tmp_path):
    built = shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
    shutil.copytree(Path(skcourse.__file__).parent, tmp_path / "skcourse", ignore=built)
    # Without site-packages, where an editable install would lend its extensions.
    shutil.copytree(Path(lazy_loader.__file__).parent, tmp_path / "lazy_loader")
    command = [sys.executable, "-S", "-c", "import skcourse._native.smo"]
    error = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    assert "pip install -e ." in error
