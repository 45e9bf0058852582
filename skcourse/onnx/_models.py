"""Each estimator's prediction, as a graph from its rows X.

A classifier gives the position of each row's class and then its scores, and a regressor one table.
"""

from typing import Any

import numpy as np
from sklearn.preprocessing import normalize

from skcourse._utils.arrays import Floats, to_dense
from skcourse.kernels import RBF, Linear, Polynomial, Sigmoid
from skcourse.kernels._vectors import gamma_for
from skcourse.neighbors._metrics import POWERS
from skcourse.neural_network._backpropagation import FLAGS
from skcourse.onnx._graph import Graph, refuse
from skcourse.svm._multiclass import class_pairs
from skcourse.svm._platt import SMALLEST_PROBABILITY, TIE_BREAK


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
    if type(kernel) is Linear or not len(rows):
        return graph.MatMul(X, rows.T @ coef)
    gamma = gamma_for(kernel.gamma, rows)
    if type(kernel) is RBF:
        return graph.MatMul(graph.Exp(graph.Mul(graph.squared_distances(X, rows), -gamma)), coef)
    inner = graph.Add(graph.MatMul(X, gamma * rows.T), float(kernel.coef0))
    values = (
        graph.Tanh(inner) if type(kernel) is Sigmoid else graph.Pow(inner, float(kernel.degree))
    )
    return graph.MatMul(values, coef)


def svr(graph: Graph, X: str, model: Any) -> list[str]:
    return [graph.Add(_expansion(graph, X, model, to_dense(model.dual_coef_).T), model.intercept_)]


def one_class(graph: Graph, X: str, model: Any) -> list[str]:
    (decisions,) = svr(graph, X, model)
    return [graph.Where(graph.Less(decisions, 0.0), -1, 1), decisions]


def kernel_pca(graph: Graph, X: str, model: Any) -> list[str]:
    axes = model._axes()
    offset = model._means @ axes if model._weights is None else model._centre @ model._weights
    return [graph.Sub(_expansion(graph, X, model, axes), offset)]


def svc(graph: Graph, X: str, model: Any) -> list[str]:
    n_classes, coef = len(model.classes_), to_dense(model._coef_by_pair())
    decisions = graph.Add(_expansion(graph, X, model, coef.T), model.intercept_)
    decisions = graph.Mul(decisions, model._orientation)  # positive for a pair's first class
    first, second = np.eye(n_classes)[class_pairs(n_classes).T]
    losses = graph.real(graph.Less(decisions, 0.0))
    votes = graph.Add(graph.MatMul(losses, second - first), first.sum(axis=0))
    confidence = graph.MatMul(decisions, first - second)
    scores = graph.Add(
        votes, graph.Div(confidence, graph.Add(graph.Mul(graph.Abs(confidence), 3.0), 3.0))
    )
    winner = graph.ArgMax(scores if model.break_ties else votes, axis=1, keepdims=0)
    if len(model.probA_):
        logits = graph.Add(graph.Mul(decisions, -model.probA_), -model.probB_)
        first_wins = graph.Min(
            graph.Max(graph.Sigmoid(logits), SMALLEST_PROBABILITY), 1 - SMALLEST_PROBABILITY
        )
        return [
            winner,
            _agree_with_winner(graph, _couple(graph, first_wins, n_classes), winner, n_classes),
        ]
    if n_classes == 2:
        return [winner, confidence]
    return [winner, decisions if model.decision_function_shape == "ovo" else scores]


def _couple(graph: Graph, first_wins: str, n: int) -> str:
    """As in `svm/_platt.py`. ONNX has no solver, so Gauss–Jordan elimination is written out."""
    first, second = class_pairs(n).T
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
    return graph.Max(graph.Div(p, graph.sum(p, 1)), SMALLEST_PROBABILITY)


