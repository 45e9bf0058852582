"""Time skcourse beside its peers, and print Markdown tables.

Real data sets join in where SKCOURSE_DATA names their folder, and peers where they are installed.
"""

import argparse
import pkgutil
import statistics
import warnings
from collections import defaultdict
from importlib import import_module

from sklearn.exceptions import ConvergenceWarning

from benchmarks import datasets, families, measure
from benchmarks.job import Job

FAMILIES = [module.name for module in pkgutil.iter_modules(families.__path__)]
COLUMNS = ["Work", "Time", "MB", "Peer", "Its time", "Its MB", "Ratio", "Target", "Agreement"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("families", nargs="*", help=f"any of {', '.join(FAMILIES)}; by default all")
    parser.add_argument(
        "-k", default="", metavar="TEXT", help="only the jobs with this in their name"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.families) - set(FAMILIES):
        parser.error(f"no such family: {', '.join(sorted(unknown))}")
    # Some races fix the number of epochs, so that both sides do the same work.
    warnings.simplefilter("ignore", ConvergenceWarning)
    for family in arguments.families or FAMILIES:
        jobs = import_module(f"benchmarks.families.{family}").jobs()
        if chosen := [job for job in jobs if arguments.k in job.name]:
            print(f"\n### {family}\n")
            report(chosen)


def report(jobs: list[Job]) -> None:
    print_row(COLUMNS)
    print_row(["---"] * len(COLUMNS))
    grouped, skipped = defaultdict(list), []
    for job in jobs:
        if job.needs and not datasets.path_of(job.needs):
            skipped.append(job.name)
            continue
        for peer, ratio in report_job(job).items():
            if job.group:
                grouped[job.group, peer].append(ratio)
    for (group, peer), ratios in grouped.items():
        mean = f"**{format_ratio(statistics.geometric_mean(ratios))}**"
        print_row([f"{group}: geometric mean of {len(ratios)}", "", "", peer, "", "", mean, "", ""])
    if skipped:
        print(f"\nSkipped, for lack of data under SKCOURSE_DATA: {'; '.join(skipped)}.")


def report_job(job: Job) -> dict[str, float]:
    race = job.prepare()
    measured = measure.run(race)
    ours = measured.pop(measure.OURS)
    left = [job.name, format_seconds(ours.best), f"{ours.megabytes:.0f}"]
    if not measured:
        print_row([*left, "", "", "", "", "", race.outcome(ours.result)])
    ratios = {peer: theirs.best / ours.best for peer, theirs in measured.items()}
    for peer, theirs in measured.items():
        cost = [peer, format_seconds(theirs.best), f"{theirs.megabytes:.0f}"]
        verdict = [format_ratio(ratios[peer]), format_target(job.targets.get(peer), ratios[peer])]
        print_row([*left, *cost, *verdict, race.agreement(ours.result, theirs.result)])
        left = [""] * len(left)
    return ratios


def print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def format_seconds(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def format_ratio(ratio: float) -> str:
    return f"{ratio:.0f}×" if ratio >= 10 else f"{ratio:.1f}×" if ratio >= 2 else f"{ratio:.2f}×"


def format_target(target: float | None, ratio: float) -> str:
    if target is None:
        return ""
    return f"{target:g}×" if ratio >= target else f"{target:g}×, **missed**"


if __name__ == "__main__":
    main()
