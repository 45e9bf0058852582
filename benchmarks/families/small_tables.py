"""One fit and one prediction on small tables, where the fixed cost of a call counts most."""

from functools import partial

from sklearn import datasets as bundled, neighbors, svm

import skcourse
from benchmarks import datasets
from benchmarks.job import Job, Race, largest_difference, same_labels


def generated(n_rows, n_columns, n_classes):
    shape = {"n_informative": 8, "n_classes": n_classes, "random_state": 0}
    return bundled.make_classification(n_rows, n_columns, **shape)


TABLES = {
    "iris": partial(bundled.load_iris, return_X_y=True),
    "breast cancer": partial(bundled.load_breast_cancer, return_X_y=True),
    "digits": partial(bundled.load_digits, return_X_y=True),
    "100 × 10, 15 classes": partial(generated, 125, 10, 15),
    "1,000 × 20, 15 classes": partial(generated, 1250, 20, 15),
    "2,000 × 50, 2 classes": partial(generated, 2500, 50, 2),
    "2,000 × 5, 3 blobs": partial(bundled.make_blobs, 2500, 5, random_state=0),
}
MODELS = {
    "linear SVC": (svm.SVC, {"kernel": "linear"}),
    "RBF SVC": (svm.SVC, {}),
    "polynomial SVC": (svm.SVC, {"kernel": "poly"}),
    "k-NN": (neighbors.KNeighborsClassifier, {}),
    "KDE": (neighbors.KernelDensity, {}),
}


def race(table, built_in, parameters):
    X, queries, y, _ = datasets.split(*table())
    is_density = built_in is neighbors.KernelDensity

    def answer(kind):
        model = kind(**parameters).fit(X, y)
        return model.score_samples(queries) if is_density else model.predict(queries)

    return Race(
        partial(answer, getattr(skcourse, built_in.__name__)),
        {"scikit-learn": partial(answer, built_in)},
        largest_difference if is_density else same_labels,
    )


def jobs():
    for model, settings in MODELS.items():
        for name, table in TABLES.items():
            prepare = partial(race, table, *settings)
            yield Job(f"{model}, {name}", prepare, {"scikit-learn": 1}, "small tables")