def _agree_with_winner(graph: Graph, p: str, winner: str, n: int) -> str:
    is_winner = graph.Gather(np.eye(n), winner)
    order = graph.TopK(graph.Add(p, graph.Mul(is_winner, 2.0)), [n], n_outputs=2)[1]
    means = graph.MatMul(
        graph.GatherElements(p, order, axis=1), np.triu(np.ones((n, n))) / np.arange(1, n + 1)
    )
    pooled = graph.Min(graph.Add(p, is_winner), graph.max(means))
    return graph.Add(
        graph.Mul(pooled, 1 - TIE_BREAK), graph.Mul(graph.Add(is_winner, p), TIE_BREAK / 2)
    )


def nearest_neighbors(graph: Graph, X: str, model: Any) -> list[str]:
    """The positions of the k nearest rows, and their distances."""
    metric, parameters = model.effective_metric_, model.effective_metric_params_
    if not isinstance(metric, str) or metric not in (*POWERS, "sqeuclidean", "cosine"):
        raise refuse(model, f"metric={metric!r}. Use a Minkowski metric or 'cosine'")
    if parameters.get("w") is not None:
        raise refuse(model, "weights in metric_params. Scale the columns instead")
    rows, p = (
        np.asarray(to_dense(model._rows), float),
        float(parameters.get("p", POWERS.get(metric, 2))),
    )

    def norms(gaps: str) -> str:
        if p == np.inf:
            return graph.sum(graph.max(graph.Abs(gaps)), 2, keepdims=0)
        return graph.Pow(graph.sum(graph.Pow(graph.Abs(gaps), p), 2, keepdims=0), 1 / p)

    k, queries = [int(model.n_neighbors)], graph.Unsqueeze(X, [1])
    if metric == "cosine":
        lengths = graph.Max(graph.Sqrt(graph.sum(graph.Mul(X, X), 1)), 1e-300)
        cosines = graph.Div(graph.MatMul(X, normalize(rows).T), lengths)
        distances = graph.Max(graph.Sub(1.0, cosines), 0.0)
    elif p == 2:
        chosen = graph.TopK(graph.squared_distances(X, rows), k, largest=0, n_outputs=2)[1]
        distances = norms(graph.Sub(queries, graph.Gather(rows, chosen)))  # exact, also at 0
        return [chosen, graph.Mul(distances, distances) if metric == "sqeuclidean" else distances]
    else:
        distances = norms(graph.Sub(queries, rows))
    return graph.TopK(distances, k, largest=0, n_outputs=2)[::-1]


def k_neighbors(graph: Graph, X: str, model: Any) -> list[str]:
    for option, is_set in {
        f"weights={model.weights!r}": model.weights
        not in (None, "uniform", "distance", "inverse_square"),
        "sample_weight or class_weight": model._copies is not None,
        "distance_ties='share'": model.distance_ties != "first",
        "vote_ties='nearest'": getattr(model, "vote_ties", "first") != "first",
        "several outputs": getattr(model, "outputs_2d_", False),
    }.items():
        if is_set:
            raise refuse(model, option)
    chosen, distances = nearest_neighbors(graph, X, model)
    # A neighbour at distance 0 leaves nothing to the others.
    distances = graph.Max(distances, 1e-150)
    power = {"distance": 1.0, "inverse_square": 2.0}.get(model.weights, 0.0)
    weights = graph.Pow(graph.Div(graph.Gather(distances, [0], axis=1), distances), power)
    if is_classifier := hasattr(model, "classes_"):
        targets = graph.Gather(np.eye(len(model.classes_)), graph.Gather(model._codes[0], chosen))
    else:
        targets = graph.Gather(model._targets.reshape(model.n_samples_fit_, -1), chosen)
    sums = graph.sum(graph.Mul(targets, graph.Unsqueeze(weights, [2])), 1, keepdims=0)
    means = graph.Div(sums, graph.sum(weights, 1))
    return [graph.ArgMax(means, axis=1, keepdims=0), means] if is_classifier else [means]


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
