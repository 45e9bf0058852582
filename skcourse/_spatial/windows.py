"""The smoothing windows, with their constants in every dimension and norm.

A window is a profile k(t) of t = distance / bandwidth, with k(0) = 1. Over the whole space,

    ∫ f(‖x‖) dx = d · (volume of the unit ball) · ∫ f(t) t^(d−1) dt,

so its mass, variance and roughness all follow from integrals along one ray.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import Polynomial, polyval
from scipy import special

from skcourse._utils.arrays import Floats

# In the order of `Profile` in the native layer.
GAUSSIAN, EXPONENTIAL, TOPHAT, PARZEN, EPANECHNIKOV, BIWEIGHT, LINEAR, TRICUBE, COSINE = range(9)

# A term this much smaller than a sum is lost in its rounding.
LOG_NEGLIGIBLE = math.log(2.0**-53)


@dataclass(frozen=True)
class Window(ABC):
    """`code` names the window to the native loops. Each `p` below is that of a p-norm."""

    name: str
    code: int

    @property
    def is_compact(self) -> bool:
        """Whether the window is 0 beyond t = 1."""
        return True

    @abstractmethod
    def log_profile(self, t: Floats) -> Floats:
        """log k(t) for t ≥ 0: 0 at the centre, and −inf outside the window."""

    @abstractmethod
    def tail(self, t: Floats) -> Floats:
        """The share of the one-dimensional window that lies to the right of t ≥ 0."""

    @abstractmethod
    def _log_integral(self, dimension: int, squared: bool = False) -> float:
        """The log of ∫ k(t) t^(dimension − 1) dt, or of the same with k²."""

    @abstractmethod
    def _draw_radii(self, count: int, dimension: int, rng: np.random.RandomState) -> Floats:
        """Draw from the density proportional to k(t) t^(dimension − 1)."""

    def reach(self, log_height: Any = LOG_NEGLIGIBLE) -> Any:
        """A t beyond which log k(t) is below `log_height`, which may be an array."""
        return np.ones_like(log_height)

    def norm(self, p: float) -> float:
        """The norm in which to measure distance. Parzen's window is a cube under any metric."""
        return math.inf if self.code == PARZEN else p

    def log_constant(self, dimension: int, p: float = 2.0) -> float:
        """log c, where c · k(‖x‖) has unit mass. At bandwidth h, subtract dimension · log h."""
        surface = math.log(dimension) + log_ball_volume(dimension, self.norm(p))
        return -surface - self._log_integral(dimension)

    def log_variance(self, dimension: int, p: float = 2.0) -> float:
        """The log of the variance of one coordinate, at bandwidth 1."""
        radial = self._log_integral(dimension + 2) - self._log_integral(dimension)
        return radial + log_direction_variance(dimension, self.norm(p))

    def log_roughness(self, dimension: int, p: float = 2.0) -> float:
        """The log of ∫K², for the window K of unit mass and bandwidth 1."""
        radial = self._log_integral(dimension, squared=True) - self._log_integral(dimension)
        return radial + self.log_constant(dimension, p)

    def from_gaussian(self, dimension: int = 1, p: float = 2.0) -> float:
        """The factor that turns a Gaussian bandwidth into one that smooths as much.

        The asymptotically best bandwidth is proportional to (∫K² / variance²)^(1/(d+4)).
        """
        ours = self.log_roughness(dimension, p) - 2 * self.log_variance(dimension, p)
        return math.exp((ours + dimension / 2 * math.log(4 * math.pi)) / (dimension + 4))

    def draw(self, count: int, dimension: int, p: float, rng: np.random.RandomState) -> Floats:
        """Draw `count` points from the window of bandwidth 1."""
        radii = self._draw_radii(count, dimension, rng)
        return radii[:, None] * draw_directions(count, dimension, self.norm(p), rng)


