"""Each estimator's prediction, as a graph from its rows X.

A classifier gives the position of each row's class and then its scores, and a regressor one table.
"""

from typing import Any

import numpy as np

from skcourse._spatial.metrics import POWERS
from skcourse._utils.arrays import Floats, to_dense
from skcourse.kernels import RBF, Linear, Polynomial, Sigmoid
from skcourse.kernels._vectors import gamma_for
from skcourse.neural_network._backpropagation import FLAGS
from skcourse.onnx._graph import Graph, refuse
from skcourse.svm._platt import SMALLEST_PROBABILITY

_POWERS = {**POWERS, "sqeuclidean": 2.0}
_TIED_VOTES = 1e-13  # of the highest; the classifier takes a smaller gap for rounding
_NO_PLACE = 1e-9
_NEAR = 100  # gamma · ‖z − centre‖², up to which expanding ‖x − z‖² leaves 13 digits


def linear(graph: Graph, X: str, model: Any) -> list[str]:
    outputs = graph.Add(
        graph.MatMul(X, np.atleast_2d(model.coef_).T), np.asarray(model.intercept_, float)
    )
    if not hasattr(model, "classes_"):
        return [outputs]
    if len(model.classes_) == 2:
        outputs = graph.Mul(outputs, [-1.0, 1.0])
    return [graph.ArgMax(outputs, axis=1, keepdims=0), outputs]


def _expansion(graph: Graph, X: str, model: Any, coef: Floats) -> str:
    """Σ_i coef[i] · K(x_i, x), with a column for each of those of `coef`."""
    kernel, rows = model.kernel_, to_dense(model.support_vectors_)
    if type(kernel) not in (Linear, RBF, Polynomial, Sigmoid):
        raise refuse(model, f"kernel={model.kernel!r}. Use 'linear', 'rbf', 'poly' or 'sigmoid'")
    if not len(rows):
        return graph.MatMul(X, rows.T @ coef)
    if type(kernel) is Linear:
        # The fit found w on centred rows. Far from the origin, Σ_i coef[i] · x_i would cancel.
        weights = to_dense(model.coef_).T if hasattr(model, "coef_") else model._weights
        return graph.MatMul(X, rows.T @ coef if weights is None else weights)
    gamma = gamma_for(kernel.gamma, rows)
    if type(kernel) is RBF:
        return graph.MatMul(graph.Exp(graph.Mul(_squares(graph, X, rows, gamma), -gamma)), coef)
    inner = graph.Add(graph.MatMul(X, gamma * rows.T), float(kernel.coef0))
    values = (
        graph.Tanh(inner) if type(kernel) is Sigmoid else graph.Pow(inner, float(kernel.degree))
    )
    return graph.MatMul(values, coef)


def _squares(graph: Graph, X: str, rows: Floats, gamma: float) -> str:
    """‖x − z‖², as ‖x‖² − 2x·z + ‖z‖² about the mean of the rows unless that would cancel."""
    centre = rows.mean(axis=0)
    norms = ((rows - centre) ** 2).sum(axis=1)
    if gamma * norms.max() > _NEAR:
        return graph.sums_of_powers(X, rows, 2)
    X = graph.Sub(X, centre)
    cross = graph.Add(graph.MatMul(X, -2 * (rows - centre).T), norms)
    return graph.Max(graph.Add(cross, graph.sum(graph.Mul(X, X), 1)), 0.0)


def svr(graph: Graph, X: str, model: Any) -> list[str]:
    return [graph.Add(_expansion(graph, X, model, to_dense(model.dual_coef_).T), model.intercept_)]


def one_class(graph: Graph, X: str, model: Any) -> list[str]:
    (decisions,) = svr(graph, X, model)
    return [graph.Where(graph.Less(decisions, 0.0), -1, 1), decisions]


def kernel_pca(graph: Graph, X: str, model: Any) -> list[str]:
    axes = model._axes()
    offset = model._means @ axes if model._weights is None else model._centre @ model._weights
    return [graph.Sub(_expansion(graph, X, model, axes), offset)]


def _coef_by_pair(model: Any) -> Floats:
    """`dual_coef_` with a row for each support vector, and a column for each pair of classes."""
    coef, own = to_dense(model.dual_coef_), np.arange(len(model.classes_)).repeat(model.n_support_)
    first, second = np.triu_indices(len(model.classes_), 1)
    return (own[:, None] == first) * coef[second - 1].T + (own[:, None] == second) * coef[first].T


