"""The command line. It imports little, since it stands before every accelerated script."""

import os
import sys

FAMILIES = (
    *("svm", "neighbors", "density", "smoothing"),
    *("linear_model", "neural_network", "concept", "kernel_methods"),
)
USAGE = """\
usage: python -m skcourse [--report] [--compare] program [argument ...]
       python -m skcourse [family ...]"""
HELP = f"""{USAGE}

The first form runs a program unchanged, while skcourse does the work inside scikit-learn's
estimators. The program is script.py, notebook.ipynb, -m module, -c code, or - for standard input.

  --report    at the end, list the seconds in each estimator, and why any was not accelerated
  --compare   run it both ways, and show both times and any difference in its output

The second tunes skcourse's estimators beside scikit-learn's, and assesses both on held-out rows.
By default it takes every family: {", ".join(FAMILIES)}."""


def main(arguments: list[str] | None = None) -> None:
    words, options = list(sys.argv[1:] if arguments is None else arguments), set()
    while words and words[0] in ("--report", "--compare"):
        options.add(words.pop(0))
    is_program = (
        bool(words)
        and words[0] not in FAMILIES
        and (words[0] == "-" or words[0].startswith(("-m", "-c")) or _is_file(words[0]))
    )
    if is_program:
        from skcourse._compat.command.launch import run

        report, compare = "--report" in options, "--compare" in options
        sys.exit(run(words, report=report, compare=compare, replace_process=arguments is None))
    if {"-h", "--help"} & set(words):
        print(HELP)
        sys.exit(0)
    words = [word for word in words if word != "--"]
    if unknown := [word for word in words if word not in FAMILIES]:
        _refuse(f"{unknown[0]!r} is no file and no family. Choose from {', '.join(FAMILIES)}")
    if options:
        _refuse(f"{options.pop()} needs a program, such as script.py")
    from skcourse._demo import run as run_demos

    run_demos(words or FAMILIES)


def _is_file(word: str) -> bool:
    return word.endswith((".py", ".ipynb")) or os.path.exists(word)


def _refuse(reason: str) -> None:
    print(f"{USAGE}\nerror: {reason}", file=sys.stderr)
    sys.exit(2)


if __name__ == "__main__":
    main()
