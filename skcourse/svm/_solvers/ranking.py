"""The ranking problem, solved without a list of the pairs.

    minimise  ½‖w‖² + C Σ s_i s_j max(0, 1 − (f_i − f_j)),    f = Fw,

over the pairs of one group in which i has the higher grade. The s are the rows' weights. With the
rows sorted by f, the partners that a row pays for form a range, so all the sums over pairs come
from cumulative sums (Joachims, 2006).

`newton.py` rounds the hinge over a width h that it lowers in stages, and minimises each
stage. The slopes of the rounded hinge are feasible dual variables, so each stage ends with a
duality gap, which bounds its distance from the true optimum.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from skcourse._utils.arrays import Floats, Indices
from skcourse._utils.copies import scattered
from skcourse._utils.threads import Report
from skcourse.svm._solvers.newton import Newton

_NARROWEST = 1e-10
_PAIRS_FOR_A_COLUMN, _FEWEST_PAIRS = 6, 2000  # in the sample that estimates the Hessian
_PAIRS_FOR_A_ROW = 50


class Pairs:
    """The pairs (i, j) of one group in which i has the higher grade."""

    def __init__(self, grades: Floats | Indices, groups: Indices, weight: Floats) -> None:
        self.levels = np.unique(grades, return_inverse=True)[1]
        self.groups, self.weight = groups, weight

    def reversed(self) -> "Pairs":
        return Pairs(-self.levels, self.groups, self.weight)

    def ranges(self, f: Floats, *shifts: float) -> tuple[Indices, Indices]:
        """The order by group and f, and where each row's partners above f − shift start in it.

        The last line holds the end of each row's group.
        """
        keys = self.groups + 1j * f  # complex numbers sort by their real part first
        order = np.argsort(keys)
        keys, limits = keys[order], np.empty((len(shifts) + 1, len(f)), dtype=np.intp)
        for line, shift in zip(limits, shifts, strict=False):
            line[order] = keys.searchsorted(keys - 1j * shift, "right")
        limits[-1] = np.bincount(self.groups).cumsum()[self.groups]
        return order, limits

    def sums(self, f: Floats, *shifts: float) -> Floats:
        """Σ s_j and Σ s_j f_j over each row's partners with f_j > f_i − shift, for each shift.

        Two levels first differ in one binary digit, so each digit accounts for its own pairs.
        """
        (order, limits), n = self.ranges(f, *shifts), len(f)
        levels, limits = self.levels[order], limits[:, order]
        values = np.array([self.weight, self.weight * f])[:, order]
        found = np.zeros((2, len(shifts), n))
        for digit in range(int(levels.max()).bit_length()):
            prefix = levels >> digit
            by_prefix = np.argsort(prefix.astype(np.min_scalar_type(prefix.max())), kind="stable")
            is_higher = prefix[by_prefix] % 2 == 1
            higher, lower = by_prefix[is_higher], by_prefix[~is_higher]
            totals = np.zeros((2, len(lower) + 1))
            np.cumsum(values[:, lower], axis=1, out=totals[:, 1:])
            places = (prefix[lower] * n + lower).searchsorted(
                (prefix[higher] - 1) * n + limits[:, higher]
            )
            found[:, :, higher] += totals[:, places[-1:]] - totals[:, places[:-1]]
        found[:, :, order] = found.copy()
        return found

    def total(self) -> float:
        """Σ s_i s_j over all the pairs."""
        return float(self.weight @ self.sums(np.zeros(len(self.weight)), 1.0)[0, 0])

    def slopes(self, f: Floats, width: float) -> Floats:
        """Each row's Σ s_i s_j · slope of the hinge, from its full pairs and its rounded ones."""
        (wide, full), (wide_f, full_f) = self.sums(f, 1.0, 1.0 - width)
        rounded = ((1 - f) * (wide - full) + (wide_f - full_f)) / width
        return self.weight * np.array([full, rounded.clip(0.0, np.maximum(wide - full, 0.0))])

    def hinge(self, f: Floats) -> float:
        (count,), (total,) = self.sums(f, 1.0)
        return float(self.weight @ ((1 - f) * count + total))

    def rounded(self, f: Floats, width: float, most: int) -> tuple[Indices, Indices, Floats]:
        """The pairs on the rounded part, or an even sample of them, and what each stands for."""
        order, (starts, stops, _) = self.ranges(f, 1.0, 1.0 - width)
        ends = np.cumsum(stops - starts)
        count = min(int(ends[-1]), 4 * most)
        picks = ((np.arange(count) + scattered(count)) * (ends[-1] / max(count, 1))).astype(np.intp)
        first = ends.searchsorted(picks, "right")
        second = order[stops[first] - (ends[first] - picks)]
        kept = np.flatnonzero(self.levels[first] > self.levels[second])
        stride = max(round(len(kept) / most), 1)
        first, second = first[kept[::stride]], second[kept[::stride]]
        share = stride * ends[-1] / max(count, 1)
        return first, second, share * self.weight[first] * self.weight[second]


