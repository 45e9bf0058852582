"""Import aliases: a name that skcourse lacks is handed on from scikit-learn.

Nothing here imports scikit-learn before one of its names is asked for.
"""

import sys
from abc import ABCMeta
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from skcourse._compat.twins import ELSEWHERE, TWINS, module_of_twin

SHARED_MODULES = (*TWINS, "linear_model", "datasets", "exceptions", "metrics")


def with_sklearn_names(
    module: str, own: Callable[[str], Any] | None = None
) -> Callable[[str], Any]:
    """A module's `__getattr__`: its `own` lazy names, and then scikit-learn's public ones."""
    theirs = "sklearn" + module.removeprefix("skcourse")

    def get(name: str) -> Any:
        if own is not None and name in dir(sys.modules[module]):
            return own(name)
        if name in ELSEWHERE and module == f"skcourse.{module_of_twin(name)}":
            return getattr(import_module(f"skcourse.{ELSEWHERE[name]}"), name)
        if name == "__path__":
            return []  # so that `skcourse.metrics.pairwise` is looked for at all
        if not name.startswith("_"):
            namesake = import_module(theirs)
            if hasattr(namesake, name):
                return getattr(namesake, name)
            if hasattr(namesake, "__path__") and find_spec(f"{theirs}.{name}"):
                return import_module(f"{theirs}.{name}")
        raise AttributeError(f"neither {module!r} nor {theirs!r} has an attribute {name!r}")

    return get


class _Importer:
    """Imports `skcourse.preprocessing` and the like from scikit-learn, and reports on imports."""

    def __init__(self) -> None:
        self.own_modules: set[str] = set()
        self.waiting: dict[str, list[Callable[[ModuleType], None]]] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in self.waiting:
            others = (finder for finder in sys.meta_path if finder is not self)
            others = (finder for finder in others if hasattr(finder, "find_spec"))
            spec: Any = next(
                filter(None, (one.find_spec(name, path, target) for one in others)), None
            )
            if spec is not None and spec.loader is not None:
                spec.loader = _Reporting(spec.loader, self.waiting)
            return spec
        package, *parts = name.split(".")
        if package != "skcourse" or not parts or parts[0].startswith("_"):
            return None
        if parts[0] in SHARED_MODULES and (len(parts) == 1 or parts[1].startswith("_")):
            return None
        if parts[0] in self.own_modules and parts[0] not in SHARED_MODULES:
            return None
        theirs = ".".join(["sklearn", *parts])
        alias: Any = _Alias(theirs)
        return ModuleSpec(name, alias) if find_spec(theirs) else None


class _Alias:
    """Python returns whatever a loader leaves in `sys.modules`."""

    def __init__(self, original: str) -> None:
        self.original = original

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(self.original)


class _Reporting:
    """Runs a module with its own loader, and then calls those who wait for it."""

    def __init__(self, loader: Any, waiting: dict[str, list[Callable[[ModuleType], None]]]) -> None:
        self.loader, self.waiting = loader, waiting

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        for callback in self.waiting.pop(module.__name__, ()):
            callback(module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)


IMPORTER = _Importer()


def when_imported(name: str, callback: Callable[[ModuleType], None]) -> None:
    """Call `callback` with a module: now if it is loaded, and otherwise once somebody loads it."""
    if name in sys.modules:
        callback(sys.modules[name])
    else:
        IMPORTER.waiting.setdefault(name, []).append(callback)


def register_twin(cls: type) -> None:
    """Let `isinstance` take a twin for its namesake, wherever that one allows it."""

    def register(theirs: ModuleType) -> None:
        if isinstance(built_in := vars(theirs).get(cls.__name__), ABCMeta):
            built_in.register(cls)

    if module := module_of_twin(cls.__name__):
        when_imported(f"sklearn.{module}", register)