@dataclass(frozen=True)
class _Decaying(Window):
    """k(t) = exp(−t^power / power)."""

    power: int

    @property
    def is_compact(self) -> bool:
        return False

    def log_profile(self, t: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return -(np.asarray(t, dtype=float) ** self.power) / self.power

    def reach(self, log_height: Any = LOG_NEGLIGIBLE) -> Any:
        return (self.power * np.abs(log_height)) ** (1 / self.power)

    def tail(self, t: Floats) -> Floats:
        return special.ndtr(-t) if self.power == 2 else np.exp(-t) / 2

    def draw(self, count: int, dimension: int, p: float, rng: np.random.RandomState) -> Floats:
        if self.power == p == 2:
            return rng.standard_normal((count, dimension))
        return super().draw(count, dimension, p, rng)

    def _log_integral(self, dimension: int, squared: bool = False) -> float:
        shape, rate = dimension / self.power, (1 + squared) / self.power
        return math.lgamma(shape) - shape * math.log(rate) - math.log(self.power)

    def _draw_radii(self, count: int, dimension: int, rng: np.random.RandomState) -> Floats:
        return rng.gamma(dimension / self.power, self.power, count) ** (1 / self.power)


@dataclass(frozen=True)
class _Polynomial(Window):
    """k(t) = (1 − t^inner)^outer."""

    inner: int
    outer: int

    def log_profile(self, t: Floats) -> Floats:
        t = np.asarray(t, dtype=float)
        if self.outer == 0:
            return np.where(t <= 1 if self.code == PARZEN else t < 1, 0.0, -np.inf)
        with np.errstate(divide="ignore"):
            return self.outer * np.log1p(-(np.minimum(t, 1.0) ** self.inner))

    def tail(self, t: Floats) -> Floats:
        # In powers of the distance from the edge, small shares keep their relative accuracy.
        area = ((1 - Polynomial([1, -1]) ** self.inner) ** self.outer).integ()
        coef = area.coef.astype(np.float64)
        return polyval(1 - np.minimum(t, 1.0), coef / (2 * coef.sum())).astype(np.float64)

    def draw(self, count: int, dimension: int, p: float, rng: np.random.RandomState) -> Floats:
        if self.code != TOPHAT or p != 2:
            return super().draw(count, dimension, p, rng)
        # The length of a normal point gives a uniform number, and so the radius. Drawn this way,
        # one seed gives the same rows as in scikit-learn.
        points = rng.standard_normal((count, dimension))
        squares = np.einsum("ij,ij->i", points, points)[:, None]
        return (
            points * special.gammainc(dimension / 2, squares / 2) ** (1 / dimension) / squares**0.5
        )

    def _log_integral(self, dimension: int, squared: bool = False) -> float:
        outer = self.outer * (1 + squared)
        return float(special.betaln(dimension / self.inner, outer + 1)) - math.log(self.inner)

    def _draw_radii(self, count: int, dimension: int, rng: np.random.RandomState) -> Floats:
        return rng.beta(dimension / self.inner, self.outer + 1, count) ** (1 / self.inner)


class _Cosine(Window):
    """k(t) = cos(πt/2)."""

    def log_profile(self, t: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(np.sin(np.pi / 2 * (1 - np.minimum(t, 1.0))))

    def tail(self, t: Floats) -> Floats:
        return np.sin(np.pi / 4 * (1 - np.minimum(t, 1.0))) ** 2

    def _log_integral(self, dimension: int, squared: bool = False) -> float:
        # Expand about the edge, in s = 1 − t, where k = sin(πs/2) and k² = (1 − cos πs)/2.
        # Integration by parts is shorter, but it cancels in high dimensions.
        rate, first, factor = (np.pi, 2, 0.5) if squared else (np.pi / 2, 1, 1.0)
        terms = np.cumprod(rate / (dimension + np.arange(1.0, 40.0)))[first - 1 :: 2]
        return math.log(factor * (terms[::2].sum() - terms[1::2].sum()) / dimension)

    def _draw_radii(self, count: int, dimension: int, rng: np.random.RandomState) -> Floats:
        """By rejection from the triangle (1 − t) π/2, which lies above the cosine."""
        radii, missing = np.empty(count), np.arange(count)
        while len(missing):
            radii[missing] = rng.beta(dimension, 2, len(missing))
            missing = missing[rng.uniform(size=len(missing)) > np.sinc((1 - radii[missing]) / 2)]
        return radii


WINDOWS: dict[str, Window] = {
    window.name: window
    for window in (
        _Decaying("gaussian", GAUSSIAN, power=2),
        _Decaying("exponential", EXPONENTIAL, power=1),
        _Polynomial("tophat", TOPHAT, inner=1, outer=0),
        _Polynomial("parzen", PARZEN, inner=1, outer=0),
        _Polynomial("linear", LINEAR, inner=1, outer=1),
        _Polynomial("epanechnikov", EPANECHNIKOV, inner=2, outer=1),
        _Polynomial("biweight", BIWEIGHT, inner=2, outer=2),
        _Polynomial("tricube", TRICUBE, inner=3, outer=3),
        _Cosine("cosine", COSINE),
    )
}


def log_ball_volume(dimension: int, p: float = 2.0) -> float:
    """The log of the volume of {x : ‖x‖_p ≤ 1}. `p` may be infinite."""
    return dimension * (math.log(2) + math.lgamma(1 + 1 / p)) - math.lgamma(1 + dimension / p)


def log_direction_variance(dimension: int, p: float) -> float:
    """The log of the variance of one coordinate of x / ‖x‖, for x uniform in the ball."""
    line = math.lgamma(1 + 3 / p) - math.lgamma(1 + 1 / p) - math.log(3)
    ball = line + math.lgamma(1 + dimension / p) - math.lgamma(1 + (dimension + 2) / p)
    return ball + math.log(1 + 2 / dimension)


def draw_directions(count: int, dimension: int, p: float, rng: np.random.RandomState) -> Floats:
    """Draw x / ‖x‖ for x uniform in the ball.

    Any law that depends on ‖x‖ alone has these directions, and exp(−Σ|x_k|^p) is one whose
    coordinates are independent.
    """
    points = rng.uniform(-1.0, 1.0, (count, dimension))
    points *= rng.standard_gamma(1 + 1 / p, points.shape) ** (1 / p)
    return points / np.linalg.norm(points, p, axis=1, keepdims=True)
