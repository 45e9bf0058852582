"""``python -m skcourse program``: it runs as under plain Python, but accelerated."""

import json
import os
import subprocess
import sys
from textwrap import dedent

import pytest

from skcourse._compat.accelerator import PARTS
from skcourse._compat.accelerator.log import TIES
from skcourse._compat.command import notebook
from skcourse._compat.command.report import differences

LAUNCHER = ("-m", "skcourse")
ASK = "import skcourse; print(skcourse.is_accelerated())"


@pytest.fixture
def run(tmp_path):
    """Run Python in a folder whose script.py holds `code`, which is also its standard input."""

    def run(code, *arguments, **variables):
        (tmp_path / "script.py").write_text(code := dedent(code), encoding="utf-8")
        options = {"cwd": tmp_path, "env": os.environ | variables, "input": code}
        command = [sys.executable, *arguments]
        return subprocess.run(command, capture_output=True, encoding="utf-8", **options)

    return run


@pytest.mark.parametrize("program", [["script.py"], ["-m", "script"]])
@pytest.mark.parametrize("ending", ["", "sys.exit(3)", "1 / 0", "("])
def test_a_script_cannot_tell_the_difference(run, program, ending):
    code = f"""
        import sys
        print(sys.argv, __name__, __file__, sys.path, sys.warnoptions, "numpy" in sys.modules)
        {ending}
    """
    plain, accelerated = (
        run(code, "-W", "ignore", *launcher, *program, "--report", "svm")
        for launcher in ([], ["-m", "skcourse"])
    )
    assert plain.stdout or "SyntaxError" in plain.stderr
    for part in ("stdout", "stderr", "returncode"):
        assert getattr(accelerated, part) == getattr(plain, part)


def test_each_part_loads_while_scikit_learn_is_half_imported(run):
    code = f"""
        import sys
        from sklearn import decomposition, neighbors, neural_network, svm
        print(all(f"skcourse._compat.accelerator.{{part}}" in sys.modules for part in {[*PARTS]}))
    """
    result = run(code, *LAUNCHER, "script.py")
    assert (result.stdout, result.stderr) == ("True\n", "")


@pytest.mark.parametrize("program", [["script.py"], ["-c", ASK], [f"-c{ASK}"], ["-"]])
def test_each_kind_of_program_is_accelerated(run, program):
    assert run(ASK, *LAUNCHER, *program).stdout == "True\n"


@pytest.mark.parametrize("launcher", [["-Om", "skcourse"], ["-Omskcourse"], ["-O", "-mskcourse"]])
@pytest.mark.slow
def test_the_interpreters_options_are_kept(run, launcher):
    assert run("print(__debug__)", *launcher, "script.py").stdout == "False\n"


def test_another_sitecustomize_may_change_the_prefix(run, tmp_path):
    (folder := tmp_path / "site").mkdir()
    (folder / "sitecustomize.py").write_text("import sys; sys.prefix += '/.'")
    paths = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    assert run(ASK, *LAUNCHER, "script.py", PYTHONPATH=paths).stdout == "True\n"


def test_eager_imports_leave_the_optional_packages_alone(run):
    code = "import sys, skcourse; print('skl2onnx' in sys.modules)"
    assert run(code, "script.py", EAGER_IMPORT="1").stdout == "False\n"


def write_notebook(path, *sources):
    cells = [{"cell_type": "code", "source": one.splitlines(keepends=True)} for one in sources]
    path.write_text(json.dumps({"cells": [{"cell_type": "markdown", "source": "A b"}, *cells]}))


def test_a_notebook_runs_up_to_its_first_error(run, tmp_path):
    write_notebook(
        tmp_path / "a.ipynb", "import sys\nx = sys.argv", f"print(x); {ASK}", "1 / 0", ASK
    )
    done = run("", *LAUNCHER, "a.ipynb", "b")
    assert done.stdout.startswith("['a.ipynb', 'b']\nTrue\n")
    assert done.stdout.count("True") == 1
    assert "ZeroDivisionError" in done.stdout + done.stderr
    assert done.returncode == 1


