"""Smoothing windows, bandwidth rules and windowed sums, shared by all the local methods."""

from skcourse._windows.norms import NORMS, log_ball_volume
from skcourse._windows.reference import effective_size, normal_reference, standard_deviations
from skcourse._windows.shapes import WINDOWS, Window

__all__ = [
    "NORMS",
    "WINDOWS",
    "Window",
    "effective_size",
    "log_ball_volume",
    "normal_reference",
    "standard_deviations",
]
