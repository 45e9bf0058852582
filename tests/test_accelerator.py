"""The accelerator: a script runs as it does under plain Python, but with the twins."""

import subprocess
import sys
from importlib import import_module
from textwrap import dedent
from unittest import mock

import pytest
import sklearn.svm

import skcourse
from skcourse._compat.twins import TWINS

BUILT_IN_SVC = sklearn.svm.SVC
PAIRS = [(module, name) for module, names in TWINS.items() for name in names]


@pytest.fixture
def run(tmp_path):
    """Run Python in a folder whose script.py holds `code`."""

    def run(code, *arguments):
        (tmp_path / "script.py").write_text(dedent(code))
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(("module", "name"), PAIRS)
def test_a_twin_stands_in_until_the_block_ends(module, name):
    theirs = import_module(f"sklearn.{module}")
    built_in = getattr(theirs, name)
    with skcourse.accelerate():
        with skcourse.accelerate():
            pass
        assert getattr(theirs, name) is getattr(skcourse, name)
    assert getattr(theirs, name) is built_in
    assert type(theirs) is type(sys)


def test_an_error_in_the_block_restores_the_built_ins():
    with pytest.raises(KeyError), skcourse.accelerate():
        raise KeyError
    assert sklearn.svm.SVC is BUILT_IN_SVC


def test_installed_libraries_keep_the_built_ins():
    library = {"__name__": "library", "__file__": "lib/site-packages/library.py"}
    with skcourse.accelerate():
        exec("from sklearn.svm import SVC", library)
    assert library["SVC"] is BUILT_IN_SVC


def test_a_mock_comes_and_goes():
    with skcourse.accelerate(), mock.patch("sklearn.svm.SVC") as fake:
        assert sklearn.svm.SVC is fake
    assert sklearn.svm.SVC is BUILT_IN_SVC


def test_the_notebook_extension_loads_and_unloads():
    skcourse.load_ipython_extension(None)
    try:
        assert sklearn.svm.SVC is skcourse.SVC
    finally:
        skcourse.unload_ipython_extension(None)
    assert sklearn.svm.SVC is BUILT_IN_SVC


@pytest.mark.parametrize("program", [["script.py"], ["-m", "script"]])
@pytest.mark.parametrize("ending", ["", "sys.exit(3)", "1 / 0", "sys.exit('why')", "("])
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


def test_workers_get_the_twins_and_saved_models_need_no_accelerator(run):
    done = run(
        """
        import joblib
        from sklearn import svm

        def fit(C):
            return svm.SVC(C=C).fit([[0], [1]], [0, 1])

        joblib.dump(joblib.Parallel(2)(joblib.delayed(fit)(C) for C in (1, 2, 3)), "models")
        """,
        *("-m", "skcourse", "--report", "script.py"),
    )
    (line,) = (line for line in done.stderr.splitlines() if line.startswith("SVC.fit"))
    assert line.split()[1] == "3"
    code = (
        "import joblib; model = joblib.load('models')[0]; print(type(model), model.predict([[2]]))"
    )
    assert run(code, "script.py").stdout == f"{skcourse.SVC} [1]\n"


def test_compare_shows_the_times_and_what_differs(run):
    code = "from sklearn.svm import SVC; print('both'); print(SVC.__module__.split('.')[0])"
    printed = run(code, "-m", "skcourse", "--compare", "script.py").stdout
    assert "times as fast" in printed
    assert printed.endswith(" both\n-sklearn\n+skcourse\n")


def test_compare_and_report_pass_the_exit_code_on(run):
    done = run("raise SystemExit(4)", "-m", "skcourse", "--compare", "--report", "script.py")
    assert done.returncode == 4
    assert "The output is the same." in done.stdout
    assert "used no twin" in done.stderr
