"""Running the sweep on the budget's threads, and what follows from its answers."""

import numpy as np

from skcourse._core.pairwise import plain
from skcourse._core.progress import Report, silent
from skcourse._core.threads import parallel_map, slices
from skcourse._core.types import Floats, Indices
from skcourse.smoothing import _shortcuts
from skcourse.smoothing._sample import Sample
from skcourse.smoothing._sweep import Answers, Method, new_workspace, sweep

# In passes over a pair. A smaller task does not repay waking a thread; a larger one delays Ctrl-C.
_SMALLEST_TASK = 2**21
_LARGEST_TASK = 2**27
_TASKS_WANTED = 8

_SMALLEST_SCALE = 1e-100


def smooth(
    sample: Sample,
    method: Method,
    bandwidths: Floats,
    at: Floats | Indices,
    scales: Floats | float = 1.0,
    *,
    variances: bool = False,
    gradients: bool = False,
    report: Report = silent,
) -> Answers:
    """Smooth `at` a table of queries, or at the training rows with these positions.

    Each column of `scales` multiplies the bandwidths, by one number or by one for each query.
    """
    (d, n), n_queries = sample.columns.shape, len(at)
    own_rows = at.astype(np.intp) if at.ndim == 1 else np.full(n_queries, -1, dtype=np.intp)
    queries = plain(sample.columns.T[own_rows] if at.ndim == 1 else at)
    shape = (n_queries, np.atleast_2d(scales).shape[1])
    scales = plain(np.broadcast_to(np.clip(scales, _SMALLEST_SCALE, 1 / _SMALLEST_SCALE), shape))
    answers = Answers(
        np.empty((*shape, len(sample.targets))),
        np.empty(shape),
        np.empty((n_queries, shape[1] * variances)),
        np.empty((*shape, 2 * gradients, d)),
    )

    def work(rows: slice) -> None:
        space, part = new_workspace(sample, method), Answers(*(array[rows] for array in answers))
        sweep(sample, method, bandwidths, queries[rows], own_rows[rows], scales[rows], space, part)
        report(rows.stop / n_queries)

    passes = 8 + d + len(sample.targets) + method.is_linear * (d + 4) * (d + 4)
    cost = n * shape[1] * passes
    task = min(max(cost * n_queries // _TASKS_WANTED, _SMALLEST_TASK), _LARGEST_TASK)
    parallel_map(work, slices(n_queries, max(task // cost, 1)))
    return answers


def predict(
    sample: Sample,
    method: Method,
    bandwidths: Floats,
    queries: Floats,
    scales: Floats | float,
    report: Report,
) -> Floats:
    """f at each query, with a column for each output."""
    if np.ndim(scales) or not _shortcuts.may_pay(sample, method, len(queries)):
        return smooth(sample, method, bandwidths, queries, scales, report=report).means[:, 0]
    means = _shortcuts.gaussian_means(sample, bandwidths * scales, queries, report)
    if (pending := ~np.isfinite(means).all(axis=1)).any():
        answers = smooth(sample, method, bandwidths, queries[pending], scales, report=report)
        means[pending] = answers.means[:, 0]
    return means


def with_noise_as_targets(
    sample: Sample, method: Method, bandwidths: Floats, scales: Floats | float
) -> Sample:
    """The sample with each target replaced by an estimate of its variance, in `target_spreads`.

    The residual of a row that is left out has variance σ² (1 + Σ l_j²), which gives σ² back.
    """
    rows, without = np.arange(len(sample.weights)), method._replace(leaves_out=True)
    answers = smooth(sample, without, bandwidths, rows, scales, variances=True)
    residuals = (sample.targets.T - answers.means[:, 0]) / sample.target_spreads()
    # The sweep divides the own row's l² by all its copies, and one of them is absent.
    copies = sample.copies[:, None]
    variances = answers.variances + answers.leverages**2 / (copies * np.maximum(copies - 1, 1))
    return sample._replace(targets=plain((residuals**2 / (1 + variances)).T))


def standard_errors(
    sample: Sample,
    method: Method,
    bandwidths: Floats,
    queries: Floats,
    scales: Floats | float,
    variances: Floats,
    noise: Sample,
) -> Floats:
    """σ(x) √(Σ l_j²), where σ²(x) is the window's mean of the targets of `noise`."""
    local = predict(noise, method._replace(is_linear=False), bandwidths, queries, scales, silent)
    return np.sqrt(local * variances) * sample.target_spreads()
