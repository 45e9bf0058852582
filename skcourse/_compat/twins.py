"""The table of twins: the classes that stand in for scikit-learn's of the same name.

An entry here is all that makes a class a twin. The import aliases, `isinstance`, the accelerator,
`compare_with_sklearn` and the tests of the rules read it.
"""

# By the module in which both libraries offer them.
TWINS = {
    "svm": ("SVC", "SVR", "OneClassSVM"),
    "neighbors": (
        "KNeighborsClassifier",
        "KNeighborsRegressor",
        "NearestNeighbors",
        "KernelDensity",
    ),
    "neural_network": ("MLPClassifier", "MLPRegressor"),
    "model_selection": (
        "GridSearchCV",
        "RandomizedSearchCV",
        "HalvingGridSearchCV",
        "HalvingRandomSearchCV",
    ),
    "decomposition": ("KernelPCA",),
}

# The family of each twin that belongs to another one here.
ELSEWHERE = {"KernelDensity": "density", "KernelPCA": "kernel_methods"}


def module_of_twin(name: str) -> str | None:
    return next((module for module, names in TWINS.items() if name in names), None)
