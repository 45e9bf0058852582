"""Turns the accelerator on in a Python that ``python -m skcourse script.py`` has started."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def _start() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [path for path in sys.path if path != here]
    # This file hides any other of its name. That must run first, since it may change sys.prefix.
    own = sys.modules.pop("sitecustomize")
    try:
        if find_spec("sitecustomize"):
            import_module("sitecustomize")
    finally:
        sys.modules.setdefault("sitecustomize", own)
        # The script may start other Pythons, which need not have skcourse.
        if os.environ.get("SKCOURSE_ACCELERATE") == sys.prefix:
            _accelerate(here)


def _accelerate(here: str) -> None:
    if find_spec("skcourse") is None:  # it was found in the working directory
        sys.path.append(os.path.normpath(os.path.join(here, *[".."] * 4)))
    from skcourse._compat.accelerator import accelerate, log
    from skcourse._compat.aliases import when_imported

    accelerate()
    if folder := os.environ.get("SKCOURSE_LOG"):
        log.start(folder, times_every_estimator="SKCOURSE_REPORT" in os.environ)
    # Workers must not inherit it, or they would all draw the same numbers.
    if os.environ.pop("SKCOURSE_SEED", None):
        import_module("random").seed(0)
        when_imported("numpy.random", _seed_numpy)


def _seed_numpy(random: Any) -> None:
    random.seed(0)
    # This is where `default_rng()` gets a seed that it was not given.
    random.bit_generator.randbits = import_module("random").Random(0).getrandbits


if __name__ == "sitecustomize":
    _start()
