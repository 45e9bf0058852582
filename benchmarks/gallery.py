"""Run scripts from scikit-learn's gallery unchanged, with and without the accelerator.

They are the .py files in the folder "gallery" under SKCOURSE_DATA. Each time is a whole process.
"""

import difflib
import os
import statistics
import subprocess
import sys
import tempfile
import time

from benchmarks import datasets
from benchmarks.__main__ import format_ratio, format_seconds, print_row

ROUNDS = 3
LAUNCHERS = ([], ["-m", "skcourse"])
# Several scripts draw random numbers without a seed, and so would differ from themselves.
SEEDED = "import numpy, runpy; numpy.random.seed(0); runpy.run_path({!r}, run_name='__main__')"


def run(launcher, script):
    """The seconds, and the lines printed."""
    with tempfile.TemporaryDirectory() as folder:
        with open(os.path.join(folder, "seeded.py"), "w") as file:
            file.write(SEEDED.format(str(script)))
        start = time.perf_counter()
        printed = subprocess.check_output(
            [sys.executable, "-W", "ignore", *launcher, "seeded.py"],
            cwd=folder,
            env={**os.environ, "MPLBACKEND": "agg"},
            text=True,
        )
        return time.perf_counter() - start, printed.splitlines()


def race(script):
    """The best time each way, and the lines that differ. A long script is run once."""
    rounds = [[run(launcher, script) for launcher in LAUNCHERS]]
    while len(rounds) < ROUNDS and rounds[0][0][0] < 5:
        rounds.append([run(launcher, script) for launcher in LAUNCHERS])
    (theirs, expected), (ours, printed) = map(min, zip(*rounds, strict=True))
    return theirs, ours, [line for line in difflib.ndiff(expected, printed) if line[0] in "+-"]


def main():
    if not (folder := datasets.path_of("gallery")):
        return print("Skipped, for lack of a folder gallery under SKCOURSE_DATA.")
    scripts = [folder / name for name in sys.argv[1:]] or sorted(folder.glob("*.py"))
    found = {script.name: race(script.resolve()) for script in scripts}
    ratios = {name: theirs / ours for name, (theirs, ours, _) in found.items()}
    print_row(["Script", "scikit-learn", "Accelerated", "Ratio", "Printed"])
    print_row(["---"] * 5)
    for name in sorted(ratios, key=ratios.get):
        *seconds, changes = found[name]
        verdict = "differs" if changes else "same"
        print_row([name, *map(format_seconds, seconds), format_ratio(ratios[name]), verdict])
    print(f"\nGeometric mean: {format_ratio(statistics.geometric_mean(ratios.values()))}")
    for name, (*_, changes) in found.items():
        if changes:
            print(f"\n{name}", *changes, sep="\n")


if __name__ == "__main__":
    main()