def svc(graph: Graph, X: str, model: Any) -> list[str]:
    n_classes = len(model.classes_)
    decisions = graph.Add(_expansion(graph, X, model, _coef_by_pair(model)), model.intercept_)
    if n_classes == 2:
        decisions = graph.Neg(decisions)  # so all are positive for a pair's first class
    first, second = np.eye(n_classes)[np.array(np.triu_indices(n_classes, 1))]

    def count(second_wins: str) -> str:
        return graph.Add(graph.MatMul(graph.real(second_wins), second - first), first.sum(axis=0))

    # A decision of exactly 0 goes to the first class in the scores, and to the second in the vote.
    votes = count(graph.Less(decisions, 0.0))
    confidence = graph.MatMul(decisions, first - second)
    scores = graph.Add(
        votes, graph.Div(confidence, graph.Add(graph.Mul(graph.Abs(confidence), 3.0), 3.0))
    )
    by_scores = model.break_ties and n_classes > 2
    ranked = scores if by_scores else count(graph.LessOrEqual(decisions, 0.0))
    winner = graph.ArgMax(ranked, axis=1, keepdims=0)
    if len(model.probA_) and not graph.option(model, "raw_scores"):
        logits = graph.Add(graph.Mul(decisions, -model.probA_), -model.probB_)
        first_wins = graph.Min(
            graph.Max(graph.Sigmoid(logits), SMALLEST_PROBABILITY), 1 - SMALLEST_PROBABILITY
        )
        return [winner, _couple(graph, first_wins, n_classes)]
    if n_classes == 2:
        return [winner, confidence]
    return [winner, decisions if model.decision_function_shape == "ovo" else scores]


def _couple(graph: Graph, first_wins: str, n: int) -> str:
    """As in `svm/_platt.py`. ONNX has no solver, so Gauss–Jordan elimination is written out."""
    first, second = np.triu_indices(n, 1)
    source = np.full((n, n), 2 * len(first))
    source[first, second], source[second, first] = np.arange(2 * len(first)).reshape(2, -1)
    zeros = graph.Mul(graph.sum(first_wins, 1), 0.0)
    beats = graph.Gather(
        graph.Concat(first_wins, graph.Sub(1.0, first_wins), zeros, axis=1), source, axis=1
    )
    diagonal = graph.Mul(graph.sum(graph.Mul(beats, beats), 1), np.eye(n))
    system = graph.Sub(diagonal, graph.Mul(beats, graph.Transpose(beats, perm=[0, 2, 1])))
    system = graph.Add(graph.MatMul(system, np.eye(n, n + 1)), 1.0)
    for k in range(n):
        row = graph.Gather(system, [k], axis=1)
        row = graph.Div(row, graph.Gather(row, [k], axis=2))
        column = graph.Sub(graph.Gather(system, [k], axis=2), np.eye(n)[:, [k]])
        system = graph.Sub(system, graph.Mul(column, row))
    p = graph.Gather(system, n, axis=2)
    return graph.Max(graph.Div(p, graph.sum(p, 1)), SMALLEST_PROBABILITY**2)


def _nearest(graph: Graph, X: str, model: Any, rows: Floats, k: int) -> list[str]:
    """The positions of the k nearest `rows`, and their distances. The first wins each tie."""
    metric, parameters = model.effective_metric_, model.effective_metric_params_
    if not isinstance(metric, str) or metric not in (*_POWERS, "cosine"):
        raise refuse(model, f"metric={metric!r}. Use a Minkowski metric or 'cosine'")
    if parameters.get("w") is not None:
        raise refuse(model, "weights in metric_params. Scale the columns instead")
    if metric == "cosine":
        distances = _cosine_distances(graph, X, rows)
    else:
        p = float(parameters.get("p", _POWERS[metric]))
        distances = graph.sums_of_powers(X, rows, p)
        if p not in (1, np.inf):
            distances = graph.Sqrt(distances) if p == 2 else graph.Pow(distances, 1 / p)
    distances, chosen = graph.TopK(distances, [k], largest=0, n_outputs=2)
    return [chosen, graph.Mul(distances, distances) if metric == "sqeuclidean" else distances]


def _cosine_distances(graph: Graph, X: str, rows: Floats) -> str:
    """1 − x·z / √(‖x‖²‖z‖²), which is 1 if either row is zero."""
    products = graph.over_columns(
        X, rows, lambda body, total, x, z: body.Add(total, body.Mul(x, z))
    )
    own = graph.sums_of_powers(X, np.zeros((1, rows.shape[1])), 2)
    theirs = np.cumsum(rows**2, axis=1)[:, -1]  # in the order of the columns, unlike `sum`
    lengths = graph.Max(graph.Sqrt(graph.Mul(own, theirs)), 1e-300)
    return graph.Min(graph.Max(graph.Sub(1.0, graph.Div(products, lengths)), 0.0), 2.0)


