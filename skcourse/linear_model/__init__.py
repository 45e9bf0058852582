"""Linear models: least squares in closed form or by descent, the perceptron, basis functions."""

import lazy_loader

# The names stand in __init__.pyi, and each is imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
