"""Choosing a level of the primitives, and importing the compiled modules."""

import os
import pkgutil
import platform
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import lazy_loader
import pytest

import skcourse
from skcourse import _native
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


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_the_supported_levels_are_those_that_linux_reports():
    is_x86 = platform.machine() == "x86_64"
    flags = set(Path("/proc/cpuinfo").read_text().split()) if is_x86 else set()
    needs = {"baseline": set(), "avx2": {"avx2", "fma"}, "avx512": {"avx512dq", "avx512vl"}}
    assert list(SUPPORTED_LEVELS) == [level for level in needs if needs[level] <= flags]


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs free threading")
def test_no_module_turns_the_interpreter_lock_on():
    names = [module.name for module in pkgutil.iter_modules(_native.__path__)]
    code = f"from skcourse._native import {', '.join(names)}; print(sys._is_gil_enabled())"
    printed = subprocess.check_output([sys.executable, "-c", f"import sys; {code}"], text=True)
    assert printed.strip() == "False"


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
