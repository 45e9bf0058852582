"""Finds the public modules, their estimators and their cases."""

import pkgutil
from importlib import import_module

from sklearn.base import BaseEstimator

import skcourse

_MODULES = [module.name for module in pkgutil.iter_modules(skcourse.__path__)]
ALL_FAMILIES = [name for name in _MODULES if not name.startswith("_") and name != "onnx"]


def families(config):
    return config.getoption("family") or ALL_FAMILIES


def estimators_in(family):
    module = import_module(f"skcourse.{family}")
    members = [getattr(module, name) for name in module.__all__]
    classes = [member for member in members if isinstance(member, type)]
    estimators = [cls for cls in classes if issubclass(cls, BaseEstimator) and hasattr(cls, "fit")]
    return [cls for cls in estimators if cls.__module__.split(".")[1] == family]


def cases_in(family):
    return import_module(f"tests.rules.families.{family}").CASES if estimators_in(family) else []


def is_first_of_its_class(case):
    cls = type(case.estimator)
    siblings = cases_in(cls.__module__.split(".")[1])
    return case is next(other for other in siblings if type(other.estimator) is cls)
