"""Turns the accelerator on in a Python that ``python -m skcourse script.py`` has started."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec


def _start() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [path for path in sys.path if path != here]
    # The script may start other Pythons, which need not have skcourse.
    if os.environ.get("SKCOURSE_ACCELERATE") == sys.prefix:
        if find_spec("skcourse") is None:  # it was found in the working directory
            sys.path.append(os.path.normpath(os.path.join(here, "..", "..", "..")))
        import_module("skcourse._accelerator").accelerate()
        if log := os.environ.get("SKCOURSE_REPORT"):
            import_module("skcourse._accelerator.report").log_calls(log)
    # This file hides any other of its name, which must run too.
    own = sys.modules.pop("sitecustomize")
    sys.modules["sitecustomize"] = (
        import_module("sitecustomize") if find_spec("sitecustomize") else own
    )


if __name__ == "sitecustomize":
    _start()
