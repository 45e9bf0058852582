"""Kernel methods beside scikit-learn's classes, or beside what one would build from them."""

from copy import copy
from functools import partial

import numpy as np
from sklearn import decomposition
from sklearn.cluster import KMeans
from sklearn.cross_decomposition import CCA
from sklearn.datasets import make_friedman1
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import skcourse
from benchmarks.families.svm import generated, separable
from benchmarks.job import Job, Race, largest_difference, same_labels
from skcourse.kernel_methods import KernelCCA, KernelKMeans, KernelPCA, KernelTikhonovClassifier
from skcourse.svm import SVC, IncrementalSVC, RankSVM

GAMMA = 0.05


def landmarks(count):
    return Nystroem(gamma=GAMMA, n_components=count, random_state=0)


def pca_race(n_rows, n_columns, **parameters):
    X = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    return Race(
        partial(KernelPCA(**parameters).fit_transform, X),
        {"scikit-learn": partial(decomposition.KernelPCA(**parameters).fit_transform, X)},
        largest_difference,
    )


def grid_race():
    X, y = make_friedman1(1500, noise=1, random_state=0)

    def scores(search, model):
        return (
            search(model, {"alpha": np.logspace(-4, 1, 8)}).fit(X, y).cv_results_["mean_test_score"]
        )

    ours = skcourse.KernelTikhonovRegressor(gamma=0.5, fit_intercept=False)
    theirs = partial(scores, GridSearchCV, KernelRidge(kernel="rbf", gamma=0.5))
    return Race(
        partial(scores, skcourse.GridSearchCV, ours), {"KernelRidge": theirs}, largest_difference
    )


def kmeans_race():
    X = separable(5000, 20, 8)[0]
    peer = make_pipeline(landmarks(500), KMeans(8, n_init=10, random_state=0))
    return Race(
        partial(KernelKMeans(8, gamma=GAMMA, random_state=0).fit_predict, X),
        {"Nystroem, KMeans": partial(peer.fit_predict, X)},
        lambda ours, theirs: f"adjusted Rand index {adjusted_rand_score(ours, theirs):.3f}",
    )


def cca_race():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(7000, 5))
    Y = X**2 / 2 + 0.3 * rng.normal(size=X.shape)

    def ours():
        model = KernelCCA(1, alpha=1e-6, gamma=GAMMA, scale=False, n_landmarks=300, random_state=0)
        return model.fit(X[:5000], Y[:5000]).transform(X[5000:], Y[5000:])

    def theirs():
        A, B = (landmarks(300).fit(view[:5000]).transform(view) for view in (X, Y))
        return CCA(1).fit(A[:5000], B[:5000]).transform(A[5000:], B[5000:])

    def agreement(*scores):
        found = (np.corrcoef(f[:, 0], g[:, 0])[0, 1] for f, g in scores)
        return "held-out correlation {:.3f} and {:.3f}".format(*found)

    return Race(ours, {"Nystroem, CCA": theirs}, agreement)


def graded(n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 20))
    return X, np.digitize(X[:, :5].sum(axis=1) + rng.normal(size=n_rows), [-3, -1, 1, 3])


def linear_rank_race():
    X, y = graded(1000)

    def on_differences():
        better, worse = np.nonzero(y[:, None] > y)
        signs = np.resize([1, -1], len(better))
        model = LinearSVC(C=0.01, loss="hinge", fit_intercept=False, random_state=0)
        return model.fit(signs[:, None] * (X[better] - X[worse]), signs).coef_[0]

    return Race(
        lambda: RankSVM(C=0.01, kernel="linear").fit(X, y).coef_,
        {"LinearSVC on all pairs": on_differences},
        largest_difference,
    )


def rank_race():
    X, y = graded(12_000)
    return Race(
        partial(RankSVM(random_state=0).fit, X[:10_000], y[:10_000]),
        outcome=lambda model: f"{model.score(X[10_000:], y[10_000:]):.1%} of pairs in order",
    )


def incremental_race():
    X, X_test, y, _ = generated(20_200)
    model = IncrementalSVC(gamma=GAMMA).fit(X[:20_000], y[:20_000])
    return Race(
        lambda: copy(model).partial_fit(X[20_000:], y[20_000:]),
        {"our SVC, refitted": partial(SVC(gamma=GAMMA).fit, X, y)},
        lambda ours, theirs: same_labels(ours.predict(X_test), theirs.predict(X_test)),
    )


def classifier_race():
    X, X_test, y, _ = generated(5000)
    model = KernelTikhonovClassifier(gamma=GAMMA, fit_intercept=False, leave_one_out=False)
    return Race(
        partial(model.fit, X, y),
        {"KernelRidge on ±1": partial(KernelRidge(kernel="rbf", gamma=GAMMA).fit, X, 2 * y - 1)},
        lambda ours, peer: largest_difference(ours.decision_function(X_test), peer.predict(X_test)),
    )


def landmark_race():
    X, X_test, y, y_test = generated(100_000)
    model = KernelTikhonovClassifier(gamma=GAMMA, n_landmarks=2000, random_state=0)
    peer = make_pipeline(landmarks(2000), RidgeClassifier())
    return Race(
        partial(model.fit, X, y),
        {"Nystroem, RidgeClassifier": partial(peer.fit, X, y)},
        lambda *both: "{:.2%} and {:.2%} right".format(*(m.score(X_test, y_test) for m in both)),
    )


def jobs():
    for shape, n_components, kernel, target in [
        ((5000, 20), 5, "rbf", 3),
        ((5500, 40), 5, "rbf", 3),
        ((3000, 20), 50, "rbf", 1),
        ((1000, 20), None, "rbf", 1),
        ((150, 4), 2, "rbf", 1),
        ((300, 20), 2, "rbf", 1),
        ((200, 5000), 2, "rbf", 1),
        ((2000, 500), 5, "linear", 1),
        ((600, 3500), 5, "linear", 1),
        ((1000, 2000), 20, "linear", 1),
    ]:
        name = "KernelPCA, {}, {} components of {:,} × {:,}"
        yield Job(
            name.format(kernel, n_components or "all", *shape),
            partial(pca_race, *shape, n_components=n_components, kernel=kernel),
            {"scikit-learn": target},
        )
    yield Job("kernel Tikhonov grid, 8 alphas, 1,500 × 10", grid_race, {"KernelRidge": 4})
    yield Job("KernelKMeans, 8 clusters of 5,000 × 20", kmeans_race)
    yield Job("KernelCCA, 5,000 × 5, 300 landmarks", cca_race)
    yield Job("RankSVM, linear, 1,000 × 20", linear_rank_race)
    yield Job("RankSVM, RBF, 10,000 × 20", rank_race)
    yield Job(
        "IncrementalSVC, 200 rows added to 20,000 × 20", incremental_race, {"our SVC, refitted": 5}
    )
    yield Job("KernelTikhonovClassifier, 5,000 × 20", classifier_race)
    yield Job(
        "KernelTikhonovClassifier, 100,000 × 20, 2,000 landmarks",
        landmark_race,
        {"Nystroem, RidgeClassifier": 3},
    )