@dataclass(frozen=True)
class Ranking:
    weights: Floats  # w
    objective: float
    duality_gap: float
    n_iter: int


def solve_ranking(features: Floats, pairs: Pairs, C: float, tol: float, report: Report) -> Ranking:
    """Lower h until the duality gap is at most `tol` of the objective."""
    loss, best = _RoundedPairs(features, pairs, C), None
    newton = Newton(features, loss, has_intercept=False)
    for width in newton.stages(1.0, _NARROWEST):
        # Half of the squared gradient is its share of the duality gap.
        newton.minimise(width, 1e-13, 0.02 * tol * loss.objective(newton.w, newton.f))
        found = loss.assess(newton, width)
        best = found if best is None or found.duality_gap < best.duality_gap else best
        # The sums over the rounded pairs are divided by h, so at last their rounding takes over.
        is_spent = best is not found and best.duality_gap < 1e-6 * best.objective
        if found.duality_gap <= tol * found.objective or is_spent:
            break
        report(float(np.log(min(found.duality_gap / found.objective, 1.0)) / np.log(min(tol, 0.5))))
    assert best is not None
    return best


class _RoundedPairs:
    """A hinge for each pair, which pushes its better row up and its worse row down."""

    def __init__(self, features: Floats, pairs: Pairs, C: float) -> None:
        self.features, self.pairs, self.reversed, self.C = features, pairs, pairs.reversed(), C

    def coef(self, f: Floats, width: float) -> Floats:
        return self._full_and_rounded(f, width).sum(axis=0)

    def rounded_coef(self, f: Floats, width: float) -> Floats:
        return self._full_and_rounded(f, width)[1]

    def hessian(self, f: Floats, width: float) -> Floats:
        """C/h · Σ s_i s_j (F_i − F_j)(F_i − F_j)ᵀ over the rounded pairs, or an estimate of it."""
        (n, d), features = self.features.shape, self.features
        if n <= (most := max(_PAIRS_FOR_A_COLUMN * d, _FEWEST_PAIRS)):
            # Through the Laplacian of the pairs' graph, the dense work grows only with the rows.
            first, second, weight = self.pairs.rounded(f, width, _PAIRS_FOR_A_ROW * n)
            graph = sparse.csr_array((weight * (self.C / width), (first, second)), (n, n))
            graph = graph + graph.T
            used = np.flatnonzero(degrees := graph.sum(axis=1))
            return features[used].T @ (
                degrees[used, None] * features[used] - graph[used] @ features
            )
        first, second, weight = self.pairs.rounded(f, width, most)
        gaps = features[first]
        gaps -= features[second]
        gaps *= np.sqrt(weight * (self.C / width))[:, None]
        return gaps.T @ gaps

    def objective(self, w: Floats, f: Floats) -> float:
        """With the true hinge."""
        return float(w @ w / 2 + self.C * self.pairs.hinge(f))

    def assess(self, newton: Newton, width: float) -> Ranking:
        w, f = newton.w, self.features @ newton.w
        # Under a nearly hard margin all slacks are tiny, and a slightly longer w has none.
        first, second, _ = self.pairs.rounded(f, width, 10 * _FEWEST_PAIRS)
        stretch = 1 / max((f[first] - f[second]).min(initial=1.0), 0.5)
        primal, scale = min((self.objective(s * w, s * f), s) for s in (1.0, stretch))
        dual_w = self.features.T @ self.coef(f, width)
        dual = self.C * self.pairs.slopes(f, width).sum() - dual_w @ dual_w / 2
        # A gap below 0 is rounding, and shows how little the two values can be trusted.
        return Ranking(scale * w, primal, float(abs(primal - dual)), newton.n_iter)

    def _full_and_rounded(self, f: Floats, width: float) -> Floats:
        return self.C * (self.pairs.slopes(f, width) - self.reversed.slopes(-f, width))
