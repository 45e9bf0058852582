"""Importing this lets skl2onnx export skcourse's estimators, alone or in a pipeline.

>>> import numpy as np, skcourse.onnx, skl2onnx
>>> X = np.array([[0], [1]], dtype=np.float32)
>>> exported = skl2onnx.to_onnx(skcourse.SVC().fit(X, [0, 1]), X)
>>> [output.name for output in exported.graph.output]
['label', 'probabilities']
"""

from importlib.util import find_spec

if find_spec("skl2onnx") is None:
    raise ImportError("skcourse.onnx needs skl2onnx. Install it: pip install skl2onnx")

from skcourse.onnx._registry import register_all

__all__: list[str] = []

register_all()
