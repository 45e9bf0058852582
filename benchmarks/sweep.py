"""Time every twin beside its built-in on random workloads, and print the worst first.

Each side runs in a process of its own, which is ended at the time cap. This needs fork.
"""

import argparse
import multiprocessing
import resource
import sys
import time
import warnings

import numpy as np
import psutil

from benchmarks.__main__ import format_ratio, format_seconds, print_row
from benchmarks.workloads import BUILT_INS, TWINS, draw


def _run(classes, work, pipe):
    """Send the seconds, the rise in megabytes and the answers. A short run is repeated."""
    warnings.simplefilter("ignore")
    before, times = psutil.Process().memory_info().rss, []
    while len(times) < 20 and sum(times) < 0.25:
        start = time.perf_counter()
        try:
            answers = work.answers(classes)
        except ValueError as error:
            return pipe.send(str(error))
        times.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    pipe.send((min(times), max(peak - before, 0) / 1e6, answers))


def measure(classes, work, cap):
    """What `_run` sends, or None at the cap."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_run, args=(classes, work, theirs))
    child.start()
    result = ours.recv() if ours.poll(cap) else None
    child.kill()
    child.join()
    return result


def compare(work, cap):
    """The ratio of the times and a row of the table, or None if the built-in gives no yardstick."""
    ours = measure(TWINS, work, cap)
    # Once the built-in has taken five times as long, this workload is no cliff.
    their_cap = min(cap, 0.3 + 5 * ours[0]) if isinstance(ours, tuple) else cap
    theirs = measure(BUILT_INS, work, their_cap)
    if isinstance(theirs, str) or (ours is None and theirs is None):
        return None
    if isinstance(ours, str):
        return 0.0, [work.title, "", "", f"refused: {ours}", "", "", ""]
    if ours is None:
        return theirs[0] / cap, [work.title, "cap", format_seconds(theirs[0]), "lower", "", "", ""]
    if theirs is None:
        ratio = their_cap / ours[0]
        cells = [format_seconds(ours[0]), "cap", f"> {format_ratio(ratio)}", f"{ours[1]:.0f}"]
        return ratio, [work.title, *cells, "", ""]
    ratio, is_heavy = theirs[0] / ours[0], ours[1] > 2 * theirs[1] + 50
    is_alike = ours[2].shape == theirs[2].shape
    close = is_alike and np.isclose(ours[2], theirs[2], rtol=1e-2, atol=1e-2).mean()
    cells = [format_seconds(ours[0]), format_seconds(theirs[0]), format_ratio(ratio)]
    cells += [f"{ours[1]:.0f}" + ", **heavy**" * is_heavy, f"{theirs[1]:.0f}", f"{close:.0%}"]
    return ratio, [work.title, *cells]


def draw_histogram(ratios, path):
    from matplotlib.figure import Figure

    axes = Figure((6, 2.6), layout="constrained").subplots()
    axes.hist(ratios.clip(0.25, 32), np.geomspace(0.25, 32, 29))
    axes.axvline(1, color="black", linewidth=1)
    axes.set(xscale="log", xlabel="scikit-learn's time over skcourse's", ylabel="workloads")
    axes.set_xticks([0.25, 0.5, 1, 2, 4, 8, 16, 32], ["≤ ¼", "½", 1, 2, 4, 8, 16, "≥ 32"])
    axes.minorticks_off()
    axes.figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("numbers", nargs="*", type=int, help="only these workloads")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--cap", type=float, default=2.0, help="seconds for each side")
    parser.add_argument("--picture", help="a file for the histogram of the ratios")
    arguments = parser.parse_args()
    numbers = arguments.numbers or range(arguments.count)
    found = [compare(draw(arguments.seed, number), arguments.cap) for number in numbers]
    rows = sorted(filter(None, found))
    print_row(["Workload", "Time", "Its time", "Ratio", "MB", "Its MB", "Close answers"])
    print_row(["---"] * 7)
    for _, row in rows:
        print_row(row)
    ratios = np.array([ratio for ratio, _ in rows])
    quartiles = ", ".join(map(format_ratio, np.percentile(ratios, [0, 25, 50, 75])))
    print(f"\nLowest ratio and quartiles: {quartiles}. Under 0.9×: {np.sum(ratios < 0.9)}.")
    print(f"Left out of {len(found)}, as both hit the cap or theirs failed: {found.count(None)}.")
    if arguments.picture:
        draw_histogram(ratios, arguments.picture)


if __name__ == "__main__":
    main()
