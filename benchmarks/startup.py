"""Time short scripts as whole processes, and the first fit of a process beyond a warm one."""

import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import skcourse
from benchmarks import datasets
from benchmarks.__main__ import format_ratio, format_seconds, print_row

ROUNDS = 5
ACCELERATOR = ("-m", "skcourse")

PREAMBLE = """
import numpy as np
from sklearn import datasets
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
"""
# Each script is run with "sklearn" and with "skcourse" in the place of LIBRARY.
SCRIPTS = {
    "`cross_val_score(SVC())` on iris": """
from LIBRARY.svm import SVC
print(cross_val_score(SVC(), *datasets.load_iris(return_X_y=True)).mean())
""",
    "scaler and SVC grid on wine, 20 candidates": """
from LIBRARY.svm import SVC
C = [0.1, 1, 10, 100]
grid = [{"svc__gamma": [0.001, 0.01, 0.1, 1]}, {"svc__kernel": ["linear"]}]
grid = [{"svc__C": C, **part} for part in grid]
search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid)
print(search.fit(*datasets.load_wine(return_X_y=True)).best_score_)
""",
    "SVC grid on digits, 12 candidates, `n_jobs=2`": """
from LIBRARY.svm import SVC
C = [1, 10, 100, 1000]
grid = [{"C": C, "gamma": [1e-3, 1e-4]}, {"C": C, "kernel": ["linear"]}]
print(GridSearchCV(SVC(), grid, n_jobs=2).fit(*datasets.load_digits(return_X_y=True)).best_score_)
""",
    "scaler and k-NN grid on breast cancer, 60 candidates": """
from LIBRARY.neighbors import KNeighborsClassifier
grid = {"n_neighbors": range(1, 31), "weights": ["uniform", "distance"]}
grid = {f"kneighborsclassifier__{name}": values for name, values in grid.items()}
search = GridSearchCV(make_pipeline(StandardScaler(), KNeighborsClassifier()), grid)
print(search.fit(*datasets.load_breast_cancer(return_X_y=True)).best_score_)
""",
    "`cross_val_score(MLPClassifier())` on digits": """
from LIBRARY.neural_network import MLPClassifier
print(cross_val_score(MLPClassifier(random_state=0), *datasets.load_digits(return_X_y=True)).mean())
""",
    "KDE grid on digits in 15 components, 20 bandwidths": """
from sklearn.decomposition import PCA
from LIBRARY.neighbors import KernelDensity
X = PCA(15).fit_transform(datasets.load_digits().data)
search = GridSearchCV(KernelDensity(), {"bandwidth": np.logspace(-1, 1, 20)})
print(search.fit(X).best_params_["bandwidth"])
""",
}

SPAMBASE = """
from LIBRARY.svm import SVC
table = np.loadtxt({path!r}, delimiter=",")
grid = {{"svc__C": np.logspace(-1, 3, 9), "svc__gamma": np.logspace(-3, -1, 5)}}
search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), grid)
print(search.fit(table[:, :-1], table[:, -1]).best_score_)
"""

FIRST_FIT = """
import sys, time, warnings
import numpy as np
import skcourse

warnings.simplefilter("ignore")
X = np.random.default_rng(0).integers(0, 3, (300, 4))
y = (X[:, 0] == 1) & (X[:, 1] == 0)
name, svc, grid = sys.argv[1], skcourse.SVC, {"C": [1, 10]}
arguments = {
    "PathSearchCV": (svc(), grid),
    "GridSearchCV": (svc(), grid),
    "RandomizedSearchCV": (svc(), grid),
    "HalvingGridSearchCV": (svc(), grid),
    "HalvingRandomSearchCV": (svc(), grid),
    "KernelCCA": (1,),
    "CoarseToFineSearchCV": (svc(), grid),
    "CoordinateSearchCV": (svc(), grid),
    "MultiStartClassifier": (skcourse.MLPClassifier(max_iter=5),),
    "MultiStartRegressor": (skcourse.MLPRegressor(max_iter=5),),
    "StructuralRiskMinimizer": ([svc(kernel="linear")], [5]),
}.get(name, ())
kind, times = getattr(skcourse, name), []
for _ in range(2):
    start = time.perf_counter()
    kind(*arguments).fit(X, y)
    times.append(time.perf_counter() - start)
print(times[0] - times[1])
"""


def run(code, folder, *arguments, launcher=()):
    """Seconds for a whole process that imports from `folder`, and the number that it printed."""
    Path(folder, "script.py").write_text(code)
    start = time.perf_counter()
    printed = subprocess.check_output(
        [sys.executable, "-W", "ignore", *launcher, "script.py", *arguments],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": folder},
    )
    return time.perf_counter() - start, float(printed)


@contextmanager
def new_installation():
    """A folder with a new copy of the package, byte-compiled as installing does."""
    with tempfile.TemporaryDirectory() as folder:
        source, no_bytecode = Path(skcourse.__file__).parent, shutil.ignore_patterns("*.pyc")
        shutil.copytree(source, Path(folder, "skcourse"), ignore=no_bytecode)
        compileall.compile_dir(folder, quiet=1)
        yield folder


def time_script(script, rounds=ROUNDS):
    """The built-in's best time, its ratio to ours, and how far the printed results differ.

    Ours are a first and a later run with one import swapped, and a run under the accelerator.
    """
    theirs, ours = (PREAMBLE + script.replace("LIBRARY", name) for name in ("sklearn", "skcourse"))
    times = []
    for _ in range(rounds):
        with new_installation() as folder:
            runs = [run(code, folder) for code in (ours, ours, theirs)]
            seconds, results = zip(*runs, run(theirs, folder, launcher=ACCELERATOR), strict=True)
        times.append(seconds)
    first, later, built_in, accelerated = map(min, zip(*times, strict=True))
    ratios = [built_in / seconds for seconds in (first, later, accelerated)]
    return built_in, ratios, max(abs(result - results[2]) for result in results)


def report(name, script, rounds=ROUNDS):
    theirs, ratios, difference = time_script(script, rounds)
    agreement = f"within {difference:.0e}" if difference else "same"
    print_row([name, format_seconds(theirs), *map(format_ratio, ratios), agreement])
    return ratios


def main():
    titles = ["Import swapped, first run", "Later runs", "Accelerator", "Printed result"]
    print_row(["Script", "scikit-learn", *titles])
    print_row(["---"] * 6)
    ratios = [report(name, script) for name, script in SCRIPTS.items()]
    means = [statistics.geometric_mean(column) for column in zip(*ratios, strict=True)]
    print_row(["geometric mean", "", *(f"**{format_ratio(mean)}**" for mean in means), ""])
    if path := datasets.path_of("spambase"):
        script = SPAMBASE.format(path=str(path.resolve()))
        report("scaler and SVC grid on spambase, 45 candidates", script, rounds=1)

    with new_installation() as folder:
        plain, accelerated = (
            min(run("print(0)", folder, launcher=launcher)[0] for _ in range(20))
            for launcher in ((), ACCELERATOR)
        )
        extra = {
            name: statistics.median(run(FIRST_FIT, folder, name)[1] for _ in range(3))
            for name in skcourse.__all__
        }
    print(
        f"\nThe accelerator adds {format_seconds(accelerated - plain)} to a script without twins."
    )
    print("\nThe first fit beyond the second, worst first:")
    for name in sorted(extra, key=extra.get, reverse=True):
        print(f"  {name}: {extra[name] * 1e3:.1f} ms")


if __name__ == "__main__":
    main()
