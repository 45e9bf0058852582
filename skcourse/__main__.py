"""Tune skcourse's estimators beside scikit-learn's, and assess both on held-out rows.

Each contender is a pipeline in a grid search, on data that ships with scikit-learn. It is tuned on
two thirds of the rows and scored on the rest, three times over.
"""

import argparse
import warnings

from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold

from skcourse._contests import CONTESTS, Contest
from skcourse.model_selection import compare


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m skcourse", description=__doc__)
    parser.add_argument(
        "families", nargs="*", metavar="family", help=f"{', '.join(CONTESTS)}; by default, all"
    )
    families = parser.parse_args(arguments).families
    if unknown := [name for name in families if name not in CONTESTS]:
        parser.error(f"no family is named {unknown[0]!r}. Choose from {', '.join(CONTESTS)}")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the networks get few epochs
        for family in families or CONTESTS:
            _hold(family, CONTESTS[family]())


def _hold(family: str, contest: Contest) -> None:
    X, y = contest.data
    print(f"\n{family}: {contest.title} ({X.shape[0]} rows, {X.shape[1]} columns)", flush=True)
    searches = contest.searches()
    folds = KFold(3, shuffle=True, random_state=0)
    print(compare(searches, X, y, cv=folds, verbose=True, error_score="raise"), flush=True)


if __name__ == "__main__":
    main()