def _stored_rows(model: Any) -> Floats:
    return np.asarray(to_dense(model._fit_X), float)


def nearest_neighbors(graph: Graph, X: str, model: Any) -> list[str]:
    return _nearest(graph, X, model, _stored_rows(model), int(model.n_neighbors))


def _neighborhoods(graph: Graph, X: str, model: Any) -> tuple[str, str]:
    """Each query's neighbours and their weights. A row of weight c fills up to c places."""
    k, rows = int(model.n_neighbors), _stored_rows(model)
    copies = np.ones(len(rows)) if model._copies is None else model._copies
    kept = np.flatnonzero(copies)
    enough = int(np.searchsorted(np.sort(copies[kept]).cumsum()[:-1], k)) + 1
    chosen, distances = _nearest(graph, X, model, rows[kept], enough)
    asked = graph.Gather(copies[kept], chosen)
    free = graph.Sub(float(k), graph.CumSum(asked, 1, exclusive=1))
    places = graph.Mul(graph.Min(asked, free), graph.real(graph.Greater(free, _NO_PLACE)))
    # A neighbour at distance 0 leaves nothing to the others.
    distances = graph.Max(distances, 1e-150)
    power = {"distance": 1.0, "inverse_square": 2.0}.get(model.weights, 0.0)
    weights = graph.Pow(graph.Div(graph.Gather(distances, [0], axis=1), distances), power)
    return graph.Gather(kept, chosen), graph.Mul(places, weights)


def k_neighbors(graph: Graph, X: str, model: Any) -> list[str]:
    for option, is_set in {
        f"weights={model.weights!r}": model.weights
        not in (None, "uniform", "distance", "inverse_square"),
        "distance_ties='share'": model.distance_ties != "first",
        "vote_ties='nearest'": getattr(model, "vote_ties", "first") != "first",
        "several outputs": getattr(model, "outputs_2d_", False),
    }.items():
        if is_set:
            raise refuse(model, option)
    chosen, weights = _neighborhoods(graph, X, model)
    if is_classifier := hasattr(model, "classes_"):
        targets = graph.Gather(np.eye(len(model.classes_)), graph.Gather(model._codes[0], chosen))
    else:
        targets = graph.Gather(model._targets.reshape(model.n_samples_fit_, -1), chosen)
    sums = graph.sum(graph.Mul(targets, graph.Unsqueeze(weights, [2])), 1, keepdims=0)
    means = graph.Div(sums, graph.sum(weights, 1))
    if not is_classifier:
        return [means]
    lead = graph.max(means)
    is_leader = graph.Less(graph.Sub(lead, means), graph.Mul(lead, _TIED_VOTES))
    shares = graph.Max(means, graph.Mul(lead, graph.real(is_leader)))
    return [graph.ArgMax(shares, axis=1, keepdims=0), shares]


def network(graph: Graph, X: str, model: Any) -> list[str]:
    def activate(name: str, z: str) -> str:
        if name in ("logistic", "stochastic"):
            return graph.Sigmoid(graph.Mul(z, float(model.logistic_slope)))
        if name == "relu":
            return graph.Max(z, 0.0)
        return getattr(graph, name.capitalize())(z)

    coefs, intercepts = model._layers()
    for matrix, biases, name in zip(
        coefs, intercepts, [*model._hidden_activations(len(coefs) - 1), "identity"], strict=True
    ):
        X = activate(name, graph.Add(graph.MatMul(X, matrix), biases))
    output, n_outputs = model.out_activation_, len(intercepts[-1])
    if not hasattr(model, "classes_"):
        return [activate(output, X)]
    if output not in ("softmax", "logistic", "tanh"):
        raise refuse(model, f"out_activation_={output!r}")
    if n_outputs > 1 and model._task_of(n_outputs) == FLAGS:
        raise refuse(model, "several labels for each row")
    if len(model.classes_) > n_outputs:
        X = graph.Mul(X, [-1.0, 1.0])
    p = activate(output, X)
    p = graph.Add(p, 1.0) if output == "tanh" else p
    return [graph.ArgMax(X, axis=1, keepdims=0), graph.Div(p, graph.Max(graph.sum(p, 1), 1e-300))]