def test_a_notebook_runs_without_ipython(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(notebook, "find_spec", lambda name: None)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    write_notebook(path := tmp_path / "a.ipynb", "x = 2", "print(x, __name__)", "%time x")
    with pytest.raises(SyntaxError, match="install IPython"):
        notebook.main(str(path))
    assert capsys.readouterr().out == "2 __main__\n"
    path.write_text("print(1)")
    with pytest.raises(SystemExit, match="as a notebook"):
        notebook.main(str(path))


@pytest.mark.slow
def test_the_report_counts_workers_and_gives_reasons(run):
    code = """
        import joblib, numpy as np
        from sklearn import svm, tree

        X = np.random.default_rng(0).normal(size=(800, 4))
        y = X[:, 0] > 0
        joblib.Parallel(2)(joblib.delayed(svm.SVC(C=C).fit)(X, y) for C in (1, 2, 3))
        svm.SVC(kernel="sigmoid").fit(X, y), tree.DecisionTreeClassifier().fit(X, y)
    """
    ours, theirs = run(code, *LAUNCHER, "--report", "script.py").stderr.split("Not accelerated")
    assert ours.splitlines()[2].split()[:2] == ["SVC.fit", "3"]
    reasons = {line.split()[0]: line.split(maxsplit=3)[3] for line in theirs.splitlines()[1:]}
    assert reasons == {
        "SVC.fit": "kernel='sigmoid'",
        "DecisionTreeClassifier.fit": "skcourse does not replace it",
    }


def test_compare_seeds_both_runs_alike(run):
    code = """
        import random, numpy as np
        print(random.random(), np.random.rand(), np.random.default_rng().random(), {*"abcdα"})
    """
    printed = run(code, *LAUNCHER, "--compare", "-").stdout
    assert "α" in printed
    assert printed.endswith("times as fast.\nThe output is the same.\n")


def test_compare_shows_what_differs_on_a_narrow_console(run):
    done = run(f"print('α'); {ASK}", *LAUNCHER, "--compare", "script.py", PYTHONIOENCODING="cp1252")
    assert done.stdout.endswith(" \\u03b1\n-False\n+True\n")


def test_compare_and_report_pass_the_exit_code_on(run):
    done = run("raise SystemExit(4)", *LAUNCHER, "--compare", "--report", "script.py")
    assert done.returncode == 4
    assert "used no estimator" in done.stderr


FIT, TIED = ("SVC.fit", "", 1.0), ("", TIES, 0.0)


@pytest.mark.parametrize(
    ("theirs", "ours", "calls", "verdict"),
    [
        (
            "[CV] END .C=1; total time=11.1min",
            "[CV] END ..C=1; total time= 0.0s",
            [],
            "printed times",
        ),
        ("fit_time: [0.1 0.22]\nTook 3", "fit_time: [0.02 0.1 ]\nTook 1", [], "printed times"),
        ("done in 0:00:03.5, 12 ms", "done in 0:00:01.2, 9 ms", [], "printed times"),
        ("took 2 s, score 0.9", "took 1 s, score 0.8", [FIT], "The output differs:"),
        ("3 samples", "4 samples", [FIT], "The output differs:"),
        ("b = [1.2345 2.  ]", "b = [1.2351 2.001]", [FIT], "within solver tolerance"),
        ("b = 1.2345", "b = 1.2351", [], "nothing was accelerated"),
        ("1000 vectors", "1001 vectors", [FIT], "The output differs:"),
        ("0.91", "0.93", [FIT, TIED], "tied neighbours"),
    ],
)
def test_a_difference_is_explained(theirs, ours, calls, verdict):
    assert verdict in differences(theirs, ours, calls).splitlines()[0]
