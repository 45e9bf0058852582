"""Tells skl2onnx which graph each estimator has, and what its outputs are."""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto
from skl2onnx import update_registered_converter

# skl2onnx has no public name for the functions that parse a model into its outputs.
from skl2onnx._parse import _parse_sklearn, _parse_sklearn_classifier
from skl2onnx.common.data_types import (
    DoubleTensorType,
    FloatTensorType,
    Int64TensorType,
    StringTensorType,
)
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

import skcourse
from skcourse.onnx import _models
from skcourse.onnx._graph import Graph, refuse

_LEAST_OPSET = 13
_GRAPHS = {
    _models.svc: "SVC IncrementalSVC",
    _models.svr: "SVR",
    _models.one_class: "OneClassSVM",
    _models.kernel_pca: "KernelPCA",
    _models.nearest_neighbors: "NearestNeighbors",
    _models.k_neighbors: "KNeighborsClassifier KNeighborsRegressor",
    _models.network: "MLPClassifier MLPRegressor",
    _models.linear: "TikhonovRegressor TikhonovRegressorCV TikhonovClassifier LMSRegressor "
    "LMSClassifier PerceptronClassifier",
}
_SEARCHES = [name for name in dir(skcourse) if name.endswith("SearchCV")]
# "cdist" asks for the same distances by an operator of onnxruntime's own, so it is ignored.
_OPTIONS = {"optim": [None, "cdist"]}
_CLASSIFIER_OPTIONS = {
    **_OPTIONS,
    "raw_scores": [True, False],
    "zipmap": [True, False, "columns"],
    "nocl": [True, False],
    "output_class_labels": [False, True],
}


def register_all() -> None:
    for build, names in _GRAPHS.items():
        for name in names.split():
            cls = getattr(skcourse, name)
            is_classifier = issubclass(cls, ClassifierMixin)
            update_registered_converter(
                cls,
                f"Skcourse{name}",
                _set_types,
                _converter(build),
                parser=_parse_classifier if is_classifier else None,
                options=_CLASSIFIER_OPTIONS if is_classifier else _OPTIONS,
            )
    for name in _SEARCHES:
        update_registered_converter(
            getattr(skcourse, name),
            f"Skcourse{name}",
            _set_types,  # the parser stands aside for the best estimator, so these are never called
            _converter(_models.linear),
            parser=_parse_search,
            options=_CLASSIFIER_OPTIONS,
        )


def _parse_classifier(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    if isinstance(model, skcourse.SVC) and not hasattr(model, "predict_proba"):
        scope.add_options(id(model), {"zipmap": False})  # as for the built-in: these are no chances
    return _parse_sklearn_classifier(scope, model, inputs, custom_parsers)


def _parse_search(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    check_is_fitted(model, "best_estimator_")
    if options := scope.get_options(model):
        scope.add_options(id(model.best_estimator_), options)
    return _parse_sklearn(scope, model.best_estimator_, inputs, custom_parsers)


def _set_types(operator: Any) -> None:
    model, (X,) = operator.raw_operator, operator.inputs
    check_is_fitted(model)
    real = DoubleTensorType if isinstance(X.type, DoubleTensorType) else FloatTensorType
    n_rows, (*first, last) = X.get_first_dimension(), operator.outputs
    width = _width(model, operator.scope_inst.get_options(model, fail=False) or {})
    last.type = real([n_rows, width])
    if hasattr(model, "classes_"):
        is_text = np.asarray(model.classes_).dtype.kind in "OU"
        first[0].type = (StringTensorType if is_text else Int64TensorType)([n_rows])
    elif first:
        first[0].type = Int64TensorType([n_rows, width])


def _width(model: Any, options: dict[str, Any]) -> int:
    """The number of columns in the last output."""
    if isinstance(model, skcourse.NearestNeighbors):
        return int(model.n_neighbors)
    if hasattr(model, "classes_"):
        is_ovo = getattr(model, "decision_function_shape", "") == "ovo"
        by_pair = is_ovo and (options.get("raw_scores") or not len(model.probA_))
        return max(len(model.intercept_), 2) if by_pair else len(model.classes_)
    if hasattr(model, "eigenvalues_"):
        return len(model.eigenvalues_)
    if hasattr(model, "_targets"):
        return model._targets[0].size
    return np.size(model.intercepts_[-1] if hasattr(model, "coefs_") else model.intercept_)


def _converter(build: Callable[[Graph, str, Any], list[str]]) -> Callable[..., None]:
    def convert(scope: Any, operator: Any, container: Any) -> None:
        model, graph = operator.raw_operator, Graph(scope, container)
        if container.target_opset < _LEAST_OPSET:
            raise refuse(model, f"a target_opset below {_LEAST_OPSET}")
        *first, last = build(graph, graph.real(operator.inputs[0].full_name), model)
        output = operator.outputs[-1]
        is_double = isinstance(output.type, DoubleTensorType)
        graph.Cast(
            last, to=TensorProto.DOUBLE if is_double else TensorProto.FLOAT, into=output.full_name
        )
        if hasattr(model, "classes_"):
            classes = np.asarray(model.classes_)
            labels = classes if classes.dtype.kind in "OU" else classes.astype(np.int64)
            first = [graph.Gather(labels, first[0])]
        if first:
            graph.Identity(first[0], into=operator.outputs[0].full_name)

    return convert
