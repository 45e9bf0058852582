"""Support vector machines. Everyone uses C=1, gamma="scale" and tol=1e-3 unless a name says not."""

from functools import cache, partial

import cvxopt
import numpy as np
from sklearn import datasets as bundled, svm
from sklearn.base import is_regressor
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize, scale

import skcourse.svm
from benchmarks import datasets
from benchmarks.job import Job, Race, largest_difference, optional, same_labels

REAL = ["spambase", "satimage", "letter", "magic", "a9a", "california"]


def generated(n_rows, n_columns=20, n_classes=2):
    X, y = bundled.make_classification(
        n_rows * 5 // 4, n_columns, n_informative=10, n_classes=n_classes, random_state=0
    )
    return datasets.split(X, y)


def separable(n_rows=20_000, n_columns=10, n_classes=2):
    X, y = bundled.make_blobs(n_rows * 5 // 4, n_columns, centers=n_classes, random_state=0)
    return datasets.split(X, y)


def twonorm():
    """Breiman's two normal classes."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=9250)
    return datasets.split(rng.normal(size=(len(y), 20)) + (2 * y[:, None] - 1) * 2 / 20**0.5, y)


def part_of(name, n_rows, n_columns, n_classes):
    X, X_test, y, y_test = datasets.load(name)
    rows = np.flatnonzero(y < n_classes)[:n_rows]
    return X[rows, :n_columns], X_test[:, :n_columns], y[rows], y_test


def smudged_digits():
    X, y = bundled.load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    rows = rng.integers(len(y), size=7000)
    return datasets.split(X[rows] + rng.normal(0, 2, (len(rows), 64)) * (X[rows] > 0), y[rows])


def embeddings(n_columns, gap):
    """Unit vectors whose spectrum falls off, as those of a language model do."""
    rng = np.random.default_rng(0)
    y, X = rng.integers(2, size=10_000), rng.normal(size=(10_000, n_columns))
    X *= np.arange(1, n_columns + 1) ** -0.5
    X[:, :20] += gap * np.outer(2 * y - 1, rng.normal(size=20))
    X = normalize(X @ np.linalg.qr(rng.normal(size=(n_columns, n_columns)))[0])
    return X[:8000], X[8000:], y[:8000], y[8000:]


def whole(loader, n_rows=None):
    X, y = loader(return_X_y=True)
    return scale(X[:n_rows]), scale(X[:n_rows]), y[:n_rows], y[:n_rows]


def contenders(estimator, intelex, **parameters):
    modules = {"ours": skcourse.svm, "scikit-learn": svm}
    if intelex and (module := optional("sklearnex.svm")):
        modules["intelex"] = module
    return {name: getattr(module, estimator)(**parameters) for name, module in modules.items()}


def agreement_of(model):
    return largest_difference if is_regressor(model) else same_labels


def fit_race(data, models):
    X, X_test, y, _ = data
    calls = {name: partial(model.fit, X, y) for name, model in models.items()}

    def agreement(ours, theirs):
        return agreement_of(ours)(ours.predict(X_test[:2000]), theirs.predict(X_test[:2000]))

    return Race(calls.pop("ours"), calls, agreement)


@cache
def real(name):
    """Kept, so that the race to predict reuses the models from the race to fit."""
    return datasets.load(name), contenders("SVR" if name == "california" else "SVC", intelex=True)


def predict_race(data, models):
    X, X_test, y, _ = data
    for model in models.values():
        if not hasattr(model, "support_"):
            model.fit(X, y)
    calls = {name: partial(model.predict, X_test) for name, model in models.items()}
    return Race(calls.pop("ours"), calls, agreement_of(models["ours"]))


def textbook_qp(X, y, gamma):
    """The dual as it is usually handed to cvxopt, with the box as a dense matrix."""
    n, sign = len(y), 2.0 * y - 1
    arguments = (
        np.outer(sign, sign) * rbf_kernel(X, gamma=gamma),
        -np.ones(n),
        np.vstack([-np.eye(n), np.eye(n)]),
        np.repeat([0.0, 1.0], n),
        sign[None],
        np.zeros(1),
    )
    solution = cvxopt.solvers.qp(*map(cvxopt.matrix, arguments), options={"show_progress": False})
    return -solution["primal objective"]


def qp_race():
    X, _, y, _ = generated(2000)
    return Race(
        lambda: skcourse.svm.SVC(solver="qp", gamma=0.05).fit(X, y).dual_objective_,
        {"textbook cvxopt": partial(textbook_qp, X, y, 0.05)},
        lambda ours, theirs: f"objective within {abs(ours / theirs - 1):.0e}",
    )


def memory_race():
    X, X_test, y, y_test = generated(100_000)
    return Race(
        partial(skcourse.svm.SVC().fit, X, y),
        outcome=lambda model: f"{model.score(X_test, y_test):.1%} right",
    )


def against_built_in(name, data, target, **parameters):
    def prepare():
        return fit_race(data(), contenders("SVC", intelex=False, **parameters))

    return Job(name, prepare, {"scikit-learn": target} if target else {})


def mid_size_race(data):
    return fit_race(data(), contenders("SVC", True) | {"one thread": skcourse.svm.SVC(n_jobs=1)})


def embedding_race(*shape):
    models = {"ours": skcourse.svm.SVC(kernel="linear"), "LinearSVC": svm.LinearSVC()}
    return fit_race(embeddings(*shape), models)


def jobs():
    for name, data, target, needs in [
        ("two classes, 5,400 × 5 of magic", partial(part_of, "magic", 5400, 5, 2), 9, "magic"),
        ("two classes, 7,400 × 20", twonorm, 9, ""),
        (
            "ten classes, 6,200 × 16 of letter",
            partial(part_of, "letter", 6200, 16, 10),
            6,
            "letter",
        ),
        ("ten classes, 11,000 × 16", partial(generated, 11_000, 16, 10), 6, ""),
        ("ten classes, 5,600 × 64", smudged_digits, 6, ""),
    ]:
        targets = {"scikit-learn": target, "one thread": 1.6}
        yield Job(f"mid-size fit, {name}", partial(mid_size_race, data), targets, needs=needs)
    for shape in [(384, 0.06), (384, 0.15), (768, 0.06), (768, 0.15)]:
        name = "linear fit, 8,000 embeddings of {} columns, gap {}".format(*shape)
        yield Job(name, partial(embedding_race, *shape), {"LinearSVC": 0.7})
    for name in REAL:
        fit = partial(lambda name: fit_race(*real(name)), name)
        target = 10 if name in ("satimage", "letter") else 3
        yield Job(f"RBF fit, {name}", fit, {"scikit-learn": target}, "RBF fit", name)
    for name in REAL:
        predict = partial(lambda name: predict_race(*real(name)), name)
        yield Job(f"predict, {name}", predict, group="predict", needs=name)
    yield against_built_in("RBF fit, 10,000 × 20", partial(generated, 10_000), 3)
    for shape in ((5000, 16), (10_000, 64)):
        name = "RBF fit, {:,} × {}, ten separate classes".format(*shape)
        yield against_built_in(name, partial(separable, *shape, 10), 5)
    yield Job(
        "predict, 10,000 × 20", lambda: predict_race(generated(10_000), contenders("SVC", False))
    )
    yield against_built_in(
        "linear fit, 10,000 × 20", partial(generated, 10_000), 30, kernel="linear"
    )
    yield Job('solver="qp", 2,000 × 20', qp_race, {"textbook cvxopt": 10})
    yield Job(
        "OneClassSVM fit, 20,000 × 20",
        lambda: fit_race(generated(20_000), contenders("OneClassSVM", False)),
        {"scikit-learn": 8},
    )
    iris = partial(whole, bundled.load_iris)
    yield against_built_in("small fit, iris", iris, 1)
    yield against_built_in("small linear fit, iris", iris, 1, kernel="linear")
    yield against_built_in("small fit, 500 × 20", partial(generated, 500), 1)
    yield against_built_in(
        "small fit, 500 × 20, 4 classes", partial(generated, 500, n_classes=4), 1
    )
    yield against_built_in(
        "small linear fit, 500 × 20", partial(generated, 500), 1, kernel="linear"
    )
    yield against_built_in(
        "small fit, breast cancer", partial(whole, bundled.load_breast_cancer), 1
    )
    yield against_built_in("small fit, 500 digits", partial(whole, bundled.load_digits, 500), 1)
    yield against_built_in("small fit, 1,797 digits", partial(whole, bundled.load_digits), 1)
    for name, data in {
        "digits": partial(whole, bundled.load_digits),
        "1,000 × 20, 100 classes": partial(generated, 1000, n_classes=100),
        "20,000 × 10, separable": separable,
    }.items():
        yield against_built_in(f"linear fit, {name}", data, 1.2, kernel="linear")
    yield Job("RBF fit, 100,000 × 20", memory_race)
